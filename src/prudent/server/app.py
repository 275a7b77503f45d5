"""The server's routes. A request can name only built-in parts, and never a model to load."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import prometheus_client
from fastapi import FastAPI, Query, Request
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import HTMLResponse, Response

from prudent._version import __version__
from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import id_of, reply_to_sample_again
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.policy import Scoring
from prudent.core.settings.sampling import MAX_SAMPLES
from prudent.policy.policy import Policy, quantifiers_of
from prudent.quantifiers.registry import COMBINED, QUANTIFIERS
from prudent.report.markdown import html_of
from prudent.report.pages import rendered
from prudent.rules.registry import RULES
from prudent.rules.utilities import UTILITIES, options_of
from prudent.server import schemas
from prudent.server.forwarding import RELAYED_ROUTES, Forwarder
from prudent.server.guards import Guards, Json
from prudent.server.pages import add_page
from prudent.server.protocols import chat as protocol
from prudent.server.protocols.asking import read_request
from prudent.server.protocols.responses import Exchange, Recent
from prudent.server.queueing import PendingRequest, Queue
from prudent.server.service import RequestCounter, Service
from prudent.server.traffic import labelling_app, traffic_of

# These quantifiers would load a model of their own.
_OTHER_MODELS = {"similarity", "embeddings"}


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

    async def done(
        request: Request, task: Callable[[], Any], extras: schemas.Extras | None = None
    ) -> Json:
        work = queue.start(task, service.seconds_for(extras))
        await work.finishes_for(request, math.inf)
        return Json(work.result())

    async def begun(
        chat: schemas.Conversation, request: Request, reply_id: str, *, is_streamed: bool
    ) -> tuple[PendingRequest, protocol.Reply | None]:
        """Start on an answer, and return the work with its reply if that is ready."""
        running = service.running
        asked = read_request(chat, running.pipeline.policy, running.model, serving)
        service.require_certifiable(asked.voids)
        task = partial(service.chat, asked, running, reply_id, with_samples=chat.prudent.samples)
        work = queue.start(task, service.seconds_for(chat.prudent))
        # Even a stream waits a moment, so that a quick failure gets its own status.
        is_over = await work.finishes_for(request, protocol.KEEP_ALIVE if is_streamed else math.inf)
        return work, work.result() if is_over else None

    async def chat(body: schemas.Chat, request: Request) -> Response:
        """OpenAI's route. The text is the policy's answer, and the field `prudent` says why."""
        work, reply = await begun(body, request, protocol.new_id(), is_streamed=bool(body.stream))
        if reply and not body.stream:
            return Json(protocol.completion(reply), headers=protocol.verdict_headers(reply.prudent))
        options = body.stream_options and body.stream_options.model_dump()
        of_reply = partial(protocol.whole_stream, stream_options=options)
        return protocol.streamed(protocol.events(work, of_reply, protocol.error_event))

    async def respond(body: schemas.Responding, request: Request) -> Response:
        """OpenAI's Responses API, with the same answers as the chat route."""
        exchange = Exchange(body, service.running.model, recent, serving)
        work, reply = await begun(
            exchange.conversation(), request, exchange.id, is_streamed=bool(body.stream)
        )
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
        """Give a verdict on a reply that you already have."""
        running, given = service.running, _reply_to_check(body)
        asked = read_request(body, running.pipeline.policy, running.model, serving)
        task = partial(
            service.check,
            asked,
            given,
            running,
            id_of(body.completion),
            with_samples=body.prudent.samples,
        )
        return await done(request, task, body.prudent)

    @app.post("/v1/labels")
    async def add_label(body: schemas.Labelling, request: Request) -> Response:
        """Record in the server's log whether an earlier reply was right."""
        return await done(request, partial(service.add_label, body))

    @app.get("/v1/labels/next")
    async def next_to_label(
        request: Request, count: Annotated[int, Query(ge=1, le=2000)] = 20
    ) -> Response:
        """The ids of the logged replies to label next, so that the labels are a random sample."""
        return await done(request, partial(service.next_to_label, count))

    @app.get("/v1/traffic")
    async def traffic(request: Request) -> Response:
        """The figures of the log and its latest doubtful replies, which /traffic shows."""
        return await done(request, partial(traffic_of, service))

    @app.get("/v1/models")
    async def models() -> Response:
        """The one model that the policy runs on."""
        model = {"id": service.running.model, "object": "model", "created": 0}
        return Json({"object": "list", "data": [model | {"owned_by": "prudent"}]})

    @app.post("/v1/decide")
    async def decide(body: schemas.Deciding, request: Request) -> Response:
        """Choose among your own samples."""
        return await done(request, partial(_decide, service, body))

    @app.post("/v1/quantify")
    async def quantify(body: schemas.Quantifying, request: Request) -> Response:
        """Score how far your own samples agree."""
        return await done(request, partial(_quantify, service, body))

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
        """Say that the server is alive. This needs no key, and asks nothing of the model."""
        return Json({"status": "ok", "drift": bool(service.running.drift.warning)})

    @app.get("/metrics")
    async def prometheus() -> Response:
        """Give the server's metrics in Prometheus's format."""
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.post("/markdown", include_in_schema=False)
    async def markdown(texts: list[str], request: Request) -> Response:
        return await done(request, lambda: [*map(html_of, texts)])

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(rendered("routes.html", api=app.openapi()))

    add_page(
        app,
        "page.html",
        "page.js",
        "evidence.js",
        "form.js",
        "wording.js",
        "traffic.html",
        "traffic.js",
    )
    app.mount("/label", labelling_app(service))
    app.add_middleware(Guards, serving=serving)
    if serving.allow_origin:
        allowed = {"allow_methods": ["GET", "POST", "DELETE"], "allow_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origins=serving.allow_origin, **allowed)  # type: ignore[arg-type]
    app.add_middleware(RequestCounter, metrics=metrics)
    return app


def _decide(service: Service, body: schemas.Deciding) -> dict[str, Any]:
    pipeline = service.running.pipeline
    own, utilities = pipeline.policy, [n for n, spec in UTILITIES.built_in.items() if spec.served]
    checks.one_of("utility", body.utility, dict.fromkeys([*utilities, str(own.utility)]))
    checks.one_of("rule", body.rule, [n for n, r in RULES.built_in.items() if not r.loads_model])
    policy = Policy(
        rule=body.rule,
        utility=body.utility,
        tokenizer=own.tokenizer if "tokenizer" in options_of(body.utility) else None,
        meaning=own.meaning,
        nli_model=own.nli_model,
        reader=own.reader,
        scoring=Scoring(
            judge_model=own.scoring.judge_model,
            extract=body.extract,
            precision=pipeline.tools().precision,
        ),
        _judge=own._judge,
    )
    deciding = replace(pipeline, policy=policy, first_n=body.n)
    return dict(vars(deciding.decide([_belief(service, body, body.candidates)])[0]))


def _quantify(service: Service, body: schemas.Quantifying) -> dict[str, Any]:
    pipeline = service.running.pipeline
    policy, wanted = pipeline.policy, pipeline.first_n
    allowed = [n for n, own in QUANTIFIERS.built_in.items() if not _OTHER_MODELS & {*own.needs}]
    for name in body.quantifiers:
        checks.one_of(
            "quantifier", name, dict.fromkeys([*allowed, *quantifiers_of(policy), COMBINED])
        )
    belief = replace(_belief(service, body, None), response=body.response)
    belief = belief.first(min(wanted or MAX_SAMPLES, len(belief.samples)))
    scoring = pipeline.changed(**body.model_dump(include={"meaning", "extract"}, exclude_none=True))
    row = scoring.quantify([belief], body.quantifiers)[0].to_dict()
    if COMBINED in body.quantifiers and len(belief.samples) != wanted:
        row["notes"].append(f"combined was calibrated on {wanted} samples, and there are fewer")
    return row


def _reply_to_check(body: schemas.Checking) -> Sample:
    reply = reply_to_sample_again(body.completion)
    size = len(reply.text) + sum(len(call.arguments) for call in reply.tool_calls)
    if size > schemas.MOST_CHARACTERS:
        raise InputError(f"the completion is over {schemas.MOST_CHARACTERS:,} characters")
    return reply


def _belief(
    service: Service, body: schemas.Deciding | schemas.Quantifying, candidates: list[str] | None
) -> Belief:
    if max(len(body.samples), len(candidates or ())) > (limit := service.serving.sample_limit):
        raise InputError(f"there are more samples than the limit of {limit:,}")
    samples = [
        Sample(**s.model_dump()) if isinstance(s, schemas.Drawn) else s for s in body.samples
    ]
    return Belief(body.prompt, samples, context=body.context, candidates=candidates)
