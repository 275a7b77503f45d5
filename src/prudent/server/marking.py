"""The routes of the labelling page, which `label --serve` and `serve --log` both offer."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import FastAPI, Query
from pydantic import BaseModel, Field, StrictBool

from prudent.report.markdown import html_of
from prudent.server.guards import FaultError, Json
from prudent.server.pages import add_page
from prudent.study.marks import MarkedElsewhereError, Marking


class _Mark(BaseModel):
    key: str
    correct: StrictBool
    was: StrictBool | None = None  # the mark that the page showed


class _Choice(BaseModel):
    risk: float = Field(gt=0, lt=1)


def marking_app(marking: Callable[[], Marking], next_step: Callable[[float], str]) -> FastAPI:
    """Return the page's app. `marking` is called for each request, and may refuse it."""
    app = FastAPI(openapi_url=None)

    def shown(state: dict[str, Any]) -> Json:
        if (item := state["item"]) and state["kind"] in ("answer", "run"):
            item["html"] = html_of(item["judged"][1])
        return Json(state | {"risk": marking().risk})

    @app.get("/item")
    def item(place: int | None = None) -> Json:
        return shown(marking().state(place))

    @app.post("/mark")
    def mark(given: _Mark) -> Json:
        try:
            return shown(marking().mark(given.key, given.correct, given.was))
        except MarkedElsewhereError as error:
            raise FaultError(409, "marked_elsewhere", str(error)) from None

    @app.post("/risk")
    def choose_risk(given: _Choice) -> Json:
        marking().keep_risk(given.risk)
        return Json(given.model_dump())

    @app.get("/outlook")
    def outlook(risk: Annotated[float, Query(gt=0, lt=1)]) -> Json:
        return Json(marking().outlook(risk)._asdict() | {"command": next_step(risk)})

    add_page(app, "label.html", "label.js")
    return app
