"""The files that a browser gets: the dashboard and the API's manual. None of them asks another site."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from serving.http.endpoint import Endpoint
from serving.http.openapi import document
from serving.http.replies import Reply, encode

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = ((b"content-security-policy", _POLICY), (b"referrer-policy", b"same-origin"))
_MEDIA_TYPES = {
    ".html": b"text/html",
    ".css": b"text/css",
    ".js": b"text/javascript",
    ".svg": b"image/svg+xml",
}


def load_pages(endpoints: Sequence[Endpoint]) -> dict[str, Reply]:
    """By path. They are held in memory, so no request ever names a file."""
    files = [*(Path(__file__).parent / "static").iterdir(), *_swagger_files()]
    pages = {
        f"/static/{file.name}": Reply(200, file.read_bytes(), media_type + b"; charset=utf-8", _HEADERS)
        for file in files
        if (media_type := _MEDIA_TYPES.get(file.suffix))
    }
    pages["/"], pages["/docs"] = pages.pop("/static/index.html"), pages.pop("/static/docs.html")
    pages["/openapi.json"] = Reply(200, encode(document(endpoints)))
    return pages


def _swagger_files() -> list[Path]:
    """Found without importing their package, which would import FastAPI."""
    package = find_spec("fastapi_offline")
    assert package and package.origin
    return list((Path(package.origin).parent / "static").glob("swagger-ui*"))
