"""Importing and reading articles. No model is needed, so these search by words."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from bulkheads import BulkheadsError
from bulkheads.testing import ScriptedModel, run_expert
from knowledge_base.expert import expert
from knowledge_base.formats import read_markdown
from knowledge_base.passages import split
from knowledge_base.settings import SearchSettings
from knowledge_base.tables import Base

CHINESE = "# 退货政策\n\n七天内可以退货，运费由我们承担。\n\n# 发票\n\n可以开具电子发票。\n"


@pytest.fixture
async def kb(monkeypatch):
    monkeypatch.setenv("BULKHEADS_EMBEDDINGS", "none")
    async with run_expert(expert, sample=False) as kb:
        yield kb


def save(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.md").write_text(text, encoding="utf-8")
    return folder


def save_pdf(path, *pages, bookmarks=False):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for number, lines in enumerate(pages):
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        shown = "".join(f"({line}) Tj 0 -20 Td " for line in lines)
        content.set_data(f"BT /F 12 Tf 50 700 Td {shown}ET".encode())
        page.replace_contents(content)
        if bookmarks:
            writer.add_outline_item(title=lines[0], page_number=number)
    writer.write(path)


async def found(kb, query):
    result = await kb.call("search", query=query)
    assert result.status == "ok", result.answer
    return [(each["source"], each["heading"]) for each in result.data["passages"]]


async def test_the_migrations_make_the_tables(kb):
    def differences(connection):
        ours = {
            "include_name": lambda name, kind, _: kind != "table" or name in Base.metadata.tables
        }
        return compare_metadata(MigrationContext.configure(connection, opts=ours), Base.metadata)

    async with kb.database.read() as db:
        assert await (await db.connection()).run_sync(differences) == []


def test_an_article_is_split_by_its_real_headings():
    text = "Intro\n\n## **Bold** one ##\n```\n# a comment\n```\n\nRuled\n=====\nLast\n\n# Bare"
    assert [(each.heading, each.text) for each in split("a/faq.md", text)] == [
        ("faq", "Intro"),
        ("Bold one", "```\n# a comment\n```"),
        ("Ruled", "Last"),
    ]


@pytest.mark.parametrize("body", ["A short sentence. " * 400, "字" * 5_000])
def test_a_long_section_is_split_and_loses_nothing(body):
    passages = split("long.md", f"# Long\n{body}")
    assert max(len(each.text) for each in passages) < 1_600
    assert "".join("".join(each.text for each in passages).split()) == "".join(body.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_article_reads_the_same_however_it_was_saved(tmp_path, encoding):
    saved = f"---\nlayout: x\n---\n{CHINESE}\n\n".replace("\n", " \r\n")
    (tmp_path / "A.MD").write_bytes(saved.encode(encoding))
    assert read_markdown(tmp_path / "A.MD") == CHINESE.strip()


async def test_articles_are_read_in_the_named_encoding(kb, tmp_path):
    (tmp_path / "a.md").write_bytes("# 茶壺\nTeapots are fragile.".encode("big5"))
    (tmp_path / "b.html").write_bytes("<h1>書</h1>Books are heavy.".encode("big5"))
    await kb.load(tmp_path, encoding="big5")
    assert sorted(await found(kb, "teapots books")) == [("a.md", "茶壺"), ("b.html", "書")]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"encoding": "gkb"}, "^There is no encoding 'gkb'"),
        ({"encoding": "utf-8"}, "b.md is not utf-8 text"),
        ({"charset": "gbk"}, "no --option charset"),
    ],
)
async def test_an_unknown_or_wrong_encoding_imports_nothing(kb, tmp_path, options, fault):
    (save(tmp_path, a="apples") / "b.md").write_bytes(CHINESE.encode("gbk"))
    with pytest.raises(BulkheadsError, match=fault):
        await kb.load(tmp_path, **options)
    assert "2 added" in await kb.load(tmp_path, encoding="gbk")


def test_a_wrong_setting_is_named(monkeypatch):
    monkeypatch.setenv("BULKHEADS_MIN_SIMILARITY", "2")
    with pytest.raises(BulkheadsError, match="BULKHEADS_MIN_SIMILARITY is wrong"):
        SearchSettings.read()


async def test_a_folder_of_every_format_is_searchable(kb, tmp_path):
    save(tmp_path, zh=CHINESE, empty="")
    save(tmp_path / ".git", hidden="walrus")
    (tmp_path / "web").mkdir()
    (tmp_path / "web/page.html").write_text(
        "<nav>walrus</nav><script>walrus()</script><h2>Tea &amp; cake</h2><p>Scones<p>at four"
    )
    (tmp_path / "note.txt").write_text("Parking is behind the depot.")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    save_pdf(tmp_path / "plain.pdf", ["Kettles boil."], ["Toasters brown."])
    save_pdf(tmp_path / "marked.pdf", ["Lamps", "Bulbs are included."], bookmarks=True)

    summary = await kb.load(tmp_path)
    assert all(part in summary for part in ("5 added", "logo.png", "empty.md"))
    assert await found(kb, "scone") == [("web/page.html", "Tea & cake")]
    assert await found(kb, "where do I park?") == [("note.txt", "note")]
    assert await found(kb, "toaster") == [("plain.pdf", "Page 2")]
    assert await found(kb, "bulb") == [("marked.pdf", "Lamps")]
    assert await found(kb, "退货的运费谁出？") == [("zh.md", "退货政策")]
    assert await found(kb, "walrus") == []


async def test_a_passage_is_found_and_quoted_by_its_title_and_headings(kb, tmp_path):
    rooms = {"Attic": 70, "Garden": 90, "Tower": 120}
    text = "# {} room\n\n## Booking\n\n### Rates\n\nNightly charge: ${}\n\n## Pets\n\nNone."
    await kb.load(save(tmp_path, **{f"r{n}": text.format(name, n) for name, n in rooms.items()}))
    for name, n in rooms.items():
        result = await kb.call("search", query=f"What is the nightly charge for the {name} room?")
        place = f"{name} room > Booking > Rates"
        assert result.answer.startswith(f'From "{place}" (r{n}.md):\n> Nightly charge: ${n}')
        assert result.data["passages"][0]["path"] == place


async def test_a_help_centres_pages_are_found_under_their_titles_without_markup(kb, tmp_path):
    save(
        tmp_path / "engraving", index='---\ntitle: Engraving\n---\n\n<Seo id="7" />\n\nIt is free.'
    )
    (tmp_path / "pickup.mdx").write_text("---\ntitle: Pickup\n---\n\nCome before noon.")
    assert "2 added" in await kb.load(tmp_path)
    answer = (await kb.call("search", query="engraving")).answer
    assert answer.startswith('From "Engraving" (engraving/index.md):\n> It is free.\n')
    assert await found(kb, "pickup") == [("pickup.mdx", "Pickup")]


async def test_a_reimport_updates_and_removes_within_its_folder_only(kb, tmp_path):
    help_, other = save(tmp_path / "help", a="apples", b="bananas"), tmp_path / "help2"
    await kb.load(help_)
    await kb.load(save(other, c="cherries"))
    assert "0 added, 0 updated, 0 removed, 2 unchanged" in await kb.load(help_)
    assert await found(kb, "apples") == [("a.md", "a")]

    (save(help_, a="apricots") / "b.md").unlink()
    assert "1 updated, 1 removed" in await kb.load(help_, dry_run=True)
    assert await found(kb, "bananas") == [("b.md", "b")]
    await kb.load(help_)
    assert await found(kb, "apples bananas") == []
    assert sorted(await found(kb, "apricots cherries")) == [("a.md", "a"), ("c.md", "c")]


async def test_a_namesake_from_elsewhere_replaces_only_when_told_to(kb, tmp_path):
    await kb.load(save(tmp_path / "one", faq="apples"))
    assert "1 unchanged" in await kb.load(save(tmp_path / "moved", faq="apples"))
    assert "two/faq.md beside faq.md" in await kb.load(save(tmp_path / "two", faq="bananas"))
    assert len(await found(kb, "apples bananas")) == 2
    await kb.load(save(tmp_path / "three", faq="cherries"), replace=True)
    assert await found(kb, "apples cherries") == [("faq.md", "faq")]
    assert (await kb.call("read_article", source="faq.md")).answer == "cherries"


async def test_broken_files_are_all_named_and_nothing_is_imported(kb, tmp_path):
    await kb.load(save(tmp_path, a="apples", b="bananas"))
    save(tmp_path, a="apricots", b="")
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.7\n1 0 obj")
    (tmp_path / "photo.txt").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    save_pdf(tmp_path / "scan.pdf", [])
    with pytest.raises(
        BulkheadsError, match=r"(?s)b\.md is empty.*cut\.pdf.*photo\.txt.*scan\.pdf.*OCR"
    ):
        await kb.load(tmp_path)
    assert (await kb.call("read_article", source="a.md")).data["text"] == "apples"


async def test_a_query_or_source_is_only_ever_text(kb, tmp_path):
    await kb.load(save(tmp_path, a="apples"))
    assert await found(kb, 'apples" NOT (x* ^ heading: \0') == [("a.md", "a")]
    assert await found(kb, "?!") == []
    assert (await kb.call("search", query=" ")).status == "refused"
    missing = await kb.call("read_article", source="../b.md")
    assert (missing.status, "a.md" in missing.answer) == ("refused", True)


async def test_it_remembers_a_few_headings_and_none_of_the_users_words(kb, tmp_path):
    await kb.load(save(tmp_path, a="\n".join(f"# Topic {n}\nword{n}" for n in range(12))))
    for n in range(12):
        assert "before" not in (await kb.call("search", query=f"secret word{n}")).answer
    assert await kb.memory() == {"topics": [f"a > Topic {n}" for n in range(2, 12)]}
    assert "you asked about before" in (await kb.call("search", query="word5")).answer
    kb.user = "another"
    assert "before" not in (await kb.call("search", query="word5")).answer


async def test_its_agent_is_given_the_passages_and_told_to_cite_them(monkeypatch):
    monkeypatch.setenv("BULKHEADS_EMBEDDINGS", "none")
    search = ScriptedModel.tools(("search", {"query": "warranty"}))
    with ScriptedModel(search, "Two years (shop-policy.md).") as model:
        async with run_expert(expert, model=model) as kb:
            result = await kb.ask("Is my kettle covered?")
    system, *_, tool = model.requests[-1]["messages"]
    assert "citing" in system["content"]
    assert "two-year warranty" in tool["content"]
    assert result.answer == "Two years (shop-policy.md)."
    assert result.data["passages"][0]["source"] == "shop-policy.md"
