"""A package index on which a stranger has taken our names."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = ("bulkheads", "bulkheads-core", "bulkheads-tools", "house")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.strip("/").rpartition("/")[2]
        if name.endswith(".whl"):
            self.server.downloads.append(name)
        if name not in NAMES:
            self.send_error(404)
            return
        self.server.lookups.append(name)
        files = [f"{name.replace('-', '_')}-{n}-py3-none-any.whl" for n in ("0", "0.1.0", "99")]
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write("".join(f'<a href="/{file}">{file}</a>' for file in files).encode())

    def log_message(self, *_):
        pass


@contextmanager
def decoy_index():
    """Its `url`, the `lookups` of our names, and the `downloads` of what it offers under them."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False) as server:
        server.request_queue_size = 128  # uv asks for many packages at once
        server.server_bind()
        server.server_activate()
        server.url = f"http://127.0.0.1:{server.server_port}/simple"
        server.lookups, server.downloads = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
