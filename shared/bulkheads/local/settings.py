"""What the command reads from its environment, beyond a service's settings."""

from pydantic import SecretStr

from bulkheads.settings import Settings


class CommandSettings(Settings):
    url: str | None = None
    """The orchestrator, where it is not on this machine."""
    token: SecretStr | None = None
    """A user's token from the OIDC provider. It replaces `--user` and `--role`."""
    probe_tokens: tuple[SecretStr, SecretStr] | None = None
    """For `verify` under OIDC: a JSON list of two spare users' tokens. It erases their memory."""
