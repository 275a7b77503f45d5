"""Binding the socket and running until told to stop. Requests under way are finished first."""

import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from prudent.core.errors import InputError, PrudentError
from prudent.core.notes import logger
from prudent.core.settings.server import ServerSettings
from prudent.server.app import build_app
from prudent.server.service import Service


def serve(
    service_for: Callable[[], Service], serving: ServerSettings, started: Callable[[str], None]
) -> None:
    with bound(serving) as listener:
        listen(service_for(), listener, started)


def bound(serving: ServerSettings) -> socket.socket:
    """Bind the socket. This comes before the models load, so that a port in use costs no wait."""
    family = socket.AF_INET6 if ":" in serving.host else socket.AF_INET
    # asyncio turns off Nagle's algorithm, and its 40 ms, only where the protocol is named.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((serving.host, serving.port))
    except OSError as error:
        listener.close()
        where = f"{serving.host}:{serving.port}"
        raise InputError(f"cannot listen on {where}: {error.strerror}; see `port`") from error
    return listener


def server_for(service: Service) -> uvicorn.Server:
    return quiet_server(build_app(service), int(service.serving.deadline) + 1)


def quiet_server(app: ASGIApp, seconds_to_drain: int | None = None) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,  # its own would close every handler in the process
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=seconds_to_drain,
    )
    return uvicorn.Server(config)


def listen(service: Service, listener: socket.socket, started: Callable[[str], None]) -> None:
    def reload() -> None:
        try:
            service.reload()
        except PrudentError as error:
            logger.warning(f"the old policy stays: {error}")

    def stop(*_: Any) -> None:
        server.should_exit = True

    server = server_for(service)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again once it has drained
        signal.signal(number, stop)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload).start())
    listener.listen(2048)
    host, port = listener.getsockname()[:2]
    started(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    server.run([listener])
