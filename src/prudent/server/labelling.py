"""The page on which a person labels answers. It listens on loopback only."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import uvicorn
from fastapi import FastAPI, Query
from pydantic import BaseModel, StrictBool

from prudent.core.settings.server import ServerSettings
from prudent.server.guards import Guards, Json
from prudent.server.listening import quiet_server
from prudent.server.pages import add_page
from prudent.study.marks import Marking


@dataclass(frozen=True, kw_only=True)
class Loopback(ServerSettings):
    @property
    def key(self) -> str:
        return ""


class _Mark(BaseModel):
    key: str
    correct: StrictBool


def server_for(marking: Marking, risk: float, next_step: Callable[[float], str]) -> uvicorn.Server:
    app = FastAPI(openapi_url=None)

    @app.get("/item")
    def item(place: int | None = None) -> Json:
        return Json(marking.state(place) | {"risk": risk})

    @app.post("/mark")
    def mark(given: _Mark) -> Json:
        return Json(marking.mark(given.key, given.correct))

    @app.get("/outlook")
    def outlook(risk: Annotated[float, Query(gt=0, lt=1)]) -> Json:
        return Json(marking.outlook(risk)._asdict() | {"command": next_step(risk)})

    add_page(app, "label.html", "label.js")
    app.add_middleware(Guards, serving=Loopback())
    return quiet_server(app)


def listen(server: uvicorn.Server, listener: socket.socket, started: Callable[[str], None]) -> None:
    listener.listen()
    started("http://{}:{}".format(*listener.getsockname()))
    server.run([listener])
