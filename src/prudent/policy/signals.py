"""Taking the signals on one reply: the free ones, the model's review, and fresh samples."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, TypeAlias

from prudent.beliefs.belief import Belief, Sample, has_sources, turns_of
from prudent.beliefs.messages import media_in
from prudent.beliefs.templates import with_documents_apart
from prudent.beliefs.usage import Meter, OverBudgetError
from prudent.core.errors import InputError, ModelError, RowError
from prudent.core.settings.policy import Scoring
from prudent.core.stats import digest
from prudent.formats.records import parse_json
from prudent.models.loading import ModelSource, model_for
from prudent.parsing.field_rules import notes_on_unused, strict_fields, why_field_fails
from prudent.parsing.protocol import FOR_A_PROGRAM, ParsedBelief
from prudent.policy.answer import Claim, Grounding, Signal
from prudent.policy.certificate import REPLIES, asked_traits, drawn_by
from prudent.policy.choose import vote_on
from prudent.policy.draw import draw_more, quotes_context
from prudent.policy.grounding import ContextCheck, Fields, check_context, is_contradicted
from prudent.policy.inputs import NOBODY
from prudent.policy.policy import Policy, calibration_in_use, signals_of
from prudent.policy.settling import Evidence, Scales, path_of
from prudent.quantifiers.consensus import likeness_to_first
from prudent.quantifiers.grounded import NO_CLAIMS, documents_of, held
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.assertions import is_label
from prudent.readers.llm import is_true
from prudent.text.normalise import word_count

if TYPE_CHECKING:
    from prudent.claims.cutting import Piece

LOGPROBS, SCHEMA, CONTEXT, REVIEW, SAMPLES = "logprobs", "schema", "context", "review", "samples"
FAILS_SCHEMA = "the response does not pass the request's schema"
REFUSAL = "the response is a refusal"
NOTHING_TO_DOUBT = "the reply makes no claim, so there is none to doubt"

_SURELY_WRONG, _SURELY_RIGHT = 0.1, 0.8  # between these, the local reader is in doubt
_AS_TEXT = Scoring(extract="text")
_CLAIMLESS = 0.9  # not 1, as a claim may have been missed
_STATED_VERDICT = 0.9  # how sure a review is taken to be if it comes with no probabilities
_REVIEW_TOKENS = 8
_VERDICT = re.compile(r"\W*(true|false)\b", re.I)
_SHORTEST_STATEMENT = 4  # words; a name or a label can be in a prompt for any reason
_LEAST_SHARED = 1 / 3  # of a reply's terms, for a system prompt to be worth reading

Narrowing: TypeAlias = Callable[[Sample], Sample]


class Inquiry:
    """The signals on one reply, each taken when `path` gets to it.

    Attributes:
        belief: The request, with the reply's text as `response` and any samples so far.
        reading: The reply parsed on its own, so that no sample can sway a cheaper signal.
        found: What the documents say, after any review of their claims.
        reason: Why the reply cannot go out at any confidence, if it cannot.
        dissenting: How many of the samples so far give another answer.
        failure: Why a signal that was wanted could not be had, if one could not.
        narrow: If the reply is one tool call of a step, this cuts a sample down to its like.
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
        alone = replace(as_read(belief), samples=(as_finished(reply),), origin=None)
        self.reading = self._read(alone)
        self._documented = self.reading  # whose context the reply is held against
        self.response = self.reading.shown.response or ""
        self.vote = vote_on(policy, self.reading, tools, self.response)
        self.found, self.signals = ContextCheck(), dict[str, Signal]()
        self.notes: list[str] = []
        self.dissenting = 0
        self.failure: str | None = None
        self.why_not_random: str | None = None
        self.narrow: Narrowing | None = None
        self.reason, self._is_covered = self._why_unusable(), False
        own = calibration_in_use(policy)
        self.scales = Scales(own.calibrator if own else None, policy.min_gain)

    def path(self, threshold: float | None = None) -> Iterator[Evidence]:
        """Yield the evidence after each signal. Without a threshold, all samples come at once."""

        def agreeing(known: Evidence) -> float | None:
            wanted = known.most
            must_draw = len(self.belief.samples) == known.drawn
            if must_draw and threshold is not None and self.scales.min_gain:
                wanted = min(wanted, known.drawn + 1 + self.scales.needs_two(known, threshold))
            return self._agreeing(known.drawn + 1, wanted)

        first = self.scales.usable(self._with_strict_fields(self._free_evidence()))
        return path_of(first, self._review, agreeing)

    def traits(self) -> dict[str, list[str]]:
        """Return what a certificate is bound to: the kind of request, and who gives each signal."""
        named = self.reply.extra.get("model") or self.belief.extra.get("model")
        schema = self.policy.sampling.response_format
        traits = asked_traits(replace(self.belief, context=self.reading.belief.context)) | {
            REPLIES: [named] if isinstance(named, str) else [],
            SCHEMA: [digest(json.dumps(json.loads(schema), sort_keys=True)) if schema else "none"],
        }
        used = signals_of(self.policy)
        if LOGPROBS in used:
            traits[LOGPROBS] = ["with" if self.reply.token_logprobs else "without"]
        if REVIEW in used:
            traits[REVIEW] = [self.tools.judge().signature if self._has_reviewer() else NOBODY]
        if SAMPLES in used and (source := self._source_of_samples()):
            traits[SAMPLES] = [source]
        return traits

    def _source_of_samples(self) -> str | None:
        """Say where the samples come from, or return None if this reply can do without any."""
        origin, sampling, most = self.belief.origin, self.policy.sampling, self._most_samples()
        if most < sampling.n:
            needs_none = self.reason or self._is_covered
            return None if needs_none else f"a row that has only {most}" if most else NOBODY
        if self.belief.samples:
            return drawn_by(origin) if origin else "another program"
        assert self._sampler is not None
        return drawn_by(model_for(self._sampler).origin(sampling))

    def fields(self, evidence: Evidence) -> Fields | None:
        """Return each field with its share of the samples, lowered where the documents doubt it."""
        fields, drawn = {}, evidence.drawn if evidence.agreeing is not None else 0
        for path, own in (self.vote.fields if self.vote else {}).items():
            read = (self.found.fields or {}).get(path, {})
            known = [read["confidence"]] if "verdict" in read else []
            if drawn:  # the reply voted too
                known.append(max(0, round(own["confidence"] * (drawn + 1)) - 1) / drawn)
            fields[path] = own | read | {"confidence": min(known, default=None)}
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

    def _read(self, alone: Belief) -> ParsedBelief:
        """Parse the reply. Finding the answer in prose is slow, and needed only to compare it."""
        has_others = self._sampler or self.belief.samples or self.tools.judge_source
        is_compared = has_others or has_sources(alone) or turns_of(alone, "system", "developer")
        is_prose = not re.search(r"[{\[`<]", alone.response or "")
        if is_compared or not is_prose or self.policy.scoring.extract != "auto":
            return self.tools.read(alone)
        return replace(self.tools, scoring=_AS_TEXT).read(alone)

    def _why_unusable(self) -> str | None:
        own = self.reading.of(self.response)
        if self.reply.refusal is not None or own.refusal is not None:
            return REFUSAL
        if SCHEMA in self.policy.signals and wants_json(self.policy.sampling.response_format):
            passes = self.vote and self.vote.passes_schema
            if not (self.reply.tool_calls or (own.answer and own.kind in FOR_A_PROGRAM)):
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
        may_review = REVIEW in wanted and self._has_reviewer()
        self._is_covered = evidence.is_covered
        if evidence.is_covered:  # a reader that the user chose has the last word
            # Finding no support is never sure, as the documents may say it in other words.
            least = _SURELY_WRONG if is_contradicted(self.found.grounding) else 0
            is_in_doubt = least <= (evidence.context or 0) < _SURELY_RIGHT
            may_review = may_review and is_in_doubt and self.policy.reader == "auto"
            return evidence._replace(may_review=may_review)
        may_review = may_review and self._is_reviewable()
        return evidence._replace(may_review=may_review, most=self._most_samples())

    def _with_arguments(self, evidence: Evidence, fields: Fields) -> Evidence:
        """An argument's source can only count against a call, which may still be the wrong one."""
        from prudent.policy.arguments import check_arguments

        self.found = check_arguments(self.belief, fields)
        beside = check_context(self.policy, self.reading, self.response, fields, self.tools)
        if is_contradicted(beside.grounding):
            self.found = beside._replace(fields=self.found.fields)
        if not (grounding := self.found.grounding) or grounding.verdict == "supported":
            return evidence
        self.signals[CONTEXT] = Signal(CONTEXT, grounding.groundedness)
        return evidence._replace(ceiling=grounding.groundedness)

    def _with_context(self, evidence: Evidence) -> Evidence:
        if self.narrow and self.vote:  # a call that is about to run needs a source for each value
            return self._with_arguments(evidence, self.vote.fields)
        reading = self.reading if has_sources(self.reading.belief) else self._beside_system_prompt()
        if reading is None:
            return evidence
        fields = self.vote.fields if self.vote else None
        found = check_context(self.policy, reading, self.response, fields, self.tools)
        is_supported = found.grounding is not None and found.grounding.verdict == "supported"
        # A system prompt need not be the documents, so what it leaves unsaid is not in doubt.
        if reading is not self.reading and not (is_supported or is_contradicted(found.grounding)):
            return evidence
        self.found, self._documented = found, reading
        if found.grounding is None and not self._makes_no_claim():
            return evidence
        value = found.grounding.groundedness if found.grounding else _CLAIMLESS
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

    def _makes_no_claim(self) -> bool:
        """Return whether the reply is a greeting or the like, which samples would only reword."""
        if self.reading.is_exact or is_label(self.response, self.belief.question, ""):
            return False
        if is_claimless := held(self.reading.shown, self.response, self.tools).why_not == NO_CLAIMS:
            self.notes.append(NOTHING_TO_DOUBT)
        return is_claimless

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

    def _has_reviewer(self) -> bool:
        source = self.tools.judge_source
        return source is not None and not getattr(source, "has_own_prompt", False)

    def _is_reviewable(self) -> bool:
        """A review is asked in plain text, which would not show a picture or the tools."""
        turns = self.belief.prompt if isinstance(self.belief.prompt, tuple) else ()
        is_call = self.reading.of(self.response).kind == "tool-calls"
        return bool(self.belief.question.strip()) and not (is_call or any(map(media_in, turns)))

    def _review(self) -> float | None:
        self.signals[REVIEW] = Signal(REVIEW, None)
        with self._paying_for(REVIEW):
            try:
                value = self._review_claims() if self._is_covered else self._chance_of_truth()
                self.signals[REVIEW] = Signal(REVIEW, value)
            except OverBudgetError:
                raise
            except (InputError, ModelError, RowError) as error:
                self.failure = f"the review failed: {error}"
                self.notes.append(self.failure)
        return self.signals[REVIEW].value

    def _review_claims(self) -> float | None:
        """Have the LLM reader check the claims in doubt, and return the weakest one's chance."""
        from prudent.claims.verifying import verified
        from prudent.readers.quoting import QuotingReader

        claims, belief = self._claims_in_doubt(), self._documented.belief
        reader = QuotingReader(self.tools.judge)
        found = verified([*claims.values()], documents_of(belief), belief.question, reader)
        self.notes += dict.fromkeys(own.note for own in found if own.note)
        told = [(own, claim) for own, claim in zip(found, claims, strict=True) if own.verdict]
        if not told:
            return None
        weakest, claim = min(told, key=lambda pair: pair[0].chance)
        if weakest.verdict == "supported" and len(told) < len(found):
            return None
        grounding = Grounding(weakest.chance, weakest.verdict, claim, *weakest[2:4])
        now = {
            text: Claim(
                text,
                None,
                None,
                own.chance,
                verdict=own.verdict,
                passage=own.passage,
                evidence=own.evidence,
            )
            for own, text in told
        }
        checked = tuple(
            replace(now.get(c.text, c), start=c.start, end=c.end) for c in self.found.claims
        )
        self.found = self.found._replace(grounding=grounding, note=None, claims=checked)
        return weakest.chance

    def _claims_in_doubt(self) -> "dict[str, Piece]":
        """Return the weakest claim and any other that the local reader was not sure of, by text."""
        from prudent.claims.cutting import Piece

        assert self.found.grounding is not None
        weakest, reading = self.found.grounding.claim, self._documented
        texts = [weakest] + [
            f"{path}: {json.dumps(own['value'], ensure_ascii=False)}"
            for path, own in (self.found.fields or {}).items()
            if own.get("verdict", "supported") != "supported"
        ]
        claims = {text: Piece(0, 0, text) for text in texts}
        if not reading.is_exact:
            cut, found, _ = held(reading.shown, self.response, self.tools)
            for claim, own in zip(cut.claims, found, strict=False):
                if own.chance < _SURELY_RIGHT or claim.text == weakest:
                    claims[claim.text] = claim.piece
        return claims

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
            self.why_not_random = self._why_not_random(self.belief.samples[:count])
            samples = (self.reply, *self.belief.samples[:count])
            if self.reply.is_cut_off:  # they were asked for the same length, as for a short label
                samples = tuple(map(as_finished, samples))
            if self.narrow:
                samples = (self.reply, *map(self.narrow, samples[1:]))
            both = replace(self.belief, samples=samples, origin=None)
            agreeing = None if self.why_not_random else self._backing(self.tools.read(both))
            self.signals[SAMPLES] = Signal(SAMPLES, agreeing and agreeing / count)
        return agreeing

    def _why_not_random(self, samples: Sequence[Sample]) -> str | None:
        """Ask the model whether it seems to be greedy. A reply that it repeats counts as a draw."""
        origin = self.belief.origin
        doubt = self._sampler and getattr(model_for(self._sampler), "why_not_random", None)
        if not (origin and doubt):
            return origin.why_not_random if origin else None
        if _gist(self.reply) == _gist(samples[0]):
            samples = (samples[0], *samples)
        why: str | None = doubt(replace(self.belief, samples=tuple(samples)), self.policy.sampling)
        return why

    def _backing(self, reading: ParsedBelief) -> float:
        """Count the samples that agree with the first text, which is the reply."""
        count = len(reading.samples) - 1
        if vote := vote_on(self.policy, reading, self.tools, reading.shown.response or ""):
            self.vote, agreeing = vote, max(0, round(vote.confidence * (count + 1)) - 1)
            self.dissenting = count - agreeing
            return agreeing
        alike = likeness_to_first(reading, self.tools) if reading.samples[0].answer else [0] * count
        self.dissenting = sum(own < 0.5 for own in alike)
        return round(sum(alike), 6)

    @contextmanager
    def _paying_for(self, name: str, earlier: Signal | None = None) -> Iterator[None]:
        with (meter := Meter()).running():
            yield
        if name in self.signals:
            requests, tokens = earlier[2:] if earlier else (0, 0)
            self.signals[name] = self.signals[name]._replace(
                requests=requests + meter.total["requests"], tokens=tokens + meter.tokens
            )


def as_read(belief: Belief) -> Belief:
    """Return the request with any documents of its prompt apart, unless it was given others."""
    if belief.context is not None and not quotes_context(belief):
        return belief
    apart = with_documents_apart(belief) or belief
    return apart if belief.context is None else replace(apart, context=belief.context)


def wants_json(response_format: object) -> bool:
    wanted = parse_json(response_format) if isinstance(response_format, str) else response_format
    return isinstance(wanted, dict) and wanted.get("type") != "text"


def as_finished(sample: Sample) -> Sample:
    """Count a sample as whole if the caller's own length ended it, as for a one-token label."""
    return replace(sample, finish="stop") if sample.is_cut_off and sample.text.strip() else sample


def _gist(sample: Sample) -> tuple[object, ...]:
    return sample.text.strip(), *(call[:2] for call in sample.tool_calls)
