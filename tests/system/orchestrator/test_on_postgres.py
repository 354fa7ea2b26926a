"""The operators' tables on a real Postgres, from their migration on."""

import json
import shutil

import psycopg
from sqlalchemy import make_url

from bulkheads.orchestrator.service import _MIGRATIONS
from bulkheads.storage.migrate import migrate
from tests.unit.rollouts.tills import TOTAL, rolling, till

SPAN = {"kind": "task", "expert": "till", "revision": "v0", "status": "timeout"}


async def test_differences_examples_thumbs_and_the_search_of_old_and_new_turns(postgres, tmp_path):
    earlier = shutil.ignore_patterns("000[5-9]*", "00[1-9]*")
    older = shutil.copytree(_MIGRATIONS, tmp_path / "older", ignore=earlier)
    migrate(make_url(postgres).set(drivername="postgresql+psycopg"), older, None)
    with psycopg.connect(postgres) as db:
        trace = json.dumps({"spans": [SPAN, SPAN | {"expert": "made\0up"}]})
        db.execute("INSERT INTO ledger VALUES ('old', 'Ann_1', 't', 1, 1, %s, '{}')", [trace])

    async with rolling(till(amount="9.00"), settings={"database_url": postgres}) as rollout:
        await rollout.start(example_seconds=60)
        await rollout.use(TOTAL, TOTAL)
        ann, get = rollout.chat("ann"), rollout.operator.request
        trace = (await ann.send(TOTAL))["trace"]["id"]
        await ann.request("POST", f"/feedback/{trace}", json={"rating": "down"})
        status = await rollout.status()
        examples = await get("GET", "/rollouts/till/examples")
        (old,) = await get("GET", "/ledger?name=ann&status=failed&expert=till&revision=v0")
        (new,) = await get("GET", "/ledger?feedback=down")

    assert status["evidence"]["differences"]["total: data.total"] == 13
    assert status["feedback"] == [{"expert": "till", "revision": "v1", "up": 0, "down": 1}]
    assert (len(examples), old["user"], new["trace"]["id"]) == (9, "Ann_1", trace)
