"""An OIDC provider on loopback, and its users' tokens."""

import json
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_KEY = Ed25519PrivateKey.generate()


@pytest.fixture(scope="module")
def sign_in(tmp_path_factory):
    """The settings that name the provider."""
    folder = tmp_path_factory.mktemp("oidc")
    key = jwt.algorithms.OKPAlgorithm.to_jwk(_KEY.public_key(), as_dict=True)
    (folder / "jwks").write_text(json.dumps({"keys": [key | {"kid": "one"}]}))
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/jwks"
        yield {"BULKHEADS_OIDC_ISSUER": "provider", "BULKHEADS_OIDC_JWKS_URL": url}
        server.shutdown()


def token(user, **claims):
    claims |= {"iss": "provider", "aud": "orchestrator", "sub": user, "exp": time.time() + 3600}
    return jwt.encode(claims, _KEY, "EdDSA", {"kid": "one"})
