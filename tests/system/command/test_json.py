"""The output of `--json` has the keys that the manual documents."""

import asyncio
import json

USAGE = "model_calls input_tokens cached_tokens output_tokens money estimated"
RESULT = "task_id expert revision status answer data usage proposals ticket question handoff"


def assert_keys(objects, keys):
    assert objects
    for each in objects:
        assert each.keys() >= set(keys.split())


async def test_json_has_the_documented_keys(shop, tmp_path):
    (tmp_path / "cases").write_text('{"request": "Hello", "experts": ["orders"]}')
    commands = {
        "status": ["status"],
        "ask": ["ask", "--user", "demo", "Where is #W1000002?"],
        "call": ["call", "orders", "list_orders", "--user", "demo"],
        "show": ["memory", "show", "--user", "nobody"],
        "forget": ["memory", "forget", "--user", "nobody"],
        "doctor": ["doctor"],
        "verify": ["verify", "reports"],
        "advise": ["advise", "--contexts", "--permissions", "--failures", "--symptom", "tools"],
        # Of these the manual says only that the output is one JSON value.
        "cost": ["cost"],
        "eval": ["eval", tmp_path / "cases"],
        "trace": ["trace"],
    }
    await shop.chat().say("Hello")  # so that there is a turn to trace
    runs = (asyncio.to_thread(shop.cli, *each, "--json", check=False) for each in commands.values())
    done = await asyncio.gather(*runs)
    out = {name: json.loads(each.stdout) for name, each in zip(commands, done, strict=True)}

    assert_keys(out["status"]["services"], "name revision url pid ready")
    ask = out["ask"]
    assert_keys([ask], "messages results active_expert planner trace cost")
    assert_keys([*ask["results"], out["call"]], RESULT)
    assert_keys([ask["cost"], out["call"]["usage"]], USAGE)
    assert_keys([ask["cost"]], "by_expert")
    assert_keys([ask["trace"]], "id ms queued_ms")
    assert_keys(ask["trace"]["spans"], "kind expert revision status retries start_ms ms usage")
    assert_keys([out["show"]], "memory unreachable")
    assert_keys([out["forget"]], "forgotten unreachable")
    assert_keys([out["doctor"], out["verify"]], "ok findings")
    assert_keys(out["doctor"]["findings"], "check level message mend")
    assert_keys(out["verify"]["findings"], "service guarantee outcome detail")
    advice = "verdict reason answers cures case mix bill break_even_billed break_even"
    assert_keys([out["advise"]], advice)
