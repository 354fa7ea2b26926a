"""The doctor's check of each model in use: a request for a plan, through the services' client.

It is sent from a process with the service's environment, where a provider's client finds its key.
"""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from bulkheads_tools.checks.doctor.finding import Finding
from bulkheads_tools.local.process import as_module

_PROCESS_SECONDS = 300
_TRIAL = "bulkheads_tools.checks.doctor.plan_trial"


def answers(environments: Mapping[str, Mapping[str, str]]) -> Iterator[Finding]:
    users: dict[frozenset[tuple[str, str]], list[str]] = {}
    for service, env in environments.items():
        used = env.items() if env.get("BULKHEADS_MODEL") else ()
        users.setdefault(frozenset(e for e in used if _may_matter(e[0])), []).append(service)
    for services in users.values():
        who, env = ", ".join(services), environments[services[0]]
        if not (model := env.get("BULKHEADS_MODEL")):
            what = f"None is set for {who}: requests are matched offline."
            yield Finding("model", "note", what, "For real users, set BULKHEADS_MODEL in .env.")
        elif said := _ask_in(env):
            level, what, mend = said
            yield Finding("model", level, f"{model}, the model of {who}, {what}", mend)


def _may_matter(name: str) -> bool:
    is_a_services_own = name.startswith(("BULKHEADS_", "PYTHONPATH"))
    return name.startswith(("BULKHEADS_MODEL", "BULKHEADS_PLAN_FORMAT")) or not is_a_services_own


def _ask_in(env: Mapping[str, str]) -> Any:
    """What `plan_trial` has printed: a level, what is wrong and how to mend it, or None."""
    command = [sys.executable, "-P", *as_module(_TRIAL)]
    try:
        done = subprocess.run(command, env=env, capture_output=True, timeout=_PROCESS_SECONDS)
        return json.loads(done.stdout.splitlines()[-1])
    except (subprocess.TimeoutExpired, IndexError, ValueError):
        return "fault", "failed. Its client hung or crashed.", "Check the provider's status."
