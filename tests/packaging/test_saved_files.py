"""`.env` and manifests, as people's editors save them."""

import pytest

from bulkheads import BulkheadsError
from bulkheads.manifest import read_manifests
from bulkheads_tools.local.environment import read_dotenv

UTF_8 = ["utf-8", "utf-8-sig"]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="file"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        return path

    return save


@pytest.mark.parametrize("encoding", UTF_8)
def test_settings_are_read_in_any_letter_case(saved, encoding):
    text = 'bulkheads_model = small  # 模型\n\nexport OpenAI_API_Key="a b"\nno_proxy=x\n'
    wanted = {"BULKHEADS_MODEL": "small", "OPENAI_API_KEY": "a b", "no_proxy": "x"}
    assert read_dotenv(saved(text, encoding)) == wanted


@pytest.mark.parametrize("line", ["KEY: secret", "set KEY=secret", 'KEY="secret', "KEY＝secret"])
def test_a_line_that_sets_nothing_is_named_without_its_value(saved, line):
    with pytest.raises(BulkheadsError, match="line 4: write NAME=value") as raised:
        read_dotenv(saved(f"A=1\n\n\n{line}\nB=2\n"))
    assert "secret" not in str(raised.value).partition("line 4")[2]


@pytest.mark.parametrize("encoding", UTF_8)
def test_a_manifest_is_read_with_a_capital_extension(saved, tmp_path, encoding):
    text = 'url = "http://127.0.0.1:2025"\n[roles]\n"店员" = ["a:read"]\n'
    saved(text, encoding, "deploy/experts/a.TOML")
    assert read_manifests(tmp_path)["a"].roles == {"店员": ["a:read"]}


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_a_manifest_or_settings_in_another_encoding_are_refused_by_name(saved, tmp_path, encoding):
    path = saved('url = "http://127.0.0.1:2025"  # 店员\n', encoding, "deploy/experts/a.toml")
    for read in (lambda: read_manifests(tmp_path), lambda: read_dotenv(path)):
        with pytest.raises(BulkheadsError, match=r"a\.toml is not UTF-8 text"):
            read()
