"""One process of the job in Google ADK. It runs in ADK's environment, and in its own folder.

Arguments: the agent's name, and every agent's port as JSON. Sessions and A2A tasks are in SQLite,
and the apps are resumable, which is what keeps an approval across a restart. Each kind of process
imports only what it uses, since its memory is measured.
"""

import json
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import uvicorn
from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.integrations.openai import OpenAILlm

from benchmarks.rivals import job

HOST, COORDINATOR = "127.0.0.1", "coordinator"


def app_of(name: str, **options: Any) -> App:
    agent = LlmAgent(name=name, model=OpenAILlm(model="scripted"), **options)
    resumable = ResumabilityConfig(is_resumable=True)
    return App(name=name, root_agent=agent, resumability_config=resumable)


def coordinator(ports: dict[str, int]) -> Any:
    from google.adk.agents.remote_a2a_agent import AGENT_CARD_WELL_KNOWN_PATH, RemoteA2aAgent
    from google.adk.cli.fast_api import get_fast_api_app
    from google.adk.cli.utils.base_agent_loader import BaseAgentLoader

    experts = [
        RemoteA2aAgent(
            name,
            f"http://{HOST}:{ports[name]}{AGENT_CARD_WELL_KNOWN_PATH}",
            description=description,
            mode="task",
        )
        for name, description in job.DESCRIPTIONS.items()
    ]
    app = app_of(COORDINATOR, instruction="Pass each request to its expert.", sub_agents=experts)

    class Loader(BaseAgentLoader):
        def load_agent(self, agent_name: str) -> App:
            return app

        def list_agents(self) -> list[str]:
            return [COORDINATOR]

    return get_fast_api_app(
        agents_dir=".",
        agent_loader=Loader(),
        session_service_uri="sqlite:///sessions.db",
        auto_create_session=True,
        web=False,
    )


def expert(name: str, port: int) -> Any:
    from a2a.server.tasks import DatabaseTaskStore
    from google.adk.a2a.utils.agent_to_a2a import to_a2a
    from google.adk.runners import Runner
    from google.adk.sessions.sqlite_session_service import SqliteSessionService
    from google.adk.tools import FunctionTool
    from sqlalchemy.ext.asyncio import create_async_engine

    tools: list[Any] = [read_of(record) for record in job.RECORDS[name]]
    if name == job.WRITER:
        with closing(sqlite3.connect("holds.db")) as db:
            db.execute("CREATE TABLE IF NOT EXISTS holds (record_id, made_at)")
        tools.append(FunctionTool(hold_parcel, require_confirmation=True))
    about = job.DESCRIPTIONS[name]
    app = app_of(name, description=about, instruction="Use your tools.", tools=tools, mode="task")
    return to_a2a(
        app.root_agent,
        host=HOST,
        port=port,
        runner=Runner(app=app, session_service=SqliteSessionService("sessions.db")),
        task_store=DatabaseTaskStore(create_async_engine("sqlite+aiosqlite:///tasks.db")),
    )


def read_of(record: str) -> Callable[..., Any]:
    async def get(record_id: str) -> str:
        return job.state_of(record, record_id)

    get.__name__, get.__doc__ = f"get_{record}", f"Get the state of one {record}."
    return get


def hold_parcel(record_id: str) -> str:
    """Keep a parcel at the depot."""
    with closing(sqlite3.connect("holds.db")) as db, db:
        db.execute("INSERT INTO holds VALUES (?, ?)", (record_id, time.time()))
    return job.held(record_id)


if __name__ == "__main__":
    name, ports = sys.argv[1], json.loads(sys.argv[2])
    served = coordinator(ports) if name == COORDINATOR else expert(name, ports[name])
    uvicorn.run(served, host=HOST, port=ports[name], timeout_keep_alive=75, log_level="warning")
