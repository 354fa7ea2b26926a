import pytest

from bulkheads import BulkheadsError, Expert
from bulkheads.testing import ScriptedModel, run_expert
from bulkheads_tools.local.process import free_ports
from tests.stand_ins.mcp_notes import SERVER, notes_server


def notes(port, connection=None, **changes):
    expert = Expert("notes", "Keeps reminders.")
    options = {"allow": ["list_notes", "add_note"], "reads": ["list_notes"]} | changes
    expert.mcp(
        connection or {"transport": "streamable_http", "url": f"http://127.0.0.1:{port}/mcp"},
        **{"read_scope": "r", "write_scope": "w", "user_argument": "user"} | options,
    )
    return expert


@pytest.fixture(scope="module")
def port():
    with notes_server(port := free_ports(1)):
        yield port


async def test_a_tool_not_declared_a_read_runs_once_and_only_after_approval(port):
    async with run_expert(notes(port), user="ann") as expert:
        (proposal,) = (await expert.call("add_note", text="Milk")).proposals
        assert (await expert.call("list_notes")).answer == "There are no notes."
        for _ in range(2):
            assert (await expert.apply(proposal)).answer == "Added note 1."
        assert (await expert.call("list_notes")).answer == "Milk"
        expert.scopes = {"r"}
        assert (await expert.call("add_note", text="Tea")).status == "denied"
    async with run_expert(notes(port, reads=[])) as expert:
        assert (await expert.call("list_notes")).status == "needs_approval"


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("delete_everything", {}, "no operation"),
        ("list_notes", {"user": "ann"}, "'user'"),
        ("add_note", {"text": 7}, "text"),
        ("add_note", {"text": " "}, "cannot be empty"),
    ],
)
async def test_what_is_not_allowed_or_is_wrong_is_refused_by_name(port, tool, arguments, named):
    async with run_expert(notes(port), user="bob") as expert:
        result = await expert.write(tool, **arguments)
    assert result.status == "refused"
    assert named in result.answer


async def test_a_model_sees_the_allowed_tools_without_the_user(port, model):
    model.script(ScriptedModel.tools(("add_note", {"text": "Tea"})))
    async with run_expert(notes(port), model=model) as expert:
        assert (await expert.ask("Note: tea")).status == "needs_approval"
    tools = {each["function"]["name"]: each["function"] for each in model.requests[0]["tools"]}
    assert set(tools) == {"list_notes", "add_note", "ask_user"}
    assert list(tools["add_note"]["parameters"]["properties"]) == ["text"]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"allow": ["list_notes", "ad_note"]}, "no tool 'ad_note'"),
        ({"reads": ["delete_everything"]}, "not in `allow`"),
        ({"user_argument": "usr"}, "no argument 'usr'"),
        ({"connection": {"url": "http://127.0.0.1"}}, "transport"),
    ],
)
async def test_a_wrong_declaration_stops_the_start(port, changes, named):
    with pytest.raises(BulkheadsError, match=named):
        async with run_expert(notes(port, **changes)):
            pass


async def test_it_starts_before_its_server_and_leaves_no_write_in_doubt_while_that_is_down():
    port = free_ports(1)
    async with run_expert(notes(port)) as expert:
        expert.scopes = {"r", "w"}
        assert (await expert.call("list_notes")).status == "unavailable"
        with notes_server(port):
            (proposal,) = (await expert.call("add_note", text="Milk")).proposals
        assert (await expert.call("list_notes")).status == "unavailable"
        assert (await expert.apply(proposal)).status != "ok"
        with notes_server(port):
            assert (await expert.apply(proposal)).answer == "Added note 1."


async def test_a_server_may_be_a_command():
    connection = {"transport": "stdio", "command": SERVER[0], "args": SERVER[1:]}
    async with run_expert(notes(None, connection)) as expert:
        assert (await expert.call("list_notes")).answer == "There are no notes."
