"""The page's files, which are the same for every model and open to everyone."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI
from fastapi.responses import Response

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    # The player's audio is a blob: the user's own file, which never comes back from the server.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; media-src blob:; frame-ancestors 'none'; "
    "form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old scripts with new
}

# By their paths in a URL.
PAGE_FILES = {
    "/" if file.name == "page.html" else f"/{file.name}": file
    for file in (files("isogloss.server") / "page").iterdir()
    if PurePath(file.name).suffix in _MEDIA_TYPES
}


def add_page(app: FastAPI) -> None:
    """Give the app a route for each of the page's files."""
    for path, file in PAGE_FILES.items():
        media_type = _MEDIA_TYPES[PurePath(file.name).suffix]
        app.get(path, include_in_schema=False)(_sender(file.read_bytes(), media_type))


def _sender(content: bytes, media_type: str) -> Callable[[], Awaitable[Response]]:
    async def send() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return send
