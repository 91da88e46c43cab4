from collections.abc import Sequence
lazy import gc
lazy import ipaddress
lazy import socket
lazy from contextlib import suppress

from click import IntRange, command, option

from pusu.cli import common
from pusu.errors import PusuError


@command()
@common.MODEL_FILE
@option(
    "--port",
    type=IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="N",
    help="0 picks a free one.",
)
@option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="The address to listen on.")
@option("--allow-host", multiple=True, metavar="NAME", help="A host name to answer to, besides localhost.")
@option(
    "--max-bytes",
    type=IntRange(1),
    default=2**20,
    show_default=True,
    metavar="N",
    help="The largest request.",
)
def serve(model_file: str, port: int, host: str, allow_host: Sequence[str], max_bytes: int) -> None:
    """Answer predictions over HTTP, with a page for trying rows."""
    try:
        import uvicorn

        from pusu.web.app import application
    except ModuleNotFoundError as error:
        raise PusuError(f"Serving needs {error.name}. Install it with: pip install 'pusu[serve]'") from error

    app = application(model_file, [host, *(allow_host or ())], max_bytes)
    six = ":" in host
    try:
        family = socket.AF_INET6 if six else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise PusuError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on its own sockets
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        common.say(
            "There is no password: whoever can reach this address can read the model's words and values."
        )
    common.say(
        f"Serving {model_file} at http://{f'[{address}]' if six else address}:{port}/ (Ctrl+C stops it)."
    )
    gc.freeze()  # so that no collection during a request walks all that Numba has loaded
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", proxy_headers=False)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
