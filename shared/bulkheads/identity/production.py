"""What a service refuses to start with in production."""

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import DEVELOPMENT, load_private, load_public
from bulkheads.settings import ORCHESTRATOR, Settings


def check_settings(service: str, settings: Settings) -> None:
    """Raise on a malformed key and, in production, on anything left from development."""
    signing = [settings.signing_key.get_secret_value()] if settings.signing_key else []
    trusted = [key for keys in (settings.trusted_keys or {}).values() for key in keys]
    for key in signing:
        load_private(key)
    for key in trusted:
        load_public(key)
    if not settings.production:
        return

    faults = []
    if not settings.database_url or settings.database_url.get_secret_value().startswith("sqlite"):
        faults.append("SQLite is for development: set BULKHEADS_DATABASE_URL to Postgres")
    if any(key.strip().startswith(DEVELOPMENT) for key in signing + trusted):
        faults.append("it was given development keys: make others with `bulkheads keys`")
    if service != ORCHESTRATOR and not trusted:
        faults.append("development keys are not trusted: set BULKHEADS_TRUSTED_KEYS")
    if service == ORCHESTRATOR and not signing:
        faults.append("development keys do not sign: set BULKHEADS_SIGNING_KEY")
    if service == ORCHESTRATOR and not (settings.oidc_jwks_url and settings.oidc_issuer):
        faults.append("users cannot sign in: set BULKHEADS_OIDC_JWKS_URL and BULKHEADS_OIDC_ISSUER")
    if settings.today:
        faults.append("a fixed date is for tests: unset BULKHEADS_TODAY")
    if faults:
        raise BulkheadsError(f"{service} will not start in production: {'; '.join(faults)}.")
