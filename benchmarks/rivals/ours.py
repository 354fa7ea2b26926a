"""Our fleet on Aegra with every default, and a client for each way in."""

import re
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.fleet import streamed
from benchmarks.rivals import job
from benchmarks.rivals.sides import Reply
from bulkheads.fleet.sdk import bearer, connect
from bulkheads_tools.local.process import free_ports
from tests.fleets import ROOT, Fleet, make_workspace
from tests.stand_ins.ag_ui_client import AgUi, Stream

_MANIFEST = '[roles]\ncustomer = ["use"]\n'
_APPROVAL = {"decisions": [{"type": "approve"}]}


class OurFleet:
    def __init__(self, folder: Path, model_env: dict[str, str]) -> None:
        folder.mkdir()
        sources = {name: folder / f"{name}.py" for name in job.DESCRIPTIONS}
        for name, path in sources.items():
            path.write_text(
                f"from benchmarks.rivals.experts import make_expert\nexpert = make_expert({name!r})"
            )
        manifests = dict.fromkeys(sources, _MANIFEST)
        workspace = make_workspace(folder / "workspace", (), sources, manifests)
        env = model_env | {"PYTHONPATH": str(ROOT)}
        # With a Postgres and a Redis of its own, all of their processor time is this fleet's.
        self.fleet = Fleet(workspace, env, runtime="aegra", servers={})
        self._port = free_ports(len(self.fleet.services()))
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self) -> None:
        self.fleet.up(port=self._port)

    def stop(self) -> None:
        self.fleet.stop()

    def services(self) -> list[psutil.Process]:
        return [psutil.Process(each.pid) for each in self.fleet.processes().values()]

    def stores(self) -> list[psutil.Process]:
        servers = map(self.fleet.backing.process, ("postgres", "redis"))
        return [psutil.Process(each.pid) for each in servers]

    def writes(self) -> list[tuple[str, float]]:
        url = self.fleet.environment(job.WRITER)["BULKHEADS_DATABASE_URL"]
        with psycopg.connect(re.sub(r"\+\w+:", ":", url)) as db:
            return db.execute("SELECT record_id, made_at FROM holds").fetchall()


class _SignedIn:
    def __init__(self, ours: OurFleet) -> None:
        self._fleet, self._client = ours.fleet, connect(ours.url, ours.fleet.token("nobody"))
        self._http = self._client.http.client

    def sign_in(self, conversation: str) -> None:
        self._http.headers.update(bearer(self._fleet.token(conversation)))


class ByAgUi(_SignedIn):
    async def say(self, conversation: str, words: str) -> Reply:
        return self._reply(await AgUi(self._http, conversation).say(words))

    async def approve(self, conversation: str, approval: Any) -> Reply:
        return self._reply(await AgUi(self._http, conversation).decide(approval, "approve"))

    @staticmethod
    def _reply(stream: Stream) -> Reply:
        return Reply(stream.text, stream.interrupt and stream.interrupt.id)


class ByLangGraph(_SignedIn):
    """A thread is made, and each run's values are streamed."""

    async def say(self, conversation: str, words: str) -> Reply:
        await self._client.threads.create(thread_id=conversation)
        return await self._run(
            conversation, input={"messages": [{"role": "user", "content": words}]}
        )

    async def approve(self, conversation: str, approval: Any) -> Reply:
        return await self._run(conversation, command={"resume": {approval: _APPROVAL}})

    async def _run(self, conversation: str, **request: Any) -> Reply:
        values = await streamed(self._client, conversation, **request)
        approval = next((each["id"] for each in values.get("__interrupt__", [])), None)
        return Reply(values["messages"][-1]["content"], approval)
