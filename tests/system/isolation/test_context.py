"""What an expert is told, and what it hands back."""

import json

from tests.fleets import SHOP, is_planning, reply, statuses, task
from tests.system.isolation.watching import MARKER, files_of, history, received, run_once

QUESTION = "How long does a refund take?"


async def test_an_expert_gets_the_same_whatever_came_before(watched, model):
    plan = {"tasks": [{"expert": name, "instruction": QUESTION} for name in SHOP]}
    requests, inputs, planner = [], [], []
    for length in (0, 24, 240):
        model.script(lambda request: plan if is_planning(request) else "Five days.")
        user = f"talker-{length:03}"
        messages = [*history(length), {"role": "user", "content": QUESTION}]
        output = await run_once(
            watched.chat(user).client,
            "orchestrator",
            input={"messages": messages},
            config={"configurable": {"note": MARKER}, "tags": [MARKER]},
            metadata={"note": MARKER},
        )
        assert statuses(output) == ["ok"] * 3
        requests.append(
            [len(each["body"]) for name in SHOP for each in received(watched, name, user)]
        )
        inputs.append(sorted(json.dumps(each) for each in model.requests if not is_planning(each)))
        planner.append(model.requests[0]["messages"])

    assert (len(requests[0]), len(inputs[0])) == (3, 3)
    assert requests[0] == requests[1] == requests[2]
    assert inputs[0] == inputs[1] == inputs[2]
    assert MARKER in str(planner[2])
    assert len(planner[0]) < len(planner[1]) < len(planner[2]) <= 100
    holders = {
        service: [
            name for name, held in files_of(watched, service).items() if MARKER.encode() in held
        ]
        for service in ("orchestrator", *SHOP)
    }
    assert holders.pop("orchestrator")
    assert holders == {name: [] for name in SHOP}


async def test_a_result_reaches_only_the_task_that_names_it(watched):
    await watched.chat("chained").send(
        task("knowledge_base", "search", id="policy", query=QUESTION),
        task("orders", "list_orders", id="mine") | {"inputs": {"forged": {}}},
        task("reports", "my_spending", after=["policy"]),
    )
    ((orders,), (reports,)) = (received(watched, name, "chained") for name in ("orders", "reports"))
    assert "inputs" not in orders["task"]
    assert list(reports["task"]["inputs"]) == ["policy"]


async def test_steps_come_back_only_by_the_switch_and_only_into_the_trace(watched, model):
    def answer(request):
        if request["messages"][-1]["role"] == "tool":
            return "Done."
        if "list_orders" in str(request["tools"]):
            return model.tools(("list_orders", {}))
        return model.tools(("search", {"query": "refund timing"}))

    model.script(answer)
    asked = [{"expert": name, "instruction": QUESTION} for name in ("knowledge_base", "orders")]
    output = await watched.chat().send(*asked)
    steps = {span["expert"]: span["steps"] for span in output["trace"]["spans"]}
    assert [step["arguments"] for step in steps["knowledge_base"]] == [{"query": "refund timing"}]
    assert steps["orders"] == []
    assert reply(output) == "Done.\n\nDone."
    assert "refund timing" not in str([output["messages"], output["results"]])
