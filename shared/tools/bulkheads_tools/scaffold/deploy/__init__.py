"""The files in `deploy/` that are generated from the manifests."""

from pathlib import Path
from typing import Any

import yaml

from bulkheads_tools.scaffold.deploy.compose import aegra_compose, langgraph_compose
from bulkheads_tools.scaffold.deploy.dockerfile import workspace_dockerfile
from bulkheads_tools.scaffold.deploy.helm import network_policies, service_accounts, values
from bulkheads_tools.scaffold.deploy.plan import Plan
from bulkheads_tools.scaffold.deploy.postgres import postgres_script

_NOTICE = "Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it."


def write_deploy_files(root: Path) -> list[Path]:
    """Bring them up to date, and return those that were written or removed."""
    changes = _changes(root)
    for path, text in changes.items():
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    return list(changes)


def stale_deploy_files(root: Path) -> list[Path]:
    """Those that differ from what the manifests say."""
    return list(_changes(root))


def _changes(root: Path) -> dict[Path, str | None]:
    plan, folder = Plan.read(root), root / "deploy"
    wanted: dict[Path, str | None] = {
        path: None for path in folder.glob("helm/*.values.yaml") if _NOTICE in (_read(path) or "")
    }
    wanted[folder / "aegra/Dockerfile"] = f"# {_NOTICE}\n{workspace_dockerfile(root)}"
    wanted[folder / "aegra/compose.yaml"] = _yaml(aegra_compose(plan))
    wanted[folder / "compose.yaml"] = _yaml(langgraph_compose(plan))
    wanted[folder / "postgres.sql"] = f"-- {_NOTICE}\n{postgres_script(plan)}"
    access = [*network_policies(plan), *service_accounts(plan)]
    wanted[folder / "helm/network-policies.yaml"] = _yaml(*access)
    for service in plan.services:
        wanted[folder / f"helm/{service}.values.yaml"] = _yaml(values(plan, service))
    return {path: text for path, text in wanted.items() if text != _read(path)}


def _read(path: Path) -> str | None:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else None


def _yaml(*documents: dict[str, Any]) -> str:
    text = yaml.safe_dump_all(documents, sort_keys=False)
    return f"# {_NOTICE}\n{text}"
