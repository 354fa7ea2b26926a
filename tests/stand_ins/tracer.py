"""A stand-in for LangSmith and for an OTLP collector, which keeps all that it is sent."""

import gzip
import io
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import zstandard

OTLP = "/v1/traces"
_INFO = {"instance_flags": {"zstd_compression_enabled": True}}


class Tracer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.env = {
            "LANGSMITH_API_KEY": "made-up",
            "LANGSMITH_ENDPOINT": self.url,
            "LANGSMITH_AUTH_ENDPOINT": self.url,  # a server that finds a key reports its use there
        }

    def received(self, path=""):
        """The requests to paths that begin so. Multipart and protobuf both leave text readable."""
        return "\n".join(text for to, text in self.requests if to.startswith(path))

    def runs(self):
        """LangSmith's runs as they were first posted, without their inputs and outputs."""
        parts = r'name="post\.[0-9a-f-]+"\r\n(?:.+\r\n)*\r\n(.+)\r\n'
        return [json.loads(each) for each in re.findall(parts, self.received("/runs"))]

    def markers(self, expert, path=""):
        """The ways in which the marker of an expert of `talker.py` has arrived."""
        return set(re.findall(rf"{expert}-([a-z]+)-7731", self.received(path)))


class _Handler(BaseHTTPRequestHandler):
    def _keep(self):
        body = self._body()
        match self.headers.get("Content-Encoding"):
            case "zstd":
                decoder = zstandard.ZstdDecompressor()
                body = decoder.stream_reader(io.BytesIO(body), read_across_frames=True).read()
            case "gzip":
                body = gzip.decompress(body)
            case other:
                assert other is None
        text = f"{self.path}\n{self.headers}{body.decode(errors='replace')}"
        self.server.requests.append((self.path, text))
        reply = json.dumps(_INFO).encode() if self.path.endswith("/info") else b""
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = do_PUT = _keep

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
