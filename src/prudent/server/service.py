"""What the server does for a request, on a worker's thread. Knows nothing of HTTP."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.notes import logger
from prudent.core.printing import json_line
from prudent.core.scope import current_scope
from prudent.core.settings.policy import BRIEFLY
from prudent.core.settings.server import ServerSettings
from prudent.guarantees.drift import Drift
from prudent.metric.loading import load_metric
from prudent.metric.model import Metric
from prudent.models.loading import identify, model_for
from prudent.parsing.reading import name_of
from prudent.policy.answer import UNCERTIFIED, Answer, is_void, uncertified
from prudent.policy.checking import check
from prudent.policy.pipeline import Pipeline
from prudent.quantifiers.toolkit import Toolkit
from prudent.server import schemas
from prudent.server.answering import answer_to, fallback_to, giving_way, running_for
from prudent.server.drawn import Drawn
from prudent.server.faults import FaultError
from prudent.server.monitor import Metrics
from prudent.server.protocols.asking import ANOTHER_MODEL, ChatRequest
from prudent.server.protocols.chat import Reply
from prudent.server.replying import (
    Read,
    described,
    fallback_message,
    message_of,
    withheld_if_unusable,
)


class Running(NamedTuple):
    """Replaced whole by a reload, so that a request sees one policy from start to end."""

    pipeline: Pipeline
    model: str
    drift: Drift
    why_void: str | None  # why the policy's certificate does not cover the served model


class Service:
    def __init__(
        self,
        source: Callable[[], Pipeline],
        serving: ServerSettings,
        fallback: ModelSpec | None,
        *,
        passes_through: bool,
    ) -> None:
        """`source` reads the policy afresh."""
        self.passes_through = passes_through
        self.serving, self.metrics = serving, Metrics()
        self._source, self.fallback = source, fallback
        self.running, self.drawn = self._ready(), Drawn()
        self._metric: Metric | None = None
        self._loading = threading.Lock()
        if fallback:
            model_for(fallback)
        if serving.metric:
            self._loaded_metric()

    def reload(self) -> dict[str, Any]:
        """A policy that does not load or run leaves the old one in place."""
        with self._loading:
            self.running, self.drawn = self._ready(), Drawn()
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

    def chat(self, asked: ChatRequest, running: Running, *, with_samples: bool) -> Reply:
        given = asked
        with self.counting():
            (answer, pipeline, greedy), asked = giving_way(
                partial(answer_to, running.pipeline), self._with_kept_samples(asked)
            )
            answer = self._vouched_for(answer, asked, running)
            second = pipeline.second() if answer.stage == 2 else None
            tools = (second or pipeline).tools()
            model = identify(second.model).name if second and second.model else running.model
            is_cut_off = bool(greedy and greedy.is_cut_off)
            reply = self._reply(
                answer, partial(tools.read, answer.belief), asked, model, is_cut_off
            )
        self.finish(reply.prudent, answer, tools if with_samples else None)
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
        self, asked: ChatRequest, given: Sample, running: Running, *, with_samples: bool
    ) -> dict[str, Any]:
        def attempt(asked: ChatRequest) -> Answer:
            pipeline = running_for(running.pipeline, asked)
            return check(pipeline, asked.belief, given, limit=asked.most_tokens)

        asked = self._with_kept_samples(asked)
        with self.counting():
            # Samples that could call no tool would say nothing about a call.
            answer, asked = (
                (attempt(asked), asked) if given.tool_calls else giving_way(attempt, asked)
            )
        is_other = asked.voids and asked.voids.startswith(ANOTHER_MODEL)
        other = [f"{ANOTHER_MODEL}, and the samples are {running.model}'s"] if is_other else []
        answer = replace(answer, notes=(*answer.notes, *asked.notes, *other))
        if asked.voids and answer.certified:
            answer = uncertified(answer, asked.voids)
        row = described(answer, asked.policy)
        tools = running_for(running.pipeline, asked).tools() if with_samples else None
        self.finish(row, answer, tools)
        return row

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
    def counting(self) -> Iterator[None]:
        scope = current_scope()
        try:
            yield
        finally:
            scope.usage.update(scope.local_usage)
            self.metrics.count_tokens(scope.usage)

    def _vouched_for(self, answer: Answer, asked: ChatRequest, running: Running) -> Answer:
        self.require_certifiable(next((n for n in answer.notes if n.startswith(UNCERTIFIED)), None))
        answer = replace(answer, notes=(*asked.notes, *answer.notes))
        if asked.voids and answer.certified:
            answer = uncertified(answer, asked.voids)
        elif asked.voids and asked.voids.startswith(ANOTHER_MODEL):
            answer = replace(answer, notes=(*answer.notes, asked.voids))
        is_watched = not (asked.voids or asked.reuse or is_void(answer))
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
        attempt = partial(fallback_to, spec)
        sample, met = giving_way(attempt, asked._replace(is_greedy=True, notes=()))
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

    def finish(self, row: dict[str, Any], answer: Answer, listing: Toolkit | None) -> None:
        if listing:
            _list_samples(row["alternatives"], answer.belief, listing)
        if current_scope().usage["uncounted_requests"]:
            row["notes"].append("the upstream did not count all tokens, so usage is low")
        self.metrics.samples.inc(answer.samples_used)
        if self.serving.log_prompts:
            logger.warning(json_line(answer.to_dict()).rstrip())


def _list_samples(alternatives: list[dict[str, Any]], belief: Belief, tools: Toolkit) -> None:
    if not alternatives:
        return
    [labels], names = tools.clusters([belief]), [*map(name_of, tools.read(belief).samples)]
    for alternative in alternatives:
        label = labels[names.index(alternative["text"])]
        alternative["samples"] = [
            t for t, own in zip(tools.read(belief).shown.texts, labels, strict=True) if own == label
        ]
