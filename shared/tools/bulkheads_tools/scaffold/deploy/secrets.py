"""`deploy/secrets/`: each service's keys, database password and settings for production.

Values are unquoted, one to a line: the one form that dotenv, Compose and kubectl read alike.
"""

import json
import re
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import new_private_key, public_half
from bulkheads.manifest import check_name, check_seals, manifests_setting
from bulkheads.settings import ORCHESTRATOR, WORKERS
from bulkheads.text import read_text
from bulkheads_tools.scaffold.deploy.plan import Plan, own_database, password_variable

FOLDER = "deploy/secrets"
_TO_FILL_IN = ("BULKHEADS_OIDC_ISSUER", "BULKHEADS_OIDC_JWKS_URL", "BULKHEADS_REDIS_URL")
_SERVER_DATABASE = ("DATABASE_URL", "POSTGRES_URI", "postgres_connection_url")
"""What Aegra, LangGraph's image and its Helm chart each call the same setting."""


class Signer(BaseModel):
    key: str = Field(default_factory=new_private_key)
    next: str | None = None
    previous: str | None = None

    def trusted(self) -> list[str]:
        return [public_half(key) for key in (self.key, self.next, self.previous) if key]

    def rotate(self) -> str:
        """One step of three. A key is trusted before it signs, and for a while after."""
        if self.previous:
            self.previous = None
            return "Step 3 of 3: the old key is no longer trusted."
        if self.next:
            self.key, self.next, self.previous = self.next, None, self.key
            return "Step 2 of 3: the new key signs. Once that is deployed, run this again."
        self.next = new_private_key()
        return "Step 1 of 3: a new key is trusted. Once that is deployed, run this again."


class Vault(BaseModel):
    """What must stay the same from one run to the next."""

    signers: dict[str, Signer] = {}
    passwords: dict[str, str] = {}
    postgres: str = "postgresql://postgres:5432"

    def password(self, name: str) -> str:
        return self.passwords.setdefault(name, secrets.token_hex(24))

    def database_url(self, service: str, database: str) -> str:
        server = urlsplit(self.postgres)
        account = f"{own_database(service)}:{self.password(password_variable(service))}"
        return server._replace(netloc=f"{account}@{server.netloc}", path=database).geturl()


def write_secrets(
    root: Path, *, postgres: str | None = None, rotate: str | None = None
) -> tuple[list[Path], str]:
    """Make what is missing and keep the rest. Returns the changed files, and the step taken."""
    plan, folder = Plan.read(root), root / FOLDER
    check_seals(plan.manifests)
    callers = sorted({name for each in plan.manifests.values() for name in each.callers})
    for name in set(callers) - {ORCHESTRATOR}:
        check_name(name)
    vault = _read_vault(folder)
    vault.signers = {name: vault.signers.get(name, Signer()) for name in [ORCHESTRATOR, *callers]}
    if postgres is not None:
        if not re.fullmatch(r"postgresql://[\w.:\[\]-]+/?(\?[\w=&%./-]+)?", postgres):
            raise BulkheadsError("Write --postgres as postgresql://HOST:PORT, with no account.")
        vault.postgres = postgres
    if rotate is not None and rotate not in vault.signers:
        raise BulkheadsError(f"{rotate!r} has no key. These have: {', '.join(vault.signers)}.")
    step = vault.signers[rotate].rotate() if rotate else ""

    experts = [name for name, each in plan.manifests.items() if not each.is_foreign]
    names = dict.fromkeys([*plan.services, *experts, *callers])
    files = {folder / f"{name}.env": _settings(name, plan, vault) for name in names}
    passwords = ["POSTGRES_PASSWORD", *map(password_variable, plan.services)]
    files[folder / "postgres/passwords.env"] = {name: vault.password(name) for name in passwords}
    for each in plan.deployments:
        url = vault.database_url(each.service, each.server_database)
        files[folder / each.server_secrets] = dict.fromkeys(_SERVER_DATABASE, url)

    _write(folder / ".gitignore", "*\n")
    _write(folder / "vault.json", vault.model_dump_json(indent=2))
    changed = [path for path, values in files.items() if _write(path, _merged(path, values, plan))]
    return changed, step


def _read_vault(folder: Path) -> Vault:
    path = folder / "vault.json"
    if not path.exists() and not any(folder.glob("*.env")):
        return Vault()
    try:
        return Vault.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise BulkheadsError(
            f"{path} is missing or damaged. Restore it, or move its folder away to replace every "
            "key and password."
        ) from None


def _settings(name: str, plan: Plan, vault: Vault) -> dict[str, str]:
    values = {
        "BULKHEADS_ENV": "production",
        "BULKHEADS_MANIFESTS": manifests_setting(plan.manifests, name),
        # Blank, so that a service that stops calling others also loses its key.
        "BULKHEADS_SIGNING_KEY": vault.signers[name].key if name in vault.signers else "",
    }
    if name in plan.services:
        values["BULKHEADS_DATABASE_URL"] = vault.database_url(name, own_database(name))
        # With fewer workers than it admits runs, a server queues the rest behind slow ones.
        values["N_JOBS_PER_WORKER"] = str(WORKERS)
    if manifest := plan.manifests.get(name):
        trusted = {
            each: vault.signers[each].trusted() for each in [ORCHESTRATOR, *manifest.callers]
        }
        values["BULKHEADS_TRUSTED_KEYS"] = json.dumps(trusted, separators=(",", ":"))
    return values


def _merged(path: Path, values: dict[str, str], plan: Plan) -> str:
    """Our lines, then those that the user added or must fill in."""
    blanks = [f"{name}=" for name in _TO_FILL_IN if path.stem == ORCHESTRATOR]
    lines = read_text(path).splitlines() if path.exists() else blanks
    called = [each for each in plan.manifests.values() if each.ceiling(path.stem) is not None]
    given = {"", *(line.partition("=")[0].strip() for line in lines)}
    lines += [f"{name}=" for name in sorted({each.token_env for each in called} - given)]
    theirs = [line for line in lines if line.partition("=")[0].strip() not in values]
    return "\n".join([*(f"{name}={value}" for name, value in values.items()), *theirs, ""])


def _write(path: Path, text: str) -> bool:
    if path.exists() and path.read_bytes() == text.encode():
        return False
    path.parent.mkdir(exist_ok=True, mode=0o700)
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_bytes(text.encode())
    draft.replace(path)
    return True
