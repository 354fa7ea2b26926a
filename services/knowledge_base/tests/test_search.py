"""Search by meaning, with the real default model."""

import asyncio
import json
import os
import threading
from importlib.resources import files
from pathlib import Path

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from bulkheads.testing import run_expert
from knowledge_base import embeddings, library
from knowledge_base.expert import expert
from knowledge_base.settings import MINILM

from . import lookalikes

RETAIL = Path(os.environ.get("RETAIL_DATA", Path(__file__).parents[4] / "shared/retail"))


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    monkeypatch.delenv("BULKHEADS_EMBEDDINGS", raising=False)
    monkeypatch.delenv("BULKHEADS_MIN_SIMILARITY", raising=False)


@pytest.fixture(scope="module")
async def minilm():
    try:
        await embeddings.load_embeddings(MINILM)
    except OSError as error:
        pytest.skip(f"the embedding model cannot be fetched: {error}")


async def headings(kb, query):
    return [each["heading"] for each in (await kb.call("search", query=query)).data["passages"]]


async def test_it_finds_by_meaning_and_says_when_nothing_is_near(minilm):
    async with run_expert(expert) as kb:
        near = await kb.call("search", query="the appliance I received is defective")
        far = await kb.call("search", query="Write a poem on Jupiter's moons")
    assert near.data["method"] == "meaning"
    cited = '"Sample shop policy > Damaged items and warranty" (shop-policy.md)'
    assert near.answer.startswith(f"From {cited}:\n> If ")
    assert far.data["passages"] == []
    assert "found nothing" in far.answer


@pytest.mark.parametrize(("model", "least"), [(MINILM, 55), ("none", 60)])
async def test_among_look_alikes_the_named_article_comes_first(
    monkeypatch, tmp_path, minilm, model, least
):
    monkeypatch.setenv("BULKHEADS_EMBEDDINGS", model)
    lookalikes.write_articles(tmp_path)
    async with run_expert(expert, sample=False) as kb:
        await kb.load(tmp_path)
        right = [all(each) async for each in lookalikes.top_passages(kb)]
    print(f"{sum(right)} of {len(right)}")
    assert sum(right) >= least


async def test_a_title_does_not_change_which_sections_are_found(minilm, tmp_path):
    sections = (
        files("knowledge_base").joinpath("sample/shop-policy.md").read_text().partition("\n")[2]
    )
    questions = ["my parcel is late", "what data do you keep?", "it stopped working", "phone"]
    found = []
    async with run_expert(expert, sample=False) as kb:
        for title in ("Shop policy", "Everything about buying from our kitchen and garden store"):
            (tmp_path / "a.md").write_text(f"# {title}\n{sections}")
            await kb.load(tmp_path)
            found.append([await headings(kb, each) for each in questions])
    assert found[0] == found[1]
    assert [each[0] for each in found[0][:2]] == ["Shipping", "Your account and privacy"]


async def test_the_meaning_of_a_title_chooses_between_articles(minilm, tmp_path):
    for n, title in enumerate(["Bicycles", "Sofas", "Laptops"]):
        (tmp_path / f"{n}.md").write_text(f"# {title}\n## Repairs\nWe repair it free for a year.")
    async with run_expert(expert, sample=False) as kb:
        await kb.load(tmp_path)
        for n, thing in enumerate(["bike", "couch", "computer"]):
            result = await kb.call("search", query=f"Will you fix my {thing}?")
            assert result.data["passages"][0]["source"] == f"{n}.md"


async def test_a_short_paragraph_that_is_near_by_chance_is_no_answer(minilm, tmp_path):
    (tmp_path / "a.md").write_text(
        "# Help\n## Passwords\nA password has twelve characters or more. To reset it, open the "
        "sign-in page and ask for a link, which we send by email.\n\n"
        "Do not choose the name of your dog or your cat."
    )
    async with run_expert(expert, sample=False) as kb:
        await kb.load(tmp_path)
        assert await headings(kb, "Do you sell food for puppies?") == []


async def test_words_find_what_the_english_model_cannot(minilm, tmp_path):
    chinese = "# 退货\n七天内可以退货。\n# 发票\n可以开具电子发票。\n"
    recall = "# Recall\nStop using these heaters and unplug them at the wall today: model 88213."
    (tmp_path / "more.md").write_text(chinese + recall, encoding="utf-8")
    async with run_expert(expert) as kb:
        await kb.load(tmp_path)
        assert await headings(kb, "怎么开发票？") == ["发票"]
        assert await headings(kb, "今天天气好吗") == []
        assert "Recall" in await headings(kb, "88213")


async def test_each_replica_notices_an_import_by_another(minilm, tmp_path):
    url, article = f"sqlite:///{tmp_path}/kb.db", tmp_path / "a.md"
    async with (
        run_expert(expert, sample=False, database_url=url) as one,
        run_expert(expert, sample=False, database_url=url) as other,
    ):
        for heading in ("Dogs", "Hounds"):
            article.write_text(f"# {heading}\nPets are welcome in the shop.")
            await one.load(article)
            assert await headings(other, "may I bring my puppy?") == [heading]


async def test_texts_are_embedded_once_for_each_model(monkeypatch, tmp_path):
    embedded = []

    class Counting(DeterministicFakeEmbedding):
        def embed_documents(self, texts):
            embedded.append(self.size)
            return super().embed_documents(texts)

    monkeypatch.setattr("langchain.embeddings.init_embeddings", lambda n: Counting(size=int(n[-1])))
    for name in ("counting:4", "counting:4", "counting:8"):
        monkeypatch.setenv("BULKHEADS_EMBEDDINGS", name)
        async with run_expert(expert, database_url=f"sqlite:///{tmp_path}/kb.db") as kb:
            assert (await kb.call("search", query="refund")).data["method"] == "meaning"
    assert embedded == [4, 8]


async def test_a_model_that_cannot_be_loaded_means_full_text_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("BULKHEADS_EMBEDDINGS", str(tmp_path))
    async with run_expert(expert) as kb:
        result = await kb.call("search", query="refunds")
    assert result.data["passages"][0]["heading"] == "Refunds"
    assert "Full-text search was used" in result.answer


async def test_a_download_that_hangs_holds_nothing_up_and_is_used_once_done(monkeypatch):
    arrived = threading.Event()
    model = DeterministicFakeEmbedding(size=4)
    monkeypatch.setattr(embeddings, "_load", lambda _: arrived.wait() and model)
    monkeypatch.setattr(library, "WARM_UP_SECONDS", 0)
    async with run_expert(expert) as kb, asyncio.timeout(60):
        assert (await kb.call("search", query="refunds")).data["method"] == "full-text"
        arrived.set()
        while (await kb.call("search", query="refunds")).data["method"] != "meaning":
            await asyncio.sleep(0.01)


@pytest.mark.skipif(not RETAIL.is_dir(), reason="the retail data is absent: set RETAIL_DATA")
async def test_most_policy_questions_find_their_heading_in_the_top_three(minilm):
    lines = (RETAIL.parent / "language/policy-questions.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if case["heading"]]
    async with run_expert(expert, sample=False) as kb:
        await kb.load(RETAIL / "policy.md")
        right = [case["heading"] in (await headings(kb, case["question"]))[:3] for case in cases]
    print(f"{sum(right)} of {len(right)}")
    assert sum(right) >= 0.85 * len(right) > 0
