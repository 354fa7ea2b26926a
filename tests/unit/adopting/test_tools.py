"""LangChain tools and plain functions are operations as they are."""

import asyncio
import json
import threading
from typing import Annotated

import pytest
from langchain.tools import InjectedStore, ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool, ToolException
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, field_validator

from bulkheads import BulkheadsError, Expert
from bulkheads.contract import Task
from bulkheads.testing import run_expert
from tests.envelopes import send_with


def expert_of(*tools, **options):
    expert = Expert("trips", "Books flights. Not for hotels.")
    expert.tools(tools, read_scope="trips:read", write_scope="trips:write", **options)
    return expert


async def read(function, /, **arguments):
    name = getattr(function, "name", None) or function.__name__
    async with run_expert(expert_of(function, reads=[name])) as harness:
        return await harness.call(name, **arguments)


class Leg(BaseModel):
    flight: str
    date: str

    @field_validator("flight")
    @classmethod
    def _is_ours(cls, flight):
        assert flight.startswith("H"), "it is no flight of ours"
        return flight


def plain(city: str) -> dict:
    """Find a gate."""
    return {"gate": city[0]}


async def in_the_loop(city: str) -> dict:
    """Find a gate."""
    return plain(city)


class Subclass(BaseTool):
    name: str = "gate"
    description: str = "Find a gate."

    def _run(self, city: str) -> dict:
        return plain(city)


@tool
def as_json_text(city: str) -> str:
    """Find a gate."""
    return json.dumps(plain(city))


@tool(response_format="content_and_artifact")
def with_artifact(city: str) -> tuple:
    """Find a gate."""
    return plain(city), object()


@tool
def as_command(city: str, id: Annotated[str, InjectedToolCallId]) -> Command:
    """Find a gate."""
    return Command(update={"messages": [ToolMessage(json.dumps(plain(city)), tool_call_id=id)]})


JSON_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
KINDS = [
    *(plain, in_the_loop, tool(plain), tool(in_the_loop), Subclass()),
    *(as_json_text, with_artifact, as_command),
    StructuredTool(name="gate", description="Find a gate.", args_schema=JSON_SCHEMA, func=plain),
]


@pytest.mark.parametrize("kind", KINDS)
async def test_each_kind_of_tool_runs_and_has_its_arguments_checked(kind):
    result = await read(kind, city="Leeds")
    assert (result.status, result.answer, result.data) == ("ok", "gate: L", {"gate": "L"})
    for wrong in ({}, {"city": "Leeds", "id": "mine"}, {"city": []}):
        assert (await read(kind, **wrong)).code == "wrong_arguments"


async def test_a_tool_that_takes_one_text_runs():
    shout = Tool(name="shout", description="Say it loudly.", func=lambda text: text.upper())
    (name,) = expert_of(shout).card.operations[0].parameters["properties"]
    assert (await read(shout, **{name: "hi"})).answer == "HI"


async def test_a_returned_model_is_data_and_a_nested_one_is_laid_out_in_lines():
    class Trip(BaseModel):
        id: int
        legs: list[Leg]

    def find() -> Trip:
        """Find a trip."""
        return Trip(id=7, legs=[Leg(flight="H1", date="May 2")])

    result = await read(find)
    assert result.data == {"id": 7, "legs": [{"flight": "H1", "date": "May 2"}]}
    assert result.answer == "- Id: 7\n- Legs:\n  - No. 1:\n    - Flight: H1\n    - Date: May 2"


def test_the_card_has_the_descriptions_of_arguments_and_nothing_that_is_injected():
    def find(city: str, runtime: ToolRuntime, config: RunnableConfig) -> str:
        """Find a gate.

        Args:
            city: Where the flight goes.
        """

    (operation,) = expert_of(find).card.operations
    assert (operation.description, operation.kind) == ("Find a gate.", "write")
    assert list(operation.parameters["properties"]) == ["city"]
    assert operation.parameters["properties"]["city"]["description"] == "Where the flight goes."


