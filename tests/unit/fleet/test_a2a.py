"""What A2A agents send beside plain text. tests/system/teams has the rest."""

import json
from contextlib import aclosing

import pytest
from a2a.helpers import new_data_part
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from bulkheads import Orchestrator, Task
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval
from bulkheads.settings import Settings
from bulkheads.testing import run_orchestrator
from tests.fleets import eventually, pending, reply, statuses
from tests.stand_ins import adk
from tests.stand_ins.adk import calls_last, confirms, says
from tests.stand_ins.loopback import serving
from tests.unit.orchestrator.listening import Listener

TRAINS = {"protocol": "a2a", "description": "Books trains.", "roles": {"customer": ["use"]}}
ASK = {"expert": "trains", "instruction": "Two seats to York"}
YORK, HULL = ({"city": city, "seats": 2} for city in ("York", "Hull"))


@pytest.fixture(scope="module")
async def agent():
    own = adk.Adk()
    async with serving(own.app()) as url:
        own.manifests = {"trains": TRAINS | {"url": url}}
        yield own


@pytest.fixture
async def chat(agent):
    async with run_orchestrator(Orchestrator(), manifests=agent.manifests) as own:
        yield own


@pytest.fixture
async def experts(agent, tmp_path):
    settings = Settings.only(home=tmp_path, manifests=json.dumps(agent.manifests))
    async with aclosing(ExpertClient("orchestrator", settings)) as own:
        yield own


def data(value):
    return lambda task: adk.finish(task, new_data_part(value))


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (says("At nine."), "At nine."),
        (
            calls_last("finish_task", {"result": "At ten."}, {"result": "Task completed."}),
            "At ten.",
        ),
        (calls_last("fare", YORK, {"euros": 90}), "- Euros: 90"),
        (calls_last("exit_loop", {}, {"result": None}), "One moment."),
        (
            lambda task: adk.finish(task, adk.function("response", "f", response=YORK)),
            "trains is done.",
        ),
        (data({"price": 9.5, "seats": [7, 8]}), "- Price: 9.5\n- Seats: 7, 8"),
    ],
)
async def test_only_its_answer_is_shown_or_streamed_and_data_is_in_words(agent, chat, step, told):
    agent.script(step)
    heard = Listener(chat)
    assert reply(await chat.send(ASK)) == "".join(heard) == told


async def test_whole_numbers_in_its_data_stay_whole(agent, chat):
    agent.script(data({"legs": [{"ticket": 900719925474099, "late": False}], "share": 0.5}))
    (result,) = (await chat.send(ASK))["results"]
    expected = '{"legs": [{"late": false, "ticket": 900719925474099}], "share": 0.5}'
    assert json.dumps(result["data"]) == expected


async def test_its_request_for_input_is_a_question_whose_answer_is_that_tools_result(agent, chat):
    agent.script(adk.asks("Which class?"), says("First it is."))
    assert reply(await chat.send(ASK)) == "Which class?"
    assert reply(await chat.say("First")) == "First it is."
    assert agent.responses == [{"result": "First"}]


async def test_a_confirmation_is_an_approval_that_runs_the_tool(agent, chat):
    agent.script(confirms(("book_train", YORK)), says("Booked."))
    (action,) = pending(await chat.send(ASK))
    assert action["description"] == "Book train\n- City: York\n- Seats: 2"
    assert (agent.made, agent.responses) == ([], [])
    done = await chat.decide("approve")
    assert (statuses(done), reply(done), agent.made) == (["ok"], "Booked.", [YORK])


async def test_calls_that_wait_together_are_one_approval_and_a_later_one_names_them(agent, chat):
    upgrade = confirms(("upgrade", {}), hint="It costs €40.", payload={"seats": 1})
    agent.script(confirms(("book", YORK), ("book", HULL)), upgrade, says("All done."))
    (both,) = pending(await chat.send(ASK))
    (later,) = pending(await chat.decide("approve"))
    assert agent.made == [YORK, HULL]
    own, done = later["description"].split("\n\nAlready done:\n\n")
    assert own == "It costs €40.\nUpgrade\n- Your answer:\n  - Seats: 1"
    assert done == both["description"]
    assert reply(await chat.decide("approve")) == "All done."
    assert agent.responses[-1] == {"confirmed": True, "payload": {"seats": 1}}


