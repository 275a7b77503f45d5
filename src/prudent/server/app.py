"""The routes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import prometheus_client
from fastapi import FastAPI, Request
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import HTMLResponse, Response

from prudent._version import __version__
from prudent.report.pages import rendered
from prudent.server import own_samples, schemas
from prudent.server.forwarding import RELAYED_ROUTES, Forwarder
from prudent.server.guards import Guards, Json
from prudent.server.pages import add_page
from prudent.server.protocols import chat as protocol
from prudent.server.protocols.asking import asked_by
from prudent.server.protocols.recent import Recent
from prudent.server.protocols.responses import Exchange
from prudent.server.queueing import PendingRequest, Queue
from prudent.server.service import Counting, Service


def build_app(service: Service) -> FastAPI:
    serving, metrics = service.serving, service.metrics
    queue, recent = Queue(serving.active, serving.queue), Recent()
    forwarder = Forwarder(service) if service.passes_through else None
    admitted = metrics.gauge("requests_admitted", "Running or waiting.")
    admitted.set_function(lambda: queue.admitted + (forwarder.queue.admitted if forwarder else 0))
    drifting = metrics.gauge("abstention_drift", "1 while confidences differ from calibration's.")
    drifting.set_function(lambda: bool(service.running.drift.warning))
    # FastAPI's own pages load their scripts from a CDN.
    app = FastAPI(title="Prudent", version=__version__, docs_url=None, redoc_url=None)

    async def done(request: Request, task: Callable[[], Any], seconds: float | None = None) -> Json:
        work = queue.start(task, min(serving.deadline, seconds or math.inf))
        await work.finishes_for(request, math.inf)
        return Json(work.result())

    async def begun(
        chat: schemas.Conversation, request: Request, *, is_streamed: bool
    ) -> tuple[PendingRequest, protocol.Reply | None]:
        running = service.running
        asked = asked_by(chat, running.pipeline.policy, running.model, serving)
        service.require_certifiable(asked.voids)
        task = partial(service.chat, asked, running, with_samples=chat.prudent.samples)
        work = queue.start(task, min(serving.deadline, chat.prudent.deadline or math.inf))
        # Even a stream waits a moment, so that a quick failure gets its own status.
        is_over = await work.finishes_for(request, protocol.KEEP_ALIVE if is_streamed else math.inf)
        return work, work.result() if is_over else None

    async def chat(body: schemas.Chat, request: Request) -> Response:
        """OpenAI's route. The text is the policy's answer, and the field `prudent` says why."""
        work, reply = await begun(body, request, is_streamed=bool(body.stream))
        if reply and not body.stream:
            return Json(protocol.completion(reply), headers=protocol.verdict_headers(reply.prudent))
        usage = bool(body.stream_options and body.stream_options.include_usage)
        return protocol.streamed(protocol.events(work, include_usage=usage))

    async def respond(body: schemas.Responding, request: Request) -> Response:
        """OpenAI's Responses API, with the same answers as the chat route."""
        exchange = Exchange(body, service.running.model, recent, serving)
        work, reply = await begun(exchange.conversation(), request, is_streamed=bool(body.stream))
        if reply and not body.stream:
            return Json(exchange.response(reply), headers=protocol.verdict_headers(reply.prudent))
        return protocol.streamed(exchange.events(work))

    app.post("/v1/chat/completions")(forwarder.chat if forwarder else chat)
    app.post("/v1/responses")(forwarder.respond if forwarder else respond)

    if forwarder:
        for method, routes in RELAYED_ROUTES.items():
            for route in routes:
                app.add_api_route(
                    f"/v1{route}", forwarder.relay, methods=[method], include_in_schema=False
                )

    @app.post("/v1/check")
    async def check(body: schemas.Checking, request: Request) -> Response:
        """Score a reply that you already have, against fresh samples for its request."""
        running, given = service.running, own_samples.reply_to_check(body)
        asked = asked_by(body, running.pipeline.policy, running.model, serving)
        task = partial(service.check, asked, given, running, with_samples=body.prudent.samples)
        return await done(request, task, body.prudent.deadline)

    @app.get("/v1/models")
    async def models() -> Response:
        """The one model that the policy runs on."""
        model = {"id": service.running.model, "object": "model", "created": 0}
        return Json({"object": "list", "data": [model | {"owned_by": "prudent"}]})

    @app.post("/v1/decide")
    async def decide(body: schemas.Deciding, request: Request) -> Response:
        """Choose among your own samples."""
        return await done(request, partial(own_samples.decide, service, body))

    @app.post("/v1/quantify")
    async def quantify(body: schemas.Quantifying, request: Request) -> Response:
        """Score how far your own samples agree."""
        return await done(request, partial(own_samples.quantify, service, body))

    @app.post("/v1/metric/score")
    async def score(body: schemas.Translations, request: Request) -> Response:
        """Score translations, with error bars."""
        return await done(request, partial(service.score, body))

    @app.get("/v1/policy")
    async def policy() -> Response:
        """The policy's model, threshold and promise."""
        return Json(service.described())

    @app.post("/v1/policy/reload")
    async def reload(request: Request) -> Response:
        """Read the policy's file again. If that fails, the old policy stays."""
        return await done(request, service.reload)

    @app.get("/health")
    async def health() -> Response:
        """It needs no key, and asks nothing of the model."""
        return Json({"status": "ok", "drift": bool(service.running.drift.warning)})

    @app.get("/metrics")
    async def prometheus() -> Response:
        """For Prometheus."""
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(rendered("routes.html", api=app.openapi()))

    add_page(app, "page.html", "page.js", "evidence.js")
    app.add_middleware(Guards, serving=serving)
    if serving.allow_origin:
        allowed = {"allow_methods": ["GET", "POST", "DELETE"], "allow_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origins=serving.allow_origin, **allowed)  # type: ignore[arg-type]
    app.add_middleware(Counting, metrics=metrics)
    return app
