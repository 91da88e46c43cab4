"""What a server on this machine must refuse: other sites' pages, and bodies that are too large."""

import ipaddress
from collections.abc import Iterable
from functools import lru_cache

from fastapi import HTTPException, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


@lru_cache(64)
def _name_in(host: str) -> str | None:
    """The name in a Host header, or None for an address, which no one can point elsewhere."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name.rstrip(".")
    return None


class SameSite:
    """Any page in the user's browser can reach loopback: directly, or by pointing its own name there."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self.app, self.names = app, {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        fault = self._fault(dict(scope["headers"])) if scope["type"] == "http" else None
        await (JSONResponse({"detail": fault}, 403) if fault else self.app)(scope, receive, send)

    def _fault(self, headers: dict[bytes, bytes]) -> str | None:
        host = headers.get(b"host", b"localhost").decode("latin-1").lower()
        if (name := _name_in(host)) is not None and name not in self.names:
            return f"This server does not answer to the name {name[:100]!r}. Start it with --allow-host NAME."
        origin = headers.get(b"origin")
        if origin is not None and origin.decode("latin-1").lower().partition("://")[2] != host:
            return (
                "Pages from another origin may not use this server. Call it from a program, or its own page."
            )
        return None


async def bounded_body(request: Request, most: int) -> bytes:
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    if declared <= most:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                break
    if max(declared, len(body)) > most:
        raise HTTPException(
            413,
            f"The request is too large: the limit is {most:,} bytes. Send fewer rows, or raise --max-bytes.",
        )
    return bytes(body)
