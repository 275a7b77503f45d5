"""The third step: scoring each response, and telling when there is nothing to say."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from prudent.beliefs.belief import Belief, has_sources
from prudent.parsing.protocol import FOR_A_PROGRAM, ParsedBelief, name_of
from prudent.policy.answer import Answer, Claim
from prudent.policy.choose import choose_responses, vote_on
from prudent.policy.grounding import grounded_claims, is_contradicted
from prudent.policy.inputs import is_unsampled
from prudent.policy.policy import Policy, calibration_in_use, quantifiers_of
from prudent.quantifiers.grounded import held
from prudent.quantifiers.protocol import Score
from prudent.quantifiers.registry import COMBINED, GROUNDEDNESS, QUANTIFIERS
from prudent.quantifiers.selection import apply_quantifier
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.wording import is_refusal

if TYPE_CHECKING:
    from prudent.parsing.field_vote import Vote
    from prudent.policy.weighing import ScoredClaims

_OF_THE_VOTE = ("agreement", "consensus", "self-consistency", "non-contradiction")
_OF_HEDGING = ("contradicted", "silent", "phrase", "dropped")
_FAILS_SCHEMA = "the response does not pass the request's schema"


@dataclass(frozen=True)
class Scored:
    """A response with its scores.

    Attributes:
        belief: With the samples that were used.
        response: The belief's own, or else the one that the policy would give.
        scores: By quantifier.
        parsed: The parser that read the samples.
        fields: Of JSON or tool calls, as in an `Answer`.
        claims: Under groundedness, each with its verdict and passage.
    """

    belief: Belief
    response: str
    scores: dict[str, Score]
    parsed: str | None
    fields: dict[str, dict[str, Any]] | None
    _reading: ParsedBelief = field(repr=False, compare=False)
    _abstain_reason: str | None = field(repr=False)
    _tools: Toolkit = field(repr=False, compare=False)
    claims: tuple[Claim, ...] | None = None
    _backing: float = field(default=1, repr=False)
    _weighed: "ScoredClaims | None" = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the row that `prudent quantify` writes."""
        values = {name: score.value for name, score in self.scores.items()}
        notes = [score.note for score in self.scores.values() if score.note]
        read = {name: value for name in ("parsed", "fields") if (value := getattr(self, name))}
        if self.claims is not None:
            own = (
                {n: v for n, v in c.to_dict().items() if n not in _OF_HEDGING} for c in self.claims
            )
            read["claims"] = list(own)
        return {"response": self.response, "scores": values, **read, "notes": notes}


def score(
    policy: Policy, readings: Sequence[ParsedBelief], quantifiers: Sequence[str], tools: Toolkit
) -> list[Scored]:
    """Choose a response for each belief that has none, and score it by these quantifiers.

    The quantifier `combined` is a calibrated policy's chance of being right.
    """
    beliefs = [reading.shown for reading in readings]
    unanswered = [reading for reading in readings if reading.shown.response is None]
    chosen = iter(choose_responses(policy, unanswered, tools))
    responses = [next(chosen) if b.response is None else b.response for b in beliefs]
    inputs = quantifiers_of(policy) if COMBINED in quantifiers else ()
    names = [name for name in dict.fromkeys([*quantifiers, *inputs]) if name != COMBINED]
    # Those over all pairs go first: they ask in full batches, and the rest then ask nothing new.
    names.sort(key=lambda name: QUANTIFIERS[name].most_samples is None)
    columns = {name: apply_quantifier(name, beliefs, responses, tools) for name in names}
    scored = []
    for place, (reading, response) in enumerate(zip(readings, responses, strict=True)):
        own = {name: column[place] for name, column in columns.items()}
        vote = vote_on(policy, reading, tools, response)
        if vote or not reading.of(response).answer:
            own |= _shares(own, vote)
        backing = _backing_of(policy, reading, response, tools)
        wanted = {
            n: confidence_of(policy, own, backing) if n == COMBINED else own[n] for n in quantifiers
        }
        parsed, fields = reading.parsed, vote.fields if vote else None
        why = abstain_reason(policy, reading, response, tools)
        is_held = GROUNDEDNESS in quantifiers and has_sources(reading.belief)
        claims = grounded_claims(held(reading.shown, response, tools)) if is_held else None
        read = (parsed, fields or None, reading, why, tools, claims, backing)
        scored.append(Scored(reading.belief, response, wanted, *read))
    return scored


def score_claims(policy: Policy, readings: Sequence[ParsedBelief], tools: Toolkit) -> list[Scored]:
    """Score each response claim by claim. No quantifier scores the whole."""
    from prudent.policy.weighing import weigh_claims

    scored = score(policy, readings, (), tools)
    return [
        replace(r, _weighed=weigh_claims(policy, r._reading, r.response, tools)) for r in scored
    ]


def confidence_of(policy: Policy, scores: Mapping[str, Score], backing: float = 1) -> Score:
    """Return the policy's confidence: one quantifier's score, or the calibrated chance."""
    if (calibration := calibration_in_use(policy)) is None:
        return scores[policy.quantifier]
    read = {name: scores[name] for name in calibration.calibrator.weights}
    chance = calibration.calibrator.chance({name: score.value for name, score in read.items()})
    chance = chance and chance * backing
    return Score(chance, "; ".join(score.note for score in read.values() if score.note) or None)


def _shares(scores: Mapping[str, Score], vote: "Vote | None") -> dict[str, Score]:
    """Replace the scores that count votes by the share of the weakest field.

    A response that asserts nothing gets 0.
    """
    share = vote.confidence if vote else 0.0
    note = _FAILS_SCHEMA if vote and vote.passes_schema is False else None
    return {
        name: Score(share, note or score.note)
        for name, score in scores.items()
        if name in _OF_THE_VOTE and score.value is not None
    }


