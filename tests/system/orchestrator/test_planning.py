"""Plans that run across real servers, through the real ChatOpenAI."""

import threading

from tests.fleets import reply, task


async def test_three_experts_work_at_the_same_time_and_none_is_lost(scripted_shop, model):
    experts = ["orders", "knowledge_base", "reports"]
    all_at_work = threading.Barrier(3)

    def agent(request):
        all_at_work.wait(timeout=25)
        return f"Done: {request['messages'][-1]['content']}"

    model.script({"tasks": [{"expert": name, "instruction": name} for name in experts]}, agent)
    output = await scripted_shop.chat().say("Everything, please")
    assert [each["answer"] for each in output["results"]] == [f"Done: {name}" for name in experts]
    assert all(name in reply(output) for name in experts)


async def test_cost_is_what_the_model_counted_failed_calls_and_all(scripted_shop, model):
    tasks = [task("orders", "list_orders"), {"expert": "reports", "instruction": "Spending"}]
    model.script(
        model.error(500, retry_after=0),
        model.tools(("plan", {"tasks": "not a plan"})),
        {"tasks": tasks, "language": "German"},
        model.tools(("my_spending", {})),
        model.ended("You spe", "length"),
        "Beides.",
    )
    output = await scripted_shop.chat().say("My orders and spending")
    cost = output["cost"]
    assert reply(output) == "Beides."
    assert {key: cost[key] for key in model.usage} == model.usage
    calls = {name: usage["model_calls"] for name, usage in cost["by_expert"].items()}
    assert calls == {"orchestrator": 4, "orders": 0, "reports": 2}
    assert not cost["estimated"]
