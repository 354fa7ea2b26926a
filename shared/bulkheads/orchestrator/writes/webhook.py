"""Telling the operator's address that something waits or has ended, as Standard Webhooks does.

An event names people and a status. It holds no effect, argument or answer.
"""

import base64
import hmac
import json
import logging
import time
from datetime import UTC, datetime

import httpx

from bulkheads.contract import fingerprint
from bulkheads.orchestrator.writes import states, views
from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.orchestrator.writes.states import State
from bulkheads.orchestrator.writes.table import Work

logger = logging.getLogger(__name__)

_SECONDS = 10


class Webhook:
    def __init__(self, writes: Writes, url: str, secret: bytes) -> None:
        self._writes, self._url, self._secret = writes, url, secret
        self._http = httpx.AsyncClient(timeout=_SECONDS)

    async def announce(self, row: Work) -> None:
        """Post a row's present state. That is tried for a day, so it may arrive more than once."""
        is_wanted = time.time() < (row.changed_at or 0) + states.DAY_SECONDS
        again = states.later(row) if is_wanted and not await self._post(row) else None
        await self._writes.reset(row, Work.announce_at, again)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _post(self, row: Work) -> bool:
        event = {
            "type": "approval.waiting" if row.state == State.WAITING else "pending.ended",
            "timestamp": datetime.fromtimestamp(row.changed_at or 0, UTC).isoformat(),
            "data": {
                "ticket": row.id,
                "status": views.status(row),
                "user": row.user_id,
                "thread_id": row.thread_id,
                "expert": row.expert,
                "approver": row.approver,
                "approver_role": row.approver_role,
            },
        }
        body, id, now = json.dumps(event), fingerprint(event)[:32], int(time.time())
        signature = hmac.digest(self._secret, f"{id}.{now}.{body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:  # as a stream, so that no reply's body is read
            async with self._http.stream("POST", self._url, content=body, headers=headers) as reply:
                why = None if reply.is_success else f"HTTP {reply.status_code}"
        except httpx.HTTPError as error:
            why = type(error).__name__
        if why:
            logger.warning("The webhook did not take an event: %s", why)
        return why is None
