"""What the server does for a request, on a worker's thread. Knows nothing of HTTP."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.printing import json_line
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.server import ServerSettings
from prudent.guarantees.drift import Drift
from prudent.metric.loading import load_metric
from prudent.metric.model import Metric
from prudent.models.base import draw_beliefs
from prudent.models.loading import ModelSpec, model_for
from prudent.policy.acting import run_policy, uncertified
from prudent.policy.answer import Answer
from prudent.policy.choosing import is_cut_off
from prudent.policy.policy import Policy, rule_options, toolkit_for
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.named import apply_rule
from prudent.server import schemas
from prudent.server.monitor import Metrics
from prudent.server.protocols.chat import ANOTHER_MODEL, ChatRequest, Reply

_FALLBACK_TOKENS = 1024

Source = Callable[[], tuple[Policy, ModelSpec]]
"""Reads the policy afresh, and says which model it runs on."""


class Running(NamedTuple):
    """Replaced whole by a reload, so that a request sees one policy from start to end."""

    policy: Policy
    model: ModelSpec
    drift: Drift


class Service:
    def __init__(
        self,
        source: Source,
        serving: ServerSettings,
        fallback: ModelSpec | None,
        device: str | None,
    ) -> None:
        self.serving, self.metrics = serving, Metrics()
        self._source, self._fallback, self.device = source, fallback, device
        self._metric = load_metric(serving.metric, device=device) if serving.metric else None
        self._loading = threading.Lock()
        if fallback:
            model_for(fallback)
        self.running = self._ready()

    def reload(self) -> dict[str, Any]:
        """A policy that does not load or run leaves the old one in place."""
        with self._loading:
            self.running = self._ready()
        logger.warning("the policy was reloaded")
        return self.described()

    def described(self) -> dict[str, Any]:
        policy, model, _ = self.running
        return {
            "model": model.name,
            "n": policy.sampling.n,
            "threshold": policy.threshold,
            "promise": policy.calibration and str(policy.calibration),
            "shadow": self.serving.shadow,
        }

    def chat(self, asked: ChatRequest, running: Running, *, with_samples: bool) -> Reply:
        policy, belief, usage = asked.policy, asked.belief, current_scope().usage
        tools = toolkit_for(policy, running.model, self.device)
        try:
            greedy = None
            if asked.is_greedy:
                greedy = _one(running.model, belief, policy.sampling.replace(temperature=0))
                belief = replace(belief, response=greedy.text)
            [answer] = run_policy(policy, [belief], tools, keeps_responses=True)
            if asked.voids and answer.certified:
                answer = uncertified(answer, asked.voids)
            elif asked.voids and asked.voids.startswith(ANOTHER_MODEL):
                answer = replace(answer, notes=(*answer.notes, asked.voids))
            reply = self._reply(answer, asked, running.model.name)
        finally:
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
            self._metric = self._metric or load_metric(device=self.device)
            return self._metric

    def _ready(self) -> Running:
        """Load all that the policy needs, so that no request pays for that."""
        policy, model = self._source()
        if not policy.sampling.is_random:
            raise InputError("a server needs random samples; leave out --greedy and --beam")
        model_for(model)
        tools = toolkit_for(policy, model, self.device)
        if policy.meaning == "nli":
            tools.nli().load()
        if isinstance(policy.scoring.judge_model, str | ModelSpec) and tools.judge_source:
            model_for(tools.judge_source)
        trial = Belief("Which one?", ["This one.", "That one.", "This one."])
        apply_rule("mbr", [trial], rule_options(policy, tools))
        return Running(policy, model, Drift(policy.calibration))

    def _reply(self, answer: Answer, asked: ChatRequest, model: str) -> Reply:
        described = answer.to_dict() | {"response": answer.response, "fallback": None}
        described |= {"shadow": self.serving.shadow, "threshold": asked.policy.threshold}
        del described["prompt"]
        wants_json = asked.policy.sampling.response_format is not None
        response = answer.response or ""
        text: str | None = response if self.serving.shadow or wants_json else answer.text
        finish = "length" if is_cut_off(answer.belief, response) else "stop"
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
                sample = _one(self._fallback, asked.belief, plain.replace(temperature=0))
                text, refusal = (None, sample.refusal) if sample.refusal else (sample.text, None)
                model, finish = self._fallback.name, "length" if sample.is_cut_off else "stop"
                described |= {"fallback": model, "certified": False}
        if self.serving.shadow and answer.abstained:  # the text is one that the policy withholds
            described["certified"] = False
        return Reply(
            model, {"content": text, "refusal": refusal}, finish, current_scope().usage, described
        )


def _one(model: ModelSpec, belief: Belief, sampling: Sampling) -> Sample:
    return draw_beliefs(model_for(model), [belief], sampling.replace(n=1))[0].samples[0]


def _list_samples(alternatives: list[dict[str, Any]], belief: Belief, tools: Toolkit) -> None:
    if not alternatives:
        return
    [labels], [narrowed] = tools.clusters([belief]), tools.narrowed([belief])
    names = ["" if sample.is_silent else sample.text.strip() for sample in narrowed.samples]
    for alternative in alternatives:
        label = labels[names.index(alternative["text"])]
        alternative["samples"] = [
            t for t, own in zip(belief.texts, labels, strict=True) if own == label
        ]
