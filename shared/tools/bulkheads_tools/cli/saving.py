"""Naming and saving the files that experts have returned."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from bulkheads.contract.returned import ReturnedFile, files_in
from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.terminal import errors, out
from bulkheads_tools.cli.turns import plain

Output = Annotated[
    Path | None,
    typer.Option(help="Save the file that it returns here, or all its files in this folder."),
]


def show_files(files: Sequence[dict[str, Any]], thread: str, user: str) -> None:
    for each in files:
        out.print(plain(f"  File: {each['name']} ({each['size']:,} bytes)"), soft_wrap=True)
    if files:
        command = f"bulkheads save {thread} --user {shlex.quote(user)}"
        out.print(plain(f"  To save {'them' if files[1:] else 'it'}: {command}"), soft_wrap=True)


def save_result(result: dict[str, Any], path: Path) -> None:
    if not (files := files_in(result["data"])):
        raise BulkheadsError(f"The result holds no file to save. It says: {result['answer']}")
    save(files, path)


def save(files: Sequence[ReturnedFile], path: Path) -> None:
    """One file goes to `path` itself, unless that is a folder. In a folder, none is replaced."""
    try:
        if len(files) > 1 or path.is_dir():
            path.mkdir(exist_ok=True)
            for each in files:
                errors.print(plain(f"  Saved {_add_to(path, each)}"), style="dim")
        else:
            path.write_bytes(files[0].content)
    except FileExistsError:
        raise BulkheadsError(f"There are {len(files)} files, and {path} is no folder.") from None
    except OSError as error:
        raise BulkheadsError(f"Cannot write {path}: {error.strerror}.") from None


def _add_to(folder: Path, file: ReturnedFile) -> Path:
    path = first = folder / file.name
    for number in count(2):
        try:
            with path.open("xb") as new:
                new.write(file.content)
            break
        except FileExistsError:
            path = first.with_stem(f"{first.stem} ({number})")
    return path