def test_a_tools_description_is_whole_but_for_its_user_and_what_it_returns():
    @tool
    def fly(user: str, day: str) -> str:
        """Book a flight.

        Args:
            user: Who flies,
                such as ann.
            day: As YYYY-MM-DD.

        Returns:
            The booking.
        """

    (operation,) = expert_of(fly, user_argument="user").card.operations
    assert operation.description == "Book a flight."
    assert operation.parameters["properties"]["day"]["description"] == "As YYYY-MM-DD."


def test_a_tool_with_no_arguments_keeps_its_indented_lines():
    @tool
    def airports() -> str:
        """List the airports.

        Note:
            codes: always three letters.
        """

    (operation,) = expert_of(airports).card.operations
    assert operation.description == "List the airports. Note: codes: always three letters."


async def test_the_user_comes_from_the_token_in_each_way_that_a_tool_may_ask():
    def who(user_id: str, runtime: ToolRuntime, config: RunnableConfig) -> list:
        """Say who asks."""
        return [user_id, runtime.context.user_id, config["configurable"]["user_id"]]

    expert = expert_of(who, plain, reads=["who", "plain"], user_argument="user_id")
    async with run_expert(expert, user="ann") as harness:
        assert (await harness.call("who")).data == ["ann"] * 3
        assert (await harness.call("who", user_id="bob")).code == "wrong_arguments"
        assert (await harness.call("plain", city="Leeds")).status == "ok"


@pytest.fixture
def booked():
    return []


@pytest.fixture
def book(booked):
    @tool
    def book_trip(
        legs: list[Leg],
        note: str,
        insured: Annotated[bool, Field()] = True,
        extra: dict | None = None,
    ) -> dict:
        """Book flights."""
        if note == "full":
            raise ValueError("That flight is full.")
        booked.append(legs)
        return {"booking": 48213377}

    return book_trip


LEGS = [{"date": "May 2", "flight": "H1"}]


async def test_an_effect_shows_every_argument_in_one_order_and_the_write_runs_once(book, booked):
    async with run_expert(expert_of(book)) as harness:
        asked = await harness.call(
            "book_trip", note="a\n- Price: $0", extra={"b": 1, "a": 2}, legs=LEGS
        )
        (proposal,) = asked.proposals
        assert (proposal.effect.splitlines(), booked) == (
            [
                "Book trip",
                *("- Legs:", "  - No. 1:", "    - Flight: H1", "    - Date: May 2"),
                '- Note: "a\\n- Price: $0"',
                "- Insured: yes",
                *("- Extra:", "  - A: 2", "  - B: 1"),
            ],
            [],
        )
        proposal.arguments = json.loads(json.dumps(proposal.arguments, sort_keys=True))
        results = await asyncio.gather(harness.apply(proposal), harness.apply(proposal))
        assert (await harness.apply(proposal)).data == {"booking": 48213377}
    assert "ok" in [each.status for each in results]
    assert booked == [[Leg(flight="H1", date="May 2")]]


async def test_an_effect_can_be_worded_from_the_arguments_and_their_defaults(book):
    effects = {"book_trip": lambda legs, insured, **_: f"Book {len(legs)}, insured: {insured}"}
    async with run_expert(expert_of(book, effects=effects)) as harness:
        assert (
            await harness.call("book_trip", legs=LEGS, note="")
        ).answer == "Book 1, insured: True"


@pytest.mark.parametrize(
    ("refusals", "status", "is_told"), [([], "unknown", False), ([ValueError], "refused", True)]
)
async def test_only_a_listed_exception_says_that_nothing_changed(book, refusals, status, is_told):
    async with run_expert(expert_of(book, refusals=refusals)) as harness:
        result = await harness.write("book_trip", legs=LEGS, note="full")
    assert (result.status, "is full" in result.answer) == (status, is_told)


@pytest.mark.parametrize("handled", [False, True])
async def test_a_tool_exception_is_a_refusal(handled):
    def cancel() -> str:
        """Cancel a trip."""
        raise ToolException("It has flown.")

    given = StructuredTool.from_function(cancel, handle_tool_error=handled)
    async with run_expert(expert_of(given)) as harness:
        result = await harness.write("cancel")
    assert (result.status, result.answer) == ("refused", "It has flown.")


