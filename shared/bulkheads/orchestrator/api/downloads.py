"""A file as a response."""

from typing import Any
from urllib.parse import quote

from fastapi import HTTPException, Response

from bulkheads.contract.returned import files_in


def download(name: str, content: bytes) -> Response:
    """It is only ever saved, so that a file cannot run as a page of ours."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


def download_returned(data: Any, number: int) -> Response:
    files = files_in(data)
    if not 0 <= number < len(files):
        raise HTTPException(404, "That result has no such file.")
    return download(*files[number])
