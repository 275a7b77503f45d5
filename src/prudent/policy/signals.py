"""Taking the signals on one reply: the free ones, the model's review, and fresh samples."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean

from prudent.beliefs.belief import Belief, Sample, has_sources, turns_of
from prudent.beliefs.messages import media_in
from prudent.beliefs.usage import Meter, OverBudgetError
from prudent.core.errors import InputError, ModelError, RowError
from prudent.models.loading import ModelSource, model_for
from prudent.parsing.field_rules import notes_on_unused, strict_fields, why_field_fails
from prudent.parsing.protocol import FOR_A_PROGRAM, ParsedBelief
from prudent.policy.answer import Signal
from prudent.policy.choose import vote_on
from prudent.policy.draw import draw_more, quotes_context
from prudent.policy.grounding import ContextCheck, Fields, check_context, is_contradicted
from prudent.policy.policy import Policy
from prudent.policy.settling import Evidence, path_of
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.llm import is_true
from prudent.text.normalise import word_count

LOGPROBS, SCHEMA, CONTEXT, REVIEW, SAMPLES = "logprobs", "schema", "context", "review", "samples"
FAILS_SCHEMA = "the response does not pass the request's schema"
REFUSAL = "the response is a refusal"

_STATED_VERDICT = 0.9  # how sure a review is taken to be if it comes with no probabilities
_REVIEW_TOKENS = 8
_VERDICT = re.compile(r"\W*(true|false)\b", re.I)
_SHORTEST_STATEMENT = 4  # words; a name or a label can be in a prompt for any reason
_LEAST_SHARED = 1 / 3  # of a reply's terms, for a system prompt to be worth reading


class Inquiry:
    """The signals on one reply, each taken when `path` gets to it.

    Attributes:
        belief: The request, with the reply's text as `response` and any samples so far.
        reading: The reply parsed on its own, so that no sample can sway a cheaper signal.
        found: What the documents say, after any review of their claims.
        reason: Why the reply cannot go out at any confidence, if it cannot.
        failure: Why a signal that was wanted could not be had, if one could not.
    """

    def __init__(
        self,
        policy: Policy,
        tools: Toolkit,
        belief: Belief,
        reply: Sample,
        sampler: ModelSource | None,
        limit: int,
    ) -> None:
        self.policy, self.tools, self.belief, self.reply = policy, tools, belief, reply
        self._sampler, self._limit = sampler, limit
        self.reading = tools.read(replace(belief, samples=(as_finished(reply),), origin=None))
        self.response = self.reading.shown.response or ""
        self.vote = vote_on(policy, self.reading, tools, self.response)
        self.found, self.signals = ContextCheck(), dict[str, Signal]()
        self.notes: list[str] = []
        self.failure: str | None = None
        self.why_not_random: str | None = None
        self.reason = self._why_unusable()

    def path(self, needs_two: Callable[[Evidence], bool] | None = None) -> Iterator[Evidence]:
        """Yield the evidence after each signal. Without `needs_two`, all samples come at once."""

        def agreeing(known: Evidence) -> float | None:
            wanted = known.most
            if needs_two and len(self.belief.samples) == known.drawn:
                wanted = min(wanted, known.drawn + 1 + needs_two(known))
            return self._agreeing(known.drawn + 1, wanted)

        return path_of(self._with_strict_fields(self._free_evidence()), self._review, agreeing)

    def fields(self, evidence: Evidence) -> Fields | None:
        """Return each field with its share of the samples, lowered where the documents doubt it."""
        fields, drawn = {}, evidence.drawn if evidence.agreeing is not None else 0
        for path, own in (self.vote.fields if self.vote else {}).items():
            held = (self.found.fields or {}).get(path, {})
            known = [held["confidence"]] if "verdict" in held else []
            if drawn:  # the reply voted too
                known.append(max(0, round(own["confidence"] * (drawn + 1)) - 1) / drawn)
            fields[path] = own | held | {"confidence": min(known, default=None)}
        return fields or None

    def _with_strict_fields(self, evidence: Evidence) -> Evidence:
        """Test the fields that have a threshold of their own. Their shares take all the samples."""
        if self.reason or not (thresholds := self.policy.field_thresholds):
            return evidence
        if evidence.most and strict_fields(thresholds, self.fields(evidence)):
            agreeing = self._agreeing(evidence.most, evidence.most)
            evidence = evidence._replace(agreeing=agreeing, drawn=evidence.most)
        fields = self.fields(evidence)
        self.notes += notes_on_unused(thresholds, fields, self.reading.of(self.response))
        self.reason = why_field_fails(thresholds, fields)
        return evidence._replace(may_review=False) if self.reason else evidence

    def _why_unusable(self) -> str | None:
        own = self.reading.of(self.response)
        if self.reply.refusal is not None or own.refusal is not None:
            return REFUSAL
        if SCHEMA in self.policy.signals and self.policy.sampling.response_format:
            passes = self.vote and self.vote.passes_schema
            if not (self.vote or self.reply.tool_calls or own.kind in FOR_A_PROGRAM):
                passes = False
            if isinstance(passes, bool):
                self.signals[SCHEMA] = Signal(SCHEMA, float(passes))
            if passes is False:
                return FAILS_SCHEMA
        return None if own.answer else "the response holds no answer"

    def _free_evidence(self) -> Evidence:
        if self.reason:
            return Evidence(ceiling=1.0 if self.reason == REFUSAL else 0.0)
        evidence, wanted = Evidence(), self.policy.signals
        if LOGPROBS in wanted and self.reply.token_logprobs:
            chance = min(1.0, math.exp(fmean(self.reply.token_logprobs)))
            evidence = evidence._replace(logprobs=chance)
            self.signals[LOGPROBS] = Signal(LOGPROBS, chance)
        if CONTEXT in wanted and self.policy.scoring.grounding:
            with self._paying_for(CONTEXT):
                evidence = self._with_context(evidence)
        may_review = REVIEW in wanted and self.tools.judge_source is not None
        if evidence.is_covered:
            return evidence
        may_review = may_review and self._is_reviewable()
        return evidence._replace(may_review=may_review, most=self._most_samples())

    def _with_context(self, evidence: Evidence) -> Evidence:
        reading = self.reading if has_sources(self.belief) else self._beside_system_prompt()
        if reading is None:
            return evidence
        fields = self.vote.fields if self.vote else None
        found = check_context(self.policy, reading, self.response, fields, self.tools)
        is_supported = found.grounding is not None and found.grounding.verdict == "supported"
        # A system prompt need not be the documents, so what it leaves unsaid is not in doubt.
        if reading is not self.reading and not (is_supported or is_contradicted(found.grounding)):
            return evidence
        self.found = found
        if found.grounding is None:
            return evidence
        value = found.grounding.groundedness
        self.signals[CONTEXT] = Signal(CONTEXT, value)
        if reading is not self.reading:
            return evidence._replace(context=value, is_covered=is_supported)
        # A call's arguments can all be in the documents, and the call still be the wrong one.
        is_partial = reading.of(self.response).kind in ("tool-calls", "code") or any(
            "verdict" not in own and own["value"] not in (None, "", [], {})
            for own in (found.fields or {}).values()
        )
        if is_partial:
            return evidence if is_supported else evidence._replace(ceiling=value)
        return evidence._replace(context=value, is_covered=True)

    def _beside_system_prompt(self) -> ParsedBelief | None:
        """Return the reading with the system prompt as context, if that is on the reply's topic."""
        told = turns_of(self.belief, "system", "developer")
        if not told or self.reading.is_exact or word_count(self.response) < _SHORTEST_STATEMENT:
            return None
        from prudent.claims.terms import keys_of
        from prudent.text import detect_language

        language = detect_language(self.response, self.belief.question) or "en"
        said = keys_of(self.response, language)
        shared = said & keys_of("\n".join(text for _, text in told), language)
        if not shared or len(shared) < _LEAST_SHARED * len(said):
            return None
        context = [{"id": name, "text": text} for name, text in told]
        return self.tools.read(replace(self.reading.belief, context=context))  # type: ignore[arg-type]

    def _is_reviewable(self) -> bool:
        """A review is asked in plain text, which would not show a picture or the tools."""
        turns = self.belief.prompt if isinstance(self.belief.prompt, tuple) else ()
        is_call = self.reading.of(self.response).kind == "tool-calls"
        return bool(self.belief.question.strip()) and not (is_call or any(map(media_in, turns)))

    def _review(self) -> float | None:
        self.signals[REVIEW] = Signal(REVIEW, None)
        with self._paying_for(REVIEW):
            try:
                self.signals[REVIEW] = Signal(REVIEW, self._chance_of_truth())
            except OverBudgetError:
                raise
            except (InputError, ModelError, RowError) as error:
                self.failure = f"the review failed: {error}"
                self.notes.append(self.failure)
        return self.signals[REVIEW].value

    def _chance_of_truth(self) -> float | None:
        """Ask once whether the reply is right, and read the verdict's probability if it has one."""
        context = None if quotes_context(self.belief) else self.belief.context
        asked = is_true(replace(self.belief, samples=(), context=context), self.response)
        [said] = self.tools.judge().replies([asked], _REVIEW_TOKENS)
        if not (verdict := _VERDICT.match(said.text)):
            self.notes.append(
                "the model's review said neither true nor false, so it is not counted"
            )
            return None
        tokens = zip(said.tokens or (), said.token_logprobs or (), strict=False)
        logprob = next((own for token, own in tokens if re.search(r"\w", token)), None)
        sure = _STATED_VERDICT if logprob is None else min(max(math.exp(logprob), 0.5), 1.0)
        return sure if verdict[1].lower() == "true" else 1 - sure

    def _most_samples(self) -> int:
        """Return how many samples can be had. Saved ones are added to only in the same way."""
        sampling, origin, saved = self.policy.sampling, self.belief.origin, len(self.belief.samples)
        if SAMPLES not in self.policy.signals:
            return 0
        drew = origin.sampling if origin and saved else sampling
        if not drew.is_random:
            self.why_not_random = "greedy and beam outputs are not samples"
            return 0
        can_draw = self._sampler is not None and self.belief.prompt is not None
        if can_draw and saved:
            alike = sampling.replace(n=drew.n, max_tokens=drew.max_tokens, seed=drew.seed) == drew
            can_draw = alike and origin is not None
        return sampling.n if can_draw else min(saved, sampling.n)

    def _agreeing(self, count: int, wanted: int) -> float | None:
        """Return how many of the first `count` samples agree, drawing up to `wanted` if need be."""
        earlier = self.signals.get(SAMPLES, Signal(SAMPLES, None))
        with self._paying_for(SAMPLES, earlier):
            if len(self.belief.samples) < count:
                assert self._sampler is not None
                how = self.policy.sampling.replace(n=wanted), self._limit
                self.belief = draw_more(model_for(self._sampler), self.belief, *how)
            samples = (self.reply, *self.belief.samples[:count])
            if self.reply.is_cut_off:  # they were asked for the same length, as for a short label
                samples = tuple(map(as_finished, samples))
            both = replace(self.belief, samples=samples, origin=None)
            self.why_not_random = self._why_not_random(both)
            agreeing = None if self.why_not_random else self._backing(self.tools.read(both))
            self.signals[SAMPLES] = Signal(SAMPLES, agreeing and agreeing / count)
        return agreeing

    def _why_not_random(self, both: Belief) -> str | None:
        if self._sampler is None or self.belief.origin is None:
            return self.belief.origin.why_not_random if self.belief.origin else None
        doubt = getattr(model_for(self._sampler), "why_not_random", None)
        return self.belief.origin.why_not_random or (doubt and doubt(both, self.policy.sampling))

    def _backing(self, reading: ParsedBelief) -> float:
        """Count the samples that agree with the first text, which is the reply."""
        count, response = len(reading.samples), reading.shown.response or ""
        if vote := vote_on(self.policy, reading, self.tools, response):
            self.vote = vote
            return max(0, round(vote.confidence * count) - 1)
        own, *labels = self.tools.clusters([reading.belief])[0]
        return labels.count(own) if reading.samples[0].answer else 0

    @contextmanager
    def _paying_for(self, name: str, earlier: Signal | None = None) -> Iterator[None]:
        with (meter := Meter()).running():
            yield
        if name in self.signals:
            requests, tokens = earlier[2:] if earlier else (0, 0)
            self.signals[name] = self.signals[name]._replace(
                requests=requests + meter.total["requests"], tokens=tokens + meter.tokens
            )


def as_finished(sample: Sample) -> Sample:
    """Count a sample as whole if the caller's own length ended it, as for a one-token label."""
    return replace(sample, finish="stop") if sample.is_cut_off and sample.text.strip() else sample
