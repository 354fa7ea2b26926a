"""What `bulkheads doctor` looks at. Each fault comes with how to mend it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bulkheads.errors import BulkheadsError
from bulkheads.manifest import check_seals, load_manifests
from bulkheads_tools.checks.doctor import files, live, models
from bulkheads_tools.checks.doctor.finding import Finding, fault
from bulkheads_tools.checks.doctor.probe import Probe, probe
from bulkheads_tools.local.fleet import LocalFleet


def examine(fleet: LocalFleet) -> Iterator[Finding]:
    try:
        check_seals(manifests := load_manifests(fleet.settings))
    except BulkheadsError as error:  # nothing else can be judged without them
        yield fault("manifests", str(error), "Correct it, and run `bulkheads doctor` again.")
        return
    services = fleet.services()
    environments = {name: fleet.environment(name) for name in services}
    with ThreadPoolExecutor(4) as pool:
        loaded = dict(zip(services, pool.map(probe, services, environments.values()), strict=True))
    probes = {name: each for name, each in loaded.items() if isinstance(each, Probe)}
    unloaded = [
        fault("settings", f"{name} cannot start. {why}", _MEND_START.format(name))
        for name, why in loaded.items()
        if isinstance(why, str)
    ]
    checks = {
        "settings": (unloaded or files.settings(fleet, probes), "Every service loads."),
        "manifests": (files.manifests(fleet, manifests, probes), "They agree with the code."),
        "keys": (files.keys(fleet), "Each is well-formed, private and trusted."),
        "reachability": (live.reachability(fleet, manifests), "Every service answers."),
        "model": (models.answers(environments), "It answers, and it can plan."),
    }
    for check, (findings, all_well) in checks.items():
        yield from list(findings) or [Finding(check, "ok", all_well)]


_MEND_START = (
    "Correct that in .env, services/{0}/.env or the code. For a missing module, run `make setup`."
)
