"""What the server does for a request, on a worker's thread. Knows nothing of HTTP."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.notes import logger
from prudent.core.printing import json_line
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.server import ServerSettings
from prudent.guarantees.drift import Drift
from prudent.metric.loading import load_metric
from prudent.metric.model import Metric
from prudent.models.loading import ModelSource, identify, model_for
from prudent.parsing.reading import name_of
from prudent.policy.answer import UNCERTIFIED, Answer, uncertified
from prudent.policy.choosing import is_cut_off
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy
from prudent.quantifiers.toolkit import Toolkit
from prudent.server import schemas
from prudent.server.faults import FaultError
from prudent.server.monitor import Metrics
from prudent.server.protocols.chat import ANOTHER_MODEL, ChatRequest, Reply

_FALLBACK_TOKENS = 1024


class Running(NamedTuple):
    """Replaced whole by a reload, so that a request sees one policy from start to end."""

    pipeline: Pipeline
    model: str
    drift: Drift
    why_void: str | None  # why the policy's certificate does not cover the served model


class Service:
    def __init__(
        self, source: Callable[[], Pipeline], serving: ServerSettings, fallback: ModelSpec | None
    ) -> None:
        """`source` reads the policy afresh."""
        self.serving, self.metrics = serving, Metrics()
        self._source, self._fallback = source, fallback
        self.running = self._ready()
        self._metric: Metric | None = None
        self._loading = threading.Lock()
        if fallback:
            model_for(fallback)
        if serving.metric:
            self._loaded_metric()

    def reload(self) -> dict[str, Any]:
        """A policy that does not load or run leaves the old one in place."""
        with self._loading:
            self.running = self._ready()
        logger.warning("the policy was reloaded")
        return self.described()

    def described(self) -> dict[str, Any]:
        pipeline, model, _, why_void = self.running
        policy = pipeline.policy
        return {
            "model": model,
            "n": policy.sampling.n,
            "threshold": policy.threshold,
            "promise": str(policy.calibration) if policy.calibration and not why_void else None,
            **({"uncertified": why_void} if why_void else {}),
            "shadow": self.serving.shadow,
        }

    def chat(self, asked: ChatRequest, running: Running, *, with_samples: bool) -> Reply:
        belief, usage = asked.belief, current_scope().usage
        pipeline = replace(running.pipeline, policy=asked.policy, first_n=None)
        try:
            greedy = None
            if asked.is_greedy:
                greedy = _greedy(pipeline.model, belief, asked.policy.sampling)
                belief = replace(belief, response=greedy.text)
            [answer] = pipeline.answer([belief], keep_responses=True)
            if self.serving.strict and (
                void := [n for n in answer.notes if n.startswith(UNCERTIFIED)]
            ):
                raise FaultError(400, "voids_certificate", f"{void[0]}, which this server refuses")
            if asked.voids and answer.certified:
                answer = uncertified(answer, asked.voids)
            elif asked.voids and asked.voids.startswith(ANOTHER_MODEL):
                answer = replace(answer, notes=(*answer.notes, asked.voids))
            tools = pipeline.tools()
            reply = self._reply(answer, tools.read(answer.belief).shown, asked, running.model)
        finally:
            usage.update(current_scope().local_usage)
            self.metrics.count_tokens(usage)
        if greedy and greedy.is_cut_off and not answer.abstained:
            reply = reply._replace(finish="length")
        if with_samples:
            _list_samples(reply.prudent["alternatives"], answer.belief, tools)
        if usage["uncounted_requests"]:
            reply.prudent["notes"].append("the upstream did not count all tokens, so usage is low")
        if not asked.voids:
            running.drift.observe(answer.abstained)
        outcome = (
            "fallback" if reply.prudent["fallback"] else ("answered", "abstained")[answer.abstained]
        )
        self.metrics.answers.labels(outcome, str(reply.prudent["certified"]).lower()).inc()
        self.metrics.samples.inc(answer.samples_used)
        if self.serving.log_prompts:
            logger.warning(json_line(answer.to_dict()).rstrip())
        return reply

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
        pipeline.load()
        is_certified = policy.calibration is not None and policy.calibration.risk is not None
        if why := pipeline.why_uncertified() if is_certified else None:
            if self.serving.strict:
                raise InputError(f"{why}, so no answer would be certified, which `strict` refuses")
            logger.warning(f"no answer will be certified: {why}")
        name = identify(pipeline.model).name  # type: ignore[arg-type]
        return Running(pipeline, name, Drift(policy.calibration), why)

    def _reply(self, answer: Answer, shown: Belief, asked: ChatRequest, model: str) -> Reply:
        described = answer.to_dict() | {"response": answer.response, "fallback": None}
        described |= {"shadow": self.serving.shadow, "threshold": asked.policy.threshold}
        del described["prompt"]
        wants_json = asked.policy.sampling.response_format is not None
        response = answer.response or ""
        text: str | None = response if self.serving.shadow or wants_json else answer.text
        finish = "length" if is_cut_off(shown, response) else "stop"
        refusal = None
        if answer.abstained and not self.serving.shadow:
            text, refusal, finish = (
                (None, answer.text, "stop") if wants_json else (text, None, "stop")
            )
            if self._fallback:
                given = asked.policy.sampling
                length = max(given.max_tokens, _FALLBACK_TOKENS if self._fallback.base_url else 0)
                plain = given.replace(
                    template=None, max_tokens=min(length, asked.most_tokens or length)
                )
                sample = _greedy(self._fallback, asked.belief, plain)
                text, refusal = (None, sample.refusal) if sample.refusal else (sample.text, None)
                model, finish = self._fallback.name, "length" if sample.is_cut_off else "stop"
                described |= {"fallback": model, "certified": False}
        if self.serving.shadow and answer.abstained:  # the text is one that the policy withholds
            described["certified"] = False
        return Reply(
            model, {"content": text, "refusal": refusal}, finish, current_scope().usage, described
        )


def _greedy(model: ModelSource | None, belief: Belief, sampling: Sampling) -> Sample:
    greedy = Policy(sampling=sampling.replace(n=1, temperature=0))
    return Pipeline(greedy, model).sample([belief])[0].samples[0]


def _list_samples(alternatives: list[dict[str, Any]], belief: Belief, tools: Toolkit) -> None:
    if not alternatives:
        return
    [labels], names = tools.clusters([belief]), [*map(name_of, tools.read(belief).samples)]
    for alternative in alternatives:
        label = labels[names.index(alternative["text"])]
        alternative["samples"] = [
            t for t, own in zip(tools.read(belief).shown.texts, labels, strict=True) if own == label
        ]
