"""Reading a text file that a person wrote."""

from pathlib import Path

from bulkheads.errors import BulkheadsError


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text with plain newlines, or raise `BulkheadsError` to say why not.

    The file is UTF-8, with or without a byte-order mark, unless `encoding` names another.
    """
    encoding = "UTF-8" if encoding is None else encoding
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise BulkheadsError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError as error:
        raise BulkheadsError(
            f"{path} is not {encoding} text ({error}). Save it as UTF-8. An import can name its "
            "encoding instead, with --option encoding=NAME, such as cp1252, gbk or utf-16."
        ) from None
    except (LookupError, ValueError):
        raise BulkheadsError(f"There is no encoding {encoding!r}. Try gbk or cp1252.") from None
