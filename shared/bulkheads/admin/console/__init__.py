"""The web page. Its files are open to all, as its data comes from the API with a user's token."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import RedirectResponse, Response

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",  # no other site can lay its own page over an approval
    "require-trusted-types-for 'script'",  # the browser refuses `innerHTML`
    "trusted-types 'none'",
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def console_routes() -> APIRouter:
    router = APIRouter()
    paths = [path for path in (Path(__file__).parent / "static").iterdir() if path.suffix in _TYPES]
    files = {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in paths}

    @router.get("/console")
    async def folder() -> Response:
        return RedirectResponse("console/")  # relative, so that it holds behind a proxy's prefix

    @router.get("/console/{name:path}")
    async def file(name: str) -> Response:
        found = files.get(name or "index.html")
        if found is None:
            raise HTTPException(404, "The console has no such file.")
        return Response(found[0], media_type=found[1], headers=_HEADERS)

    return router
