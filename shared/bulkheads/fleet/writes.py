"""The one place that decides the fate of an approved write whose outcome is in doubt."""

from collections.abc import Awaitable, Callable

from bulkheads.contract import FAILURES, Result

WasOnlyCopy = Callable[[Result], Awaitable[bool]]


async def final_outcome(
    sent: Result,
    settle: Callable[[], Awaitable[Result]],
    was_only_copy: WasOnlyCopy | None = None,
) -> Result:
    """Turn the result of sending a write into what is true of the write itself.

    Every status but `ok` and `unknown` promises that nothing changed. This copy did nothing, but
    an earlier one may have landed, or may land yet. Only settling rules that out: the expert
    then reports the write as done, or voids its idempotency key.

    Args:
        was_only_copy: Lets a caller that counts its copies keep the result without settling.
            For any other caller, the expert's own answer stands and a failure is settled.
    """
    if sent.status == "ok":
        return sent
    is_unclear = sent.status == "unknown" or (
        sent.status == "needs_approval" and not sent.proposals
    )
    if not is_unclear and (
        await was_only_copy(sent) if was_only_copy else sent.status not in FAILURES
    ):
        return sent
    settled = await settle()
    if (sent.status, settled.status) == ("refused", "failed"):
        return sent  # both say that nothing changed, and the refusal says why
    return settled.model_copy(update={"usage": sent.usage, "retries": sent.retries})
