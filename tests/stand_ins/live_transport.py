"""An app in this process, reached as over a socket.

httpx's own transport for that holds a reply back until it is whole, and never disconnects.
"""

import asyncio

import httpx


class LiveTransport(httpx.AsyncBaseTransport):
    def __init__(self, app):
        self._app, self._serving = app, set()

    async def handle_async_request(self, request):
        url, received, sent = request.url, asyncio.Queue(), asyncio.Queue()
        scope = {"type": "http", "method": request.method, "path": url.path}
        headers = [(name.lower(), value) for name, value in request.headers.raw]
        scope |= {"query_string": url.query, "headers": headers}
        received.put_nowait({"type": "http.request", "body": await request.aread()})
        self._serving.add(task := asyncio.create_task(self._app(scope, received.get, sent.put)))
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(lambda _: sent.put_nowait(None))
        body = _Body(sent, received, task)
        try:
            start = await sent.get() or task.result()
        except asyncio.CancelledError:
            await body.aclose()
            raise
        return httpx.Response(start["status"], headers=start["headers"], stream=body)


class _Body(httpx.AsyncByteStream):
    def __init__(self, sent, received, task):
        self._sent, self._received, self._task = sent, received, task

    async def __aiter__(self):
        while part := await self._sent.get():
            yield part["body"]
        self._task.result()

    async def aclose(self):
        self._received.put_nowait({"type": "http.disconnect"})
