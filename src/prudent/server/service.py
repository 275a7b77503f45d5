"""The state that requests share, the answers that Prudent writes, and the server's metrics."""

import math
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import prometheus_client as prometheus
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prudent.beliefs.belief import Sample
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.notes import logger
from prudent.core.scope import current_scope
from prudent.core.settings.policy import BRIEFLY
from prudent.core.settings.server import ServerSettings
from prudent.formats.logs import Log, UnknownReplyError, append_label
from prudent.formats.opening import File
from prudent.guarantees.calibration import Drift
from prudent.metric.loading import load_metric
from prudent.metric.model import Metric
from prudent.models.loading import identify, model_for
from prudent.models.remote.transport import callers_fields
from prudent.policy.answer import Answer, is_void, uncertified, why_uncertified
from prudent.policy.check import check
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy, certifies_replies
from prudent.policy.recording import logged, require_log, traced
from prudent.server import schemas
from prudent.server.choosing import (
    Read,
    answer_to,
    described,
    fallback_message,
    fallback_sample,
    message_of,
    pipeline_for_request,
    with_concessions,
    withheld_if_unusable,
)
from prudent.server.details import add_details
from prudent.server.guards import FaultError
from prudent.server.protocols.asking import ANOTHER_MODEL, ChatRequest
from prudent.server.protocols.chat import Reply

MOST_KEPT = 32  # sets of samples that a request can reuse


class KeptSamples:
    """The samples of the latest requests, kept so that a caller can try another threshold."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}
        self._lock = threading.Lock()

    def keep(self, request: object, drawn: object) -> str:
        """Return the name under which `find` gives `drawn` back, for an equal request."""
        with self._lock:
            self._kept[name := secrets.token_hex(16)] = request, drawn
            if len(self._kept) > MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return name

    def find(self, name: str, request: object) -> Any:
        earlier, drawn = self._kept.get(name, (None, None))
        if earlier != request:
            why = "are no longer kept" if earlier is None else "were drawn for another request"
            raise FaultError(400, "unknown_samples", f"those samples {why}", "prudent.reuse")
        return drawn


class Metrics:
    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "By route and status.", "route", "status")
        self.answers = self._counter("answers", "By outcome.", "outcome", "certified")
        self.samples = self._counter("samples", "Drawn for answers.")
        self.tokens = self._counter("tokens", "Read and written.", "kind")
        self.seconds = prometheus.Histogram(
            "prudent_request_seconds",
            "Until the reply ended.",
            ["route"],
            registry=self.registry,
            buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100),
        )

    def gauge(self, name: str, about: str) -> prometheus.Gauge:
        return prometheus.Gauge(f"prudent_{name}", about, registry=self.registry)

    def count_tokens(self, usage: Counter[str]) -> None:
        for kind in ("prompt", "completion"):
            self.tokens.labels(kind).inc(usage[f"{kind}_tokens"])

    def _counter(self, name: str, about: str, *labels: str) -> prometheus.Counter:
        return prometheus.Counter(f"prudent_{name}", about, labels, registry=self.registry)


class RequestCounter:
    """Middleware that counts and times requests. All unknown paths share one label."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            route = getattr(scope.get("route"), "path", "other")
            if message["type"] == "http.response.start":
                self._metrics.requests.labels(route, message["status"]).inc()
            elif message["type"] == "http.response.body" and not message.get("more_body"):
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, counted)


class Running(NamedTuple):
    """The policy in use. A reload replaces it whole, so that a request sees only one."""

    pipeline: Pipeline
    model: str
    drift: Drift
    why_void: str | None  # why the policy's certificate does not cover the served model


