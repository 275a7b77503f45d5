"""The fourth step: each response's scores, and the confidence that a policy makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from prudent.core.belief import Belief
from prudent.core.sources import has_sources
from prudent.parsing.reading import Reading
from prudent.policy.answer import Claim
from prudent.policy.choosing import choose_responses
from prudent.policy.fields import vote_on
from prudent.policy.grounding import grounded_claims
from prudent.policy.policy import Policy, calibration_in_use, quantifiers_of
from prudent.policy.silence import why_silent
from prudent.policy.unsampled import is_unsampled
from prudent.quantifiers.applying import apply_quantifier
from prudent.quantifiers.base import Score
from prudent.quantifiers.grounded import held
from prudent.quantifiers.named import COMBINED, GROUNDEDNESS, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit

if TYPE_CHECKING:
    from prudent.parsing.field_vote import Vote
    from prudent.policy.weighing import Weighed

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
    _reading: Reading = field(repr=False, compare=False)
    _why_silent: str | None = field(repr=False)
    _tools: Toolkit = field(repr=False, compare=False)
    claims: tuple[Claim, ...] | None = None
    _backing: float = field(default=1, repr=False)
    _weighed: "Weighed | None" = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """As a row of `prudent quantify`."""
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
    policy: Policy, readings: Sequence[Reading], quantifiers: Sequence[str], tools: Toolkit
) -> list[Scored]:
    """`combined` is the calibrated policy's chance of being right."""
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
        why = why_silent(policy, reading, response, tools)
        is_held = GROUNDEDNESS in quantifiers and has_sources(reading.belief)
        claims = grounded_claims(held(reading.shown, response, tools)) if is_held else None
        read = (parsed, fields or None, reading, why, tools, claims, backing)
        scored.append(Scored(reading.belief, response, wanted, *read))
    return scored


def score_claims(policy: Policy, readings: Sequence[Reading], tools: Toolkit) -> list[Scored]:
    """Score each response claim by claim. No quantifier scores the whole."""
    from prudent.policy.weighing import weighed

    scored = score(policy, readings, (), tools)
    return [replace(r, _weighed=weighed(policy, r._reading, r.response, tools)) for r in scored]


def _shares(scores: Mapping[str, Score], vote: "Vote | None") -> dict[str, Score]:
    """Where fields vote, the weakest decides. A response that asserts nothing has no backing."""
    share = vote.confidence if vote else 0.0
    note = _FAILS_SCHEMA if vote and vote.passes_schema is False else None
    return {
        name: Score(share, note or score.note)
        for name, score in scores.items()
        if name in _OF_THE_VOTE and score.value is not None
    }


def _backing_of(policy: Policy, reading: Reading, response: str, tools: Toolkit) -> float:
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


def confidence_of(policy: Policy, scores: Mapping[str, Score], backing: float = 1) -> Score:
    if (calibration := calibration_in_use(policy)) is None:
        return scores[policy.quantifier]
    read = {name: scores[name] for name in calibration.calibrator.weights}
    chance = calibration.calibrator.chance({name: score.value for name, score in read.items()})
    chance = chance and chance * backing
    return Score(chance, "; ".join(score.note for score in read.values() if score.note) or None)
