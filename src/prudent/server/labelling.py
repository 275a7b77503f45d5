"""The server of `label --serve`. It listens on loopback only."""

import socket
from collections.abc import Callable
from dataclasses import dataclass

import uvicorn

from prudent.core.settings.server import ServerSettings
from prudent.server.guards import Guards
from prudent.server.listening import quiet_server
from prudent.server.marking import marking_app
from prudent.study.marks import Marking


@dataclass(frozen=True, kw_only=True)
class Loopback(ServerSettings):
    @property
    def key(self) -> str:
        return ""


def server_for(marking: Marking, next_step: Callable[[float], str]) -> uvicorn.Server:
    app = marking_app(lambda: marking, next_step)
    app.add_middleware(Guards, serving=Loopback())
    return quiet_server(app)


def listen(server: uvicorn.Server, listener: socket.socket, started: Callable[[str], None]) -> None:
    listener.listen()
    started("http://{}:{}".format(*listener.getsockname()))
    server.run([listener])