def _backing_of(policy: Policy, reading: ParsedBelief, response: str, tools: Toolkit) -> float:
    """Return how far the samples back a given reply, as a share of how far they back their choice.

    A calibrator learns from the policy's own choices, often by scores of the samples alone, such as
    their entropy. Its chance holds for another reply only as far as the samples agree with it.
    """
    belief = reading.belief
    is_calibrated = calibration_in_use(policy) and not policy.claims
    if belief.response is None or not is_calibrated or is_unsampled(belief):
        return 1
    unanswered = tools.read(replace(belief, response=None))
    [choice] = choose_responses(policy, [unanswered], tools)
    if choice == response or not (choice and reading.of(response).answer):
        return 1
    if reading.has_fields:
        votes = (vote_on(policy, reading, tools, text) for text in (response, choice))
        own, chosen = (vote.confidence if vote else 0 for vote in votes)
    else:
        found = tools.clusters([reading.shown] * 2, [response, choice])
        own, chosen = (labels[:-1].count(labels[-1]) for labels in found)
    return min(1, own / chosen) if chosen else float(own > 0)


def abstain_reason(
    policy: Policy, reading: ParsedBelief, response: str, tools: Toolkit
) -> str | None:
    """Return why this response cannot be given at any confidence, or None if it can."""
    share, is_read = reading.refusal_share, reading.parsed != "none"
    if is_read and not response and all(text.sample.is_cut_off for text in reading.samples):
        return "every sample was cut off before its answer; raise max_tokens" + _thinking(reading)
    if share > 0.5:
        return f"{share:.0%} of the samples are refusals or blank"
    if not is_read:
        return None if response else "no sample holds an answer"
    if not response:
        return f"no sample holds an answer{_as(reading)}"
    if (own := reading.of(response)).refusal is not None:
        return "the response is a refusal"
    if not own.answer:
        return f"the response holds no answer{_as(reading)}"
    refusals = sum(text.refusal is not None for text in reading.samples)
    if refusals > 1 and refusals > _votes_of_best(policy, reading, tools):
        return f"{refusals} samples are refusals, which is more than give any one answer"
    return None


def abstention(policy: Policy, reading: ParsedBelief, response: str) -> str:
    """Return the text for a withheld reply: the user's own, or "I don't know." in its language."""
    if policy.withheld_text is not None:
        return policy.withheld_text
    from prudent.hedging.scales import abstention_in
    from prudent.text import detect_language

    said = response or reading.shown.texts[0]
    return abstention_in(detect_language(said, reading.belief.question))


def refusal_of(policy: Policy, reading: ParsedBelief, response: str, tools: Toolkit) -> str | None:
    """Return the model's refusal in its own words, if refusing is what the model did.

    A reply that the user gave speaks for itself. Otherwise the refusals must outnumber the best
    answer, so that a losing sample is never shown, and the one most like the others is returned.
    """
    if reading.belief.response is not None:
        return response if reading.of(response).refusal is not None else None
    refusing = [text for text in reading.samples if text.refusal]
    whole = [text for text in refusing if not text.sample.is_cut_off] or refusing
    if not refusing or len(refusing) <= _votes_of_best(policy, reading, tools):
        return None
    from prudent.utilities.lexical import RougeN

    texts = [(text.refusal or "").strip() for text in whole]
    return texts[int(RougeN(1).matrix(texts, texts).sum(axis=1).argmax())]


def declined(answer: Answer, policy: Policy, reading: ParsedBelief, tools: Toolkit) -> Answer:
    """Give an abstention its text, which is the model's own refusal where it has one."""
    if not answer.abstained or answer.text:  # a set of classes has a text of its own
        return answer
    response = answer.response or ""
    refusal = refusal_of(policy, reading, response, tools)
    if refusal and not (refusal == response.strip() and is_contradicted(answer.grounding)):
        return replace(answer, text=refusal, refused=True)
    if _reads_as_refusal(answer, reading):
        return replace(answer, text=response, refused=True)
    return replace(answer, text=abstention(policy, reading, response))


def _reads_as_refusal(answer: Answer, reading: ParsedBelief) -> bool:
    """Return whether the withheld response is a refusal that the parser did not set aside.

    A mistake shows an answer that should be withheld, so the reader must be beyond doubt unless
    most samples refuse too.
    """
    response, claims = answer.response or "", answer.claims or ()
    if is_contradicted(answer.grounding) or any(c.verdict == "contradicted" for c in claims):
        return False
    own = reading.of(response)
    is_prose = own.kind not in FOR_A_PROGRAM and not own.sample.tool_calls
    return is_prose and is_refusal(response, beyond_doubt=reading.refusal_share <= 0.5)


def _thinking(reading: ParsedBelief) -> str:
    if any(text.shown.strip() or text.sample.tool_calls for text in reading.samples):
        return ""
    return (
        ". The model ran out of tokens while thinking: raise thinking_tokens, or lower "
        "reasoning_effort"
    )


def _as(reading: ParsedBelief) -> str:
    return "" if reading.parsed == "text" else f" that can be read as {reading.parsed}"


def _votes_of_best(policy: Policy, reading: ParsedBelief, tools: Toolkit) -> int:
    if vote := vote_on(policy, reading, tools):
        return round(vote.confidence * len(reading.samples))
    labelled = zip(tools.clusters([reading.belief])[0], reading.samples, strict=True)
    return max(Counter(label for label, text in labelled if name_of(text)).values(), default=0)
