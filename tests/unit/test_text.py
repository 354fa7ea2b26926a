"""Text is UTF-8 unless its encoding is named, and nothing is guessed."""

import pytest

from bulkheads import BulkheadsError, read_text

OTHERS = [
    ("cp1252", "Größe"),
    ("gbk", "茶壶"),
    ("cp1251", "Чайник"),
    ("shift_jis", "急須"),
    ("utf-16", "Mug"),
    ("utf-32", "Mug"),
]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding, line_end="\r\n"):
        (path := tmp_path / "file").write_bytes(text.replace("\n", line_end).encode(encoding))
        return path

    return save


def table(*words):
    rows = [f"{number},ana,pending,{word},3\n" for number, word in enumerate(words)]
    return "".join(["order_id,customer,status,product,price\n", *rows])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("named", [None, "utf-8"])
def test_line_ends_and_a_byte_order_mark_make_no_difference(saved, line_end, encoding, named):
    text = table("Größe", "茶壶")
    assert read_text(saved(text, encoding, line_end), named) == text


@pytest.mark.parametrize(("encoding", "word"), OTHERS)
def test_another_encoding_is_refused_until_it_is_named(saved, encoding, word):
    text = table(*["Mug"] * 2_000, word)
    path = saved(text, encoding)
    with pytest.raises(BulkheadsError, match=r"file is not UTF-8 text .*--option encoding="):
        read_text(path)
    assert read_text(path, encoding) == text


@pytest.mark.parametrize("named", ["ascii", "utf-16"])
def test_a_wrong_encoding_is_named(saved, named):
    with pytest.raises(BulkheadsError, match=f"is not {named} text"):
        read_text(saved(table("Größe"), "utf-8"), named)


@pytest.mark.parametrize("encoding", ["gkb", "", "hex", "a\0"])
def test_an_unknown_encoding_is_named(saved, encoding):
    with pytest.raises(BulkheadsError, match="There is no encoding"):
        read_text(saved("text", "utf-8"), encoding)


def test_an_empty_file_is_text_and_a_missing_one_is_named(saved, tmp_path):
    assert read_text(saved("", "utf-8")) == ""
    with pytest.raises(BulkheadsError, match=r"Cannot read .*gone: No such file"):
        read_text(tmp_path / "gone")
