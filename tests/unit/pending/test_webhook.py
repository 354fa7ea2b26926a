"""The webhook, against a receiver on loopback."""

import base64
import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bulkheads import BulkheadsError
from bulkheads_tools.local.environment import service_environment
from tests.fleets import eventually
from tests.stand_ins.office_users import LEAVE, REPORT, decide, ticket_of
from tests.unit.pending.conftest import open_office

KEY = bytes(range(32))


@pytest.fixture
def receiver():
    """It turns the first event away."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.posts.append((self.headers, body))
            self.send_response(204 if server.posts[1:] else 503)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


async def test_it_says_what_waits_and_what_has_ended_signed_and_with_no_payload(receiver):
    settings = {
        "webhook_url": f"http://127.0.0.1:{receiver.server_port}/events",
        "webhook_secret": f"whsec_{base64.b64encode(KEY).decode()}",
    }
    async with open_office(settings=settings) as office:
        request = await ticket_of(chat := office.somebody(), LEAVE)
        await eventually(lambda: len(receiver.posts) == 2)
        await decide(office.chat("maria"), request, message="Enjoy")
        await eventually(lambda: len(receiver.posts) == 3)
        await office.set(chat, finish=1)
        job = await ticket_of(chat, REPORT)
        await eventually(lambda: len(receiver.posts) == 4)

    events = [json.loads(body) for _, body in receiver.posts]
    assert [(e["type"], e["data"]["ticket"], e["data"]["status"]) for e in events] == [
        *[("approval.waiting", request, "pending")] * 2,
        ("pending.ended", request, "ok"),
        ("pending.ended", job, "ok"),
    ]
    assert (events[0]["data"]["user"], events[0]["data"]["approver"]) == (chat.user, "maria")
    ids = [headers["webhook-id"] for headers, _ in receiver.posts]
    assert (ids[0] == ids[1], len(set(ids))) == (True, 3)
    for headers, body in receiver.posts:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = base64.b64encode(hmac.new(KEY, signed, hashlib.sha256).digest()).decode()
        assert headers["webhook-signature"] == f"v1,{digest}"
        assert not any(word in body for word in (b"leave", b"Enjoy", b"report"))


@pytest.mark.parametrize("secret", [None, "c2hvcnQ=", "not base64 at all, though it is long!"])
async def test_an_address_without_a_good_secret_stops_the_start(secret):
    settings = {"webhook_url": "http://127.0.0.1:1", "webhook_secret": secret}
    with pytest.raises(BulkheadsError, match="needs a WEBHOOK_SECRET"):
        async with open_office(settings=settings):
            pass


def test_no_expert_is_given_its_secret(tmp_path):
    shell = {"BULKHEADS_WEBHOOK_SECRET": "s"}
    given = [service_environment(name, tmp_path, shell) for name in ("orchestrator", "orders")]
    assert ["BULKHEADS_WEBHOOK_SECRET" in each for each in given] == [True, False]
