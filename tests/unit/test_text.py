"""Text as people's editors and spreadsheets save it."""

import pytest

from bulkheads import BulkheadsError, read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
WESTERN = ["2½×3", "Größe", "açúcar ção", "PROMOÇÃO", "½” pipe", "20°C ±2", "«À la»", "£5 – 6€"]
CHINESE = ["茶壶", "T恤", "iPhone壳", "鑫", "王堃", "三十天內可以退貨"]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding, line_end="\r\n"):
        (path := tmp_path / "file").write_bytes(text.replace("\n", line_end).encode(encoding))
        return path

    return save


def table(*words):
    rows = [f"{number},ana,pending,{word},3\n" for number, word in enumerate(words)]
    return "".join(["order_id,customer,status,product,price\n", *rows])


@pytest.mark.parametrize("word", WESTERN + CHINESE)
def test_unicode_is_read_as_it_was_typed_with_no_warning(saved, caplog, word):
    for encoding in UNICODE:
        for text in (table(word), table(*[word] * 30), table("Mug")):
            assert read_text(saved(text, encoding)) == text, encoding
    assert caplog.text == ""


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_read_without_its_byte_order_mark(saved, encoding):
    assert read_text(saved(table("Größe", "茶壶"), encoding)) == table("Größe", "茶壶")


@pytest.mark.parametrize("word", WESTERN)
def test_one_western_word_is_read_as_it_was_typed(saved, word):
    assert read_text(saved(table(word), "cp1252")) == table(word)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_at_the_end_of_a_large_file_counts(saved, encoding):
    text = table(*["Mug"] * 20_000, "Café")
    assert read_text(saved(text, encoding)).endswith("Café,3\n")


def test_a_table_with_chinese_in_every_row_is_read_as_gbk(saved):
    text = table("机械键盘", "无线耳机", "保温杯", "连衣裙", "运动鞋")
    assert read_text(saved(text, "gbk")) == text


@pytest.mark.parametrize("word", CHINESE)
def test_a_guess_at_a_legacy_encoding_is_told_and_can_be_overruled(saved, caplog, word):
    path = saved(table(word), "gbk")
    assert read_text(path, "gbk") == table(word)
    assert caplog.text == ""
    read_text(path)
    assert "--option encoding=gbk" in caplog.text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("named", [None, "utf-8"])
def test_line_ends_and_a_byte_order_mark_make_no_difference(saved, line_end, named):
    assert read_text(saved(table("Mug"), "utf-8-sig", line_end), named) == table("Mug")


@pytest.mark.parametrize("encoding", ["gkb", "", "hex", "a\0"])
def test_an_unknown_encoding_is_named(saved, encoding):
    with pytest.raises(BulkheadsError, match="There is no encoding"):
        read_text(saved("text", "utf-8"), encoding)


def test_an_empty_file_is_text_and_a_picture_is_not(saved):
    path = saved("", "utf-8")
    assert read_text(path) == ""
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    with pytest.raises(BulkheadsError, match="is not text"):
        read_text(path)
