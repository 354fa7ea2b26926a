"""An OIDC provider's keys on loopback, and tokens as it would issue them."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

ISSUER = "https://sign-in.example"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Keys)
        self.key = rsa.generate_private_key(65537, 2048)
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.body = json.dumps({"keys": [public | {"kid": "one", "alg": "RS256", "use": "sig"}]})
        self.url = f"http://127.0.0.1:{self.server_port}/jwks"
        self.env = {"BULKHEADS_OIDC_JWKS_URL": self.url, "BULKHEADS_OIDC_ISSUER": ISSUER}

    def token(self, user="ann", *, key=None, algorithm="RS256", **more):
        claims = {"iss": ISSUER, "aud": "orchestrator", "sub": user, "exp": time.time() + 900}
        claims = {name: value for name, value in (claims | more).items() if value is not None}
        return jwt.encode(claims, key or self.key, algorithm, {"kid": "one"})


class Keys(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
