from typing import Annotated

from typer import Option

from pusu.cli import common
from pusu.errors import PusuError


def serve(
    model_file: common.ModelFile,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name to answer to, besides localhost.")
    ] = None,
    max_bytes: Annotated[int, Option(metavar="N", min=1, help="The largest request.")] = 2**20,
) -> None:
    """Answer predictions over HTTP, with a page for trying rows."""
    import gc
    import ipaddress
    import socket
    from contextlib import suppress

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