async def test_a_rejection_is_told_to_it_and_it_cannot_ask_again(agent, chat):
    agent.script(confirms(("book", YORK), payload={"seats": 1}), confirms(("book", YORK)))
    await chat.send(ASK)
    assert statuses(await chat.decide("reject")) == ["rejected"]
    await eventually(lambda: agent.cancelled, 20)
    assert (agent.responses, agent.made) == ([{"confirmed": False}], [])


async def test_a_task_that_fails_after_its_approval_is_in_doubt(agent, chat):
    agent.script(confirms(("book", YORK)), adk.fails)
    await chat.send(ASK)
    assert statuses(await chat.decide("approve")) == ["unknown"]
    assert agent.made == [YORK]


async def test_an_approval_runs_only_its_own_call_for_its_own_user_and_once(agent, experts):
    agent.script(confirms(("book", YORK)), confirms(("book", YORK)), says("Booked twice."))
    ann, bob = Principal("ann", "customer"), Principal("bob", "customer")
    (proposal,) = (await experts.send(Task(**ASK), ann)).proposals
    write = Task(expert="trains", operation="run_tools", arguments=proposal.arguments)
    approval = Approval(key=proposal.key, digest=proposal.digest, at=0)
    edited = write.model_copy(deep=True)
    edited.arguments["calls"][0]["args"] = HULL

    assert (await experts.send(write, bob, approval)).status == "refused"
    assert "not changed" in (await experts.send(edited, ann, approval)).answer
    for wrong in (None, approval.model_copy(update={"digest": "another"})):
        assert (await experts.send(write, ann, wrong)).proposals == [proposal]
    assert agent.responses == []

    assert (await experts.send(write, ann, approval)).status == "needs_approval"  # its second call
    assert (await experts.send(write, ann, approval)).status == "unknown"
    await experts.withdraw(write, ann)
    await experts.aclose()
    assert (agent.made, len(agent.responses)) == ([YORK], 1)


async def test_the_ticket_of_an_earlier_question_sends_no_words_to_a_confirmation(agent, experts):
    agent.script(adk.asks("Which day?"), confirms(("book", YORK)), says("Booked."))
    ann = Principal("ann", "customer")
    asked = await experts.send(Task(**ASK), ann)
    answer = Task(expert="trains", instruction="yes", reply_to=asked.question)
    results = [await experts.send(answer, ann) for _ in range(2)]
    assert [each.status for each in results] == ["needs_approval", "handoff"]


@pytest.mark.parametrize("version", [{"protocolVersion": "0.2.6"}, {}])
async def test_an_agent_of_version_0_2_is_found_and_spoken_to_in_its_own_form(version):
    async def card(request):
        own = {"name": "t", "url": str(request.base_url), "defaultOutputModes": ["text"]}
        return JSONResponse(own | version)

    async def send(request):
        asked = await request.json()
        assert asked["params"]["configuration"]["acceptedOutputModes"] == ["text"]
        (part,) = asked["params"]["message"]["parts"]
        said = {"kind": part["kind"], "text": f"{asked['method']}: {part['text']}"}
        message = {"kind": "message", "messageId": "m", "role": "agent", "parts": [said]}
        return JSONResponse({"jsonrpc": "2.0", "id": asked["id"], "result": message})

    routes = [Route("/.well-known/agent.json", card), Route("/", send, methods=["POST"])]
    async with (
        serving(Starlette(routes=routes)) as url,
        run_orchestrator(Orchestrator(), manifests={"trains": TRAINS | {"url": url}}) as chat,
    ):
        assert reply(await chat.send(ASK)) == "message/send: Two seats to York"