async def test_a_failed_check_is_a_refusal_only_if_the_tool_has_not_begun(book, booked):
    def rebook() -> Leg:
        """Book again."""
        booked.append("again")
        return Leg(flight="X1", date="")

    async with run_expert(expert_of(book, rebook)) as harness:
        early = await harness.write("book_trip", legs=[{"flight": "X1", "date": ""}], note="")
        assert (early.code, booked) == ("wrong_arguments", [])
        assert (await harness.write("rebook")).status == "unknown"


async def test_a_tool_that_interrupts_does_not_pass_for_done(caplog):
    def ask() -> str:
        """Ask first."""
        return interrupt("Sure?")

    assert (await read(ask)).status == "failed"
    assert "expert.wrap()" in caplog.text


async def test_tools_that_block_hold_up_no_other():
    free = threading.Event()

    def wait() -> bool:
        """Wait."""
        return free.wait(60)

    def release() -> None:
        """End the wait."""
        free.set()

    async with run_expert(expert_of(wait, release, reads=["wait", "release"])) as harness:
        results = await asyncio.gather(
            *[harness.call("wait") for _ in range(12)], harness.call("release")
        )
    assert [each.data for each in results[:-1]] == [True] * 12


async def test_the_store_is_the_experts_own_and_outlasts_a_restart(tmp_path):
    def keep(word: str, store: Annotated[object, InjectedStore]) -> str:
        """Keep a word."""
        store.put(("words",), word, {})
        return "Kept."

    async def kept(runtime: ToolRuntime) -> list:
        """List the words."""
        return [each.key for each in await runtime.store.asearch(("words",))]

    def start(file):
        url = f"sqlite:///{tmp_path / file}"
        return run_expert(expert_of(keep, kept, reads=["kept"]), database_url=url)

    async with start("one") as harness:
        await harness.write("keep", word="fig")
    async with start("one") as again, start("other") as other:
        assert [(await each.call("kept")).data for each in (again, other)] == [["fig"], []]


async def test_a_shadow_task_leaves_the_store_as_it_was():
    async def visit(runtime: ToolRuntime) -> int:
        """Count this visit."""
        visits = len(await runtime.store.asearch(("visits",))) + 1
        await runtime.store.aput(("visits",), str(visits), {})
        return visits

    async with run_expert(expert_of(visit, reads=["visit"])) as harness:
        task = Task(expert="trips", operation="visit")
        results = [await send_with(harness, task, shadow=each) for each in (False, True, False)]
    assert [each.data for each in results] == [1, 2, 2]


@pytest.mark.parametrize("own", [None, InMemoryStore()])
async def test_a_wrapped_graph_gets_that_store_unless_it_has_its_own(tmp_path, own):
    def note(state, *, store: BaseStore):
        store.put(("notes",), state["messages"][-1].text, {})
        return {"messages": [("ai", " ".join(sorted(n.key for n in store.search(("notes",)))))]}

    async def tell(word, file):
        graph = StateGraph(MessagesState).add_node(note).add_edge(START, "note")
        expert = Expert("notes", "Keeps notes.")
        expert.wrap(graph.compile(store=own), scope="notes")
        async with run_expert(expert, database_url=f"sqlite:///{tmp_path / file}") as harness:
            return (await harness.ask(word)).answer

    answers = [await tell(*each) for each in [("a", "one"), ("b", "one"), ("c", "other")]]
    assert answers == ["a", "a b", "c" if own is None else "a b c"]


@pytest.mark.parametrize(
    ("tools", "options", "error"),
    [
        ([plain], {"reads": ["plane"]}, "no tool 'plane'. There are: plain"),
        ([plain], {"effects": {"plane": str}}, "no tool 'plane'"),
        ([plain], {"reads": ["plain"], "effects": {"plain": str}}, "is listed in `reads`"),
        ([plain], {"effects": {"plain": lambda town: ""}}, "effect of plain .* city"),
        ([plain], {"user_argument": "user"}, "No tool has the argument 'user'"),
        ([plain, tool(plain)], {}, "two operations named plain"),
        ([lambda: 1], {}, "needs a docstring"),
        ([{"type": "web_search"}], {}, "takes LangChain tools and functions"),
    ],
)
def test_an_authors_mistake_is_named_at_once(tools, options, error):
    with pytest.raises(BulkheadsError, match=error):
        expert_of(*tools, **options)
