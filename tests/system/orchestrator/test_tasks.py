"""What callers see of the running shop through the servers' own API."""

import asyncio

from langgraph_sdk import get_client

from tests.fleets import pending, statuses, task

ORDER = {"order_id": "#W1000002"}
LOOK = task("orders", "get_order", id="a", **ORDER)


async def test_results_stream_as_they_arrive_and_end_in_plan_order(shop):
    streamed = []
    output = await shop.chat(on_result=streamed.append).send(
        task("reports", "my_spending", id="last", after=["a"]),
        LOOK,
        task("orders", "get_order", id="theirs", order_id="#W2000001"),
        task("orders", "list_orders", id="never", after=["theirs"]),
    )
    assert [each["task_id"] for each in output["results"]] == ["last", "a", "theirs", "never"]
    assert statuses(output) == ["ok", "ok", "refused", "skipped"]
    assert len(streamed) == 4
    assert streamed[-1]["task_id"] == "last"


async def test_a_plain_wait_shows_what_has_finished_while_approval_is_pending(shop):
    sdk = shop.chat().client
    thread = (await sdk.threads.create())["thread_id"]
    cancel = task("orders", "cancel_order", order_id="#W1000004", reason="no longer needed")
    output = await sdk.runs.wait(thread, "orchestrator", input={"tasks": [LOOK, cancel]})
    assert [action["name"] for action in pending(output)] == ["cancel_order"]
    assert statuses(output) == ["ok", "needs_approval"]


async def test_an_expert_answers_a_plain_sdk_run(shop):
    token = shop.cli("token", "--user", "demo", "--audience", "orders").stdout.strip()
    async with get_client(url=shop.urls()["orders"], api_key=None) as sdk:
        headers = {"Authorization": f"Bearer {token}"}
        thread = (await sdk.threads.create(headers=headers))["thread_id"]
        output = await sdk.runs.wait(thread, "orders", input={"task": LOOK}, headers=headers)
    assert output["result"]["data"]["order_id"] == "#W1000002"


async def test_threads_deleted_at_once_take_no_other_with_them(shop):
    threads = shop.chat("tidy").client.threads
    made = [(await threads.create())["thread_id"] for _ in range(12)]
    await asyncio.gather(*map(threads.delete, made[:6]))
    assert {each["thread_id"] for each in await threads.search(limit=20)} == set(made[6:])
