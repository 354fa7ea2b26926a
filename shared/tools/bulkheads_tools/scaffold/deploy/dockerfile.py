"""The Dockerfile that puts one service on Aegra."""

from pathlib import Path
from string import Template

from bulkheads_tools.local.aegra import DRAIN_SECONDS, ENVIRONMENT
from bulkheads_tools.scaffold.deploy.plan import PORT, PRODUCTION, USER
from bulkheads_tools.scaffold.files import FILES
from bulkheads_tools.scaffold.pin import CORE_MEMBER


def workspace_dockerfile(root: Path) -> str:
    """For any service of a project. The build argument `SERVICE` names it."""
    wheel = [CORE_MEMBER] if (root / CORE_MEMBER).is_dir() else []
    copies = [f"COPY {each} {each}" for each in (*wheel, "shared", "services/$SERVICE")]
    return _filled(
        service="$SERVICE",
        code="\n".join(["ARG SERVICE", *copies]),
        place="ARG SERVICE\nWORKDIR /app/services/$SERVICE",
    )


def standalone_dockerfile(name: str) -> str:
    """For an expert that has a repository of its own."""
    return _filled(service=name, code="COPY . .", place="WORKDIR /app")


def _filled(*, service: str, code: str, place: str) -> str:
    settings = [f"    {name}={value}" for name, value in (PRODUCTION | ENVIRONMENT).items()]
    return Template((FILES / "deploy/Dockerfile.tmpl").read_text()).substitute(
        service=service,
        code=code,
        place=place,
        environment=" \\\n".join(settings),
        user=USER,
        port=PORT,
        drain=DRAIN_SECONDS,
    )