class Service:
    """Everything that the routes need. `source` reads the policy afresh for each reload.

    `offer` words a command for a page to show, from its name, its file and its own settings.
    """

    def __init__(
        self,
        source: Callable[[], Pipeline],
        serving: ServerSettings,
        fallback: ModelSpec | None,
        *,
        passes_through: bool,
        offer: Callable[[str, object, Mapping[str, object]], str],
    ) -> None:
        require_log(serving.log)
        self.passes_through, self.offer = passes_through, offer
        self.serving, self.metrics = serving, Metrics()
        self._source, self.fallback = source, fallback
        self.running, self.drawn = self._ready(), KeptSamples()
        self._metric: Metric | None = None
        self._loading = threading.Lock()
        if fallback:
            model_for(fallback)
        if serving.metric:
            self._loaded_metric()

    def reload(self) -> dict[str, Any]:
        """Read the policy again. One that does not load or run leaves the old one in place."""
        with self._loading:
            self.running, self.drawn = self._ready(), KeptSamples()
        logger.warning("the policy was reloaded")
        return self.described()

    def described(self) -> dict[str, Any]:
        pipeline, model, drift, why_void = self.running
        policy, own = pipeline.policy, pipeline.policy.calibration
        return {
            "model": model,
            "n": policy.sampling.n,
            "threshold": policy.threshold,
            "promise": str(policy.calibration) if policy.calibration and not why_void else None,
            **({"uncertified": why_void} if why_void else {}),
            **({"by": own.by, "thresholds": own.thresholds} if own and own.by else {}),
            **({"drift": drift.warning} if drift.warning else {}),
            "shadow": self.serving.shadow,
            "passes_through": self.passes_through,
        }

    def chat(
        self, asked: ChatRequest, running: Running, reply_id: str, *, with_samples: bool
    ) -> Reply:
        given = asked
        with traced(reply_id) as record, self.working_for(asked.other_fields):
            (answer, pipeline, greedy), asked = with_concessions(
                partial(answer_to, running.pipeline), self._with_kept_samples(asked)
            )
            asked = asked._replace(policy=pipeline.policy)  # a tool call has no claims
            answer = self._vouched_for(answer, asked, running)
            if not asked.reuse:
                answer = self.logged(answer, greedy, asked.policy, reply_id)
            record(answer, asked.policy)
            second = pipeline.second() if answer.stage == 2 else None
            tools = (second or pipeline).tools()
            model = identify(second.model).name if second and second.model else running.model
            is_cut_off = bool(greedy and greedy.is_cut_off)
            reply = self._reply(
                answer, partial(tools.read, answer.belief), asked, model, is_cut_off
            )
        self.finish(reply.prudent, answer, (second or pipeline) if with_samples else None)
        if with_samples:
            reply.prudent["samples_id"] = given.reuse or self.drawn.keep(
                given.drawing, answer.belief
            )
        self.count_outcome(reply.prudent)
        return reply

    def count_outcome(self, row: dict[str, Any]) -> None:
        outcome = "fallback" if row["fallback"] else "abstained" if row["abstained"] else "answered"
        self.metrics.answers.labels(outcome, str(row["certified"]).lower()).inc()

    def check(
        self,
        asked: ChatRequest,
        given: Sample,
        running: Running,
        reply_id: str | None,
        *,
        with_samples: bool,
    ) -> dict[str, Any]:
        with traced(reply_id) as record:
            answer, asked = self._checked(asked, given, running)
            record(answer := self.logged(answer, given, asked.policy, reply_id), asked.policy)
        row = described(answer, asked.policy)
        pipeline = pipeline_for_request(running.pipeline, asked)
        self.finish(row, answer, pipeline if with_samples else None)
        return row

    def _checked(
        self, asked: ChatRequest, given: Sample, running: Running
    ) -> tuple[Answer, ChatRequest]:
        def attempt(asked: ChatRequest) -> Answer:
            pipeline = pipeline_for_request(running.pipeline, asked)
            return check(pipeline, asked.belief, given, limit=asked.most_tokens)

        if certifies_replies(served := running.pipeline.policy):
            # The request's temperature and seed made the reply. Samples are drawn as calibrated.
            own = {name: getattr(asked.policy.sampling, name) for name in ("n", "response_format")}
            sampling = served.sampling.replace(**own)
            policy = asked.policy.replace(sampling=sampling, scoring=served.scoring)
            asked = asked._replace(policy=policy, voids=None)
        asked = self._with_kept_samples(asked)
        with self.working_for(asked.other_fields):
            # Samples that could call no tool would say nothing about a call.
            answer, asked = (
                (attempt(asked), asked) if given.tool_calls else with_concessions(attempt, asked)
            )
        is_other = asked.voids and asked.voids.startswith(ANOTHER_MODEL)
        other = [f"{ANOTHER_MODEL}, and the samples are {running.model}'s"] if is_other else []
        answer = replace(answer, notes=(*answer.notes, *asked.notes, *other))
        if asked.voids and answer.certified:
            answer = uncertified(answer, asked.voids)
        return answer, asked

    def seconds_for(self, extras: schemas.Extras | None) -> float:
        """Return the deadline of a request, which may shorten the server's but not lengthen it."""
        return min(self.serving.deadline, (extras and extras.deadline) or math.inf)

    def require_certifiable(self, why_not: str | None) -> None:
        if why_not and self.serving.strict:
            raise FaultError(400, "voids_certificate", f"{why_not}, which this server refuses")

    def score(self, body: schemas.Translations) -> dict[str, Any]:
        rows = [segment.model_dump() | {"id": n} for n, segment in enumerate(body.segments, 1)]
        found = self._loaded_metric().score(
            rows, lp=body.lp, coverage=body.coverage, below=body.below
        )
        return {"segments": [row.to_dict() for row in found]}

    def _loaded_metric(self) -> Metric:
        with self._loading:
            self._metric = self._metric or load_metric(
                self.serving.metric, device=self.running.pipeline.device
            )
            return self._metric

    def _ready(self) -> Running:
        pipeline = self._source()
        policy = pipeline.policy
        if not policy.sampling.is_random:
            raise InputError("a server needs random samples; leave out `greedy` and `beam`")
        if policy.sampling.template == BRIEFLY and policy.calibration:
            logger.warning(
                "the policy was calibrated with a template that asks for one short sentence, so "
                "that is added to every request; calibrate on what `prudent sample` draws instead"
            )
        pipeline.load()
        is_certified = policy.calibration is not None and policy.calibration.risk is not None
        if why := pipeline.why_uncertified() if is_certified else None:
            if self.serving.strict:
                raise InputError(f"{why}, so no answer would be certified, which `strict` refuses")
            logger.warning(f"no answer will be certified: {why}")
        name = identify(pipeline.model).name  # type: ignore[arg-type]
        return Running(pipeline, name, Drift(policy.calibration), why)

    @contextmanager
    def working_for(self, body: Mapping[str, Any]) -> Iterator[None]:
        """Count the tokens spent within, and tell each endpoint who asks and what not to store."""
        fields = {name: body[name] for name in ("user", "safety_identifier") if body.get(name)}
        fields |= {"store": False} if body.get("store") is False else {}
        scope, token = current_scope(), callers_fields.set(fields)
        try:
            yield
        finally:
            callers_fields.reset(token)
            scope.usage.update(scope.local_usage)
            self.metrics.count_tokens(scope.usage)

    def _vouched_for(self, answer: Answer, asked: ChatRequest, running: Running) -> Answer:
        """Return the answer with the request's notes, and uncertified if it must be."""
        self.require_certifiable(why_uncertified(answer))
        answer = replace(answer, notes=(*asked.notes, *answer.notes))
        if asked.voids and answer.certified:
            answer = uncertified(answer, asked.voids)
        elif asked.voids and asked.voids.startswith(ANOTHER_MODEL):
            answer = replace(answer, notes=(*answer.notes, asked.voids))
        return self.watched(answer, running, is_new=not (asked.voids or asked.reuse))

    def watched(self, answer: Answer, running: Running, *, is_new: bool) -> Answer:
        """Count the answer towards the drift alarm, and return it with any warning."""
        is_watched = is_new and not is_void(answer)
        if is_watched and running.drift.observe(answer.confidence, answer.abstained):
            logger.warning(running.drift.warning)
        if drifting := running.drift.warning:
            answer = replace(answer, notes=(drifting, *answer.notes))
        return answer

    def _reply(
        self, answer: Answer, read: Read, asked: ChatRequest, model: str, is_cut_off: bool
    ) -> Reply:
        is_shadow, usage = self.serving.shadow, current_scope().usage
        answer = withheld_if_unusable(answer, read, asked)
        row = described(answer, asked.policy)
        row |= {"fallback": None, "shadow": is_shadow}
        is_withheld = answer.abstained and not (is_shadow or answer.refused)
        if is_withheld and (found := self.fallback_reply(asked, row, usage)):
            return found
        message, finish = message_of(answer, read, asked, is_shadow=is_shadow)
        if is_cut_off and not answer.abstained:
            finish = "length"
        if is_shadow and answer.abstained:  # the text is one that the policy withholds
            row["certified"] = False
        if "tool_calls" in row:
            row["tool_calls"] = message.get("tool_calls", row["tool_calls"])
        return Reply(model, message, finish, usage, row)

    def fallback_reply(
        self, asked: ChatRequest, row: dict[str, Any], usage: Counter[str]
    ) -> Reply | None:
        """Return the fallback model's reply if it has a usable one, and say so in `row`."""
        if (spec := self.fallback) is None:
            return None
        attempt = partial(fallback_sample, spec)
        sample, met = with_concessions(attempt, asked._replace(is_greedy=True, notes=()))
        message, finish, why_not = fallback_message(sample, met)
        row["notes"] += [f"of the fallback: {n}" for n in (*met.notes, why_not) if n]
        if why_not:
            return None
        row |= {"fallback": spec.name, "certified": False}
        return Reply(spec.name, message, finish, usage, row)

    def _with_kept_samples(self, asked: ChatRequest) -> ChatRequest:
        if asked.reuse is None:
            return asked
        drawn = self.drawn.find(asked.reuse, asked.drawing)
        return asked._replace(
            belief=replace(asked.belief, samples=drawn.samples, origin=drawn.origin)
        )

    def finish(self, row: dict[str, Any], answer: Answer, detailing: Pipeline | None) -> None:
        """Count an answer. Given the pipeline that read it, also add its details to the row."""
        if detailing:
            add_details(row, answer, detailing)
        if current_scope().usage["uncounted_requests"]:
            row["notes"].append("the upstream did not count all tokens, so usage is low")
        self.metrics.samples.inc(answer.samples_used)

    def logged(
        self, answer: Answer, reply: Sample | None, policy: Policy, reply_id: str | None
    ) -> Answer:
        serving = self.serving
        return logged(answer, reply, policy, reply_id, serving.log, prints=serving.log_prompts)

    def add_label(self, label: schemas.Labelling) -> dict[str, Any]:
        try:
            append_label(self.log_path(), label.id, label.correct, offered=label.offered)
        except UnknownReplyError as error:
            raise FaultError(404, "unknown_reply", str(error), "id") from None
        return label.model_dump()

    def next_to_label(self, count: int) -> dict[str, Any]:
        """Return only ids, which say nothing of what other callers asked."""
        from prudent.study.log_labels import next_replies

        log = Log(File("the log", self.log_path(), "utf-8"), is_own=True)
        return {"ids": [*map(log.name_of, next_replies(log, count))]}

    def log_path(self) -> Path:
        if self.serving.log is None:
            raise FaultError(404, "no_log", "this server keeps no log; start it with --log FILE")
        return self.serving.log
