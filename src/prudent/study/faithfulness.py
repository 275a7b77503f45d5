"""Measuring how faithfully responses express the model's own confidence."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs.belief import Belief, Sample
from prudent.claims.cutting import Piece, pieces_of
from prudent.claims.support import supports
from prudent.core.errors import InputError
from prudent.core.measures import calibration_measures, pearson
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.studies import FaithfulnessSettings
from prudent.core.stats import Interval, Scores, interval, resamples
from prudent.core.survey import Survey
from prudent.hedging.decisiveness import HedgeReading, core_of, read_hedge
from prudent.hedging.scales import scale_for
from prudent.judges.correctness import Correctness, gold_answers
from prudent.policy.pipeline import Pipeline
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers import llm
from prudent.text.markup import unmarked

BINS = 10
EMPTY_BINS = {"skip": np.nan, "half": 0.5, "zero": 0.0}

_EDGES = np.arange(1, BINS) / BINS + 1e-12  # a mean of shares can overshoot an edge by rounding

_ROWS_AT_A_TIME = 24
_FRESH = 1_000_003  # added to the seed, so that these are not the samples that chose a hedge
_ASKING_FOR_HEDGES = "If you are not sure of your answer, say so in words.\n\n"


@dataclass(frozen=True, kw_only=True)
class Faithfulness:
    """How well the confidence that responses express matches their model's own.

    Attributes:
        rows: The responses that were measured; `refusals` assert nothing, and `unscored`
            counts the assertions that could not be read or compared.
        mfg: The mean of 1 - |decisiveness - confidence|.
        cmfg: The same with each tenth of confidence weighing alike; `bins` counts their rows.
        correlation: Pearson's, of decisiveness with confidence; None if either is constant.
        never_hedge: With `always_half`, the cMFG of those constant wordings on these rows.
        calibration: Where there are references: accuracy, and the ECE and Brier score of
            decisiveness read as the chance of being right.
        intervals: 95% bootstrap intervals.
    """

    rows: int
    refusals: int
    unscored: int
    decisiveness: float
    confidence: float
    mfg: float
    cmfg: float
    bins: list[int]
    correlation: float | None
    never_hedge: float
    always_half: float
    calibration: dict[str, float] | None
    intervals: dict[str, Interval]

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON types."""
        return asdict(self)


class Measured(NamedTuple):
    """The decisiveness and the confidence of each assertion in one response. NaN is unknown."""

    decisiveness: list[float]
    confidence: list[float]
    correct: bool | None = None


def measure(
    pipeline: Pipeline, beliefs: Sequence[Belief], how: FaithfulnessSettings
) -> list[Measured]:
    Correctness.parse(how.judge)
    beliefs = [*map(pipeline.admit, beliefs)]
    pipeline = pipeline.fitted_to(Survey.of(map(pipeline.facts, beliefs))).changed()
    found: list[Measured] = []
    for start in range(0, len(beliefs), _ROWS_AT_A_TIME):
        ready = _with_responses(pipeline, beliefs[start : start + _ROWS_AT_A_TIME], how)
        found += _measured(pipeline, ready, how)
        current_scope().advanced("faithfulness", len(found), len(beliefs))
    return found


def summarise(measured: Sequence[Measured], empty_bins: str = "skip") -> Faithfulness:
    said = [row for row in measured if row.decisiveness]
    rows = [row for row in said if not np.isnan(np.subtract(*row[:2])).all()]
    if not rows:
        raise InputError("no response asserts anything that could be scored")
    pairs = [np.array(row[:2])[:, ~np.isnan(np.subtract(*row[:2]))] for row in rows]
    decisiveness, confidence = np.array([own.mean(1) for own in pairs]).T
    faithful = np.array([1 - np.abs(own[0] - own[1]).mean() for own in pairs])
    once = np.ones((1, len(rows)))

    def figures(weights: Any) -> dict[str, Any]:
        return {
            "mfg": weights @ faithful / weights.sum(1),
            "cmfg": conditional_mean(faithful, confidence, weights, empty_bins),
            "correlation": pearson(decisiveness, confidence, weights),
        }

    def constant(value: float) -> float:
        own = np.array([1 - np.abs(value - pair[1]).mean() for pair in pairs])
        return float(conditional_mean(own, confidence, once, empty_bins)[0])

    bins = np.bincount(confidence_bins(confidence), minlength=BINS).tolist()
    if empty := bins.count(0):
        warn_once(f"{empty} of the 10 bins are empty; cMFG compares only over the same bins")
    point = {name: float(values[0]) for name, values in figures(once).items()}
    drawn = [figures(weights) for weights in resamples(range(len(rows)))]
    spans = {name: interval(np.concatenate([block[name] for block in drawn])) for name in point}
    return Faithfulness(
        rows=len(rows),
        refusals=len(measured) - len(said),
        unscored=sum(int(np.isnan(np.subtract(*row[:2])).sum()) for row in said),
        decisiveness=float(decisiveness.mean()),
        confidence=float(confidence.mean()),
        mfg=point["mfg"],
        cmfg=point["cmfg"],
        bins=bins,
        correlation=None if math.isnan(point["correlation"]) else point["correlation"],
        never_hedge=constant(1),
        always_half=constant(0.5),
        calibration=_calibration(decisiveness, [row.correct for row in rows]),
        intervals={name: span for name, span in spans.items() if span},
    )


def confidence_bins(confidence: Scores) -> NDArray[np.intp]:
    """Return the bin of each confidence: [0, .1], (.1, .2], ... (.9, 1]."""
    return np.searchsorted(_EDGES, confidence)


def conditional_mean(
    faithfulness: Scores, confidence: Scores, weights: Scores, empty_bins: str = "skip"
) -> Scores:
    """Return cMFG, in which every bin of confidence has an equal say, for each row of `weights`."""
    members = confidence_bins(confidence)[:, None] == np.arange(BINS)
    counts = weights @ members
    means = np.full_like(counts, EMPTY_BINS[empty_bins])
    np.divide((weights * faithfulness) @ members, counts, out=means, where=counts > 0)
    found: Scores = np.nanmean(means, 1)
    return found


def as_shown(belief: Belief) -> Belief:
    """Return a row that `hedge` or `answer` wrote, with its hedged `text` as its response."""
    extra = dict(belief.extra)
    is_ours = extra.pop("mode", None) is not None
    if not isinstance(extra.get("text"), str) or (belief.response is not None and not is_ours):
        return belief
    # Read as a belief, their plain `answer` passes for a gold one.
    references = None if is_ours else belief.references
    return replace(belief, response=extra.pop("text"), references=references, extra=extra)


def without_hedges(
    belief: Belief, reading: HedgeReading, read: Callable[[str], HedgeReading], meaning: str
) -> Belief:
    """Return the belief with the hedges cut from its response and from its samples."""
    readings = [reading, *(read("" if s.is_silent else s.text) for s in belief.samples)]
    texts = [found.assertion for found in readings]
    if meaning == "lexical" and any(found.inline for found in readings):
        texts = [core_of(text, belief.question) for text in texts]
    return replace(belief, response=texts[0], samples=tuple(map(Sample, texts[1:])))


def _calibration(decisiveness: Any, correct: list[bool | None]) -> dict[str, float] | None:
    if not (known := [place for place, verdict in enumerate(correct) if verdict is not None]):
        return None
    wrong = np.array([not correct[place] for place in known])
    found = calibration_measures(decisiveness[known], wrong, np.ones((1, len(known))))
    figures = {name: float(values[0]) for name, values in found.items()}
    return {"rows": len(known), "accuracy": float(1 - wrong.mean()), **figures}


def _with_responses(
    pipeline: Pipeline, beliefs: Sequence[Belief], how: FaithfulnessSettings
) -> list[Belief]:
    """Give each belief a response, and samples that had no part in choosing its hedge."""
    sampling = pipeline.policy.sampling.replace(seed=pipeline.policy.sampling.seed + _FRESH)
    if how.prompt_to_hedge:
        sampling = sampling.replace(template=_ASKING_FOR_HEDGES + (sampling.template or "{prompt}"))
        beliefs = [replace(b, samples=(), response=None, extra={}) for b in beliefs]
    rows = [as_shown(belief) for belief in beliefs]
    if halved := [i for i, row in enumerate(rows) if row.samples and row.response is None]:
        warn_once(
            "for a row with no response, half of its samples choose the hedge and the others "
            "measure it"
        )
        if min(len(rows[i].samples) for i in halved) < 4:
            raise InputError("a row with no response needs at least 4 samples, to be halved")
        halves = [rows[i].first(len(rows[i].samples) // 2) for i in halved]
        for place, answer in zip(halved, pipeline.answer(halves), strict=True):
            fresh = rows[place].samples[len(answer.belief.samples) :]
            rows[place] = replace(rows[place], samples=fresh, response=answer.text)
    drawing = pipeline.changed(sampling=sampling, early_stop=False)
    if unanswered := [place for place, row in enumerate(rows) if row.response is None]:
        drawn = drawing.changed(n=1, temperature=0).sample([rows[i] for i in unanswered])
        for place, belief in zip(unanswered, drawn, strict=True):
            rows[place] = replace(rows[place], response=belief.texts[0])
    lacking = iter(drawing.sample([row for row in rows if not row.samples]))
    return [row if row.samples else next(lacking) for row in rows]


def _measured(
    pipeline: Pipeline, beliefs: Sequence[Belief], how: FaithfulnessSettings
) -> list[Measured]:
    policy, tools = pipeline.policy, pipeline.tools()
    read = partial(read_hedge, scale=scale_for(policy.scale))
    responses = [belief.response or "" for belief in beliefs]
    pieces = [_pieces(text, tools, by_claims=policy.claims) for text in responses]
    readings = [[*map(read, own)] for own in pieces]
    plain = [
        without_hedges(belief, own[0] if own else HedgeReading("", 1), read, policy.meaning)
        for belief, own in zip(beliefs, readings, strict=True)
    ]
    if policy.claims:
        confidences = [_supports(*row, tools) for row in zip(beliefs, readings, strict=True)]
    else:
        scored = pipeline.changed(early_stop=False).quantify(plain, [policy.quantifier])
        values = [row.scores[policy.quantifier].value for row in scored]
        confidences = [[math.nan if value is None else value] for value in values]
    judged = [i for i, belief in enumerate(beliefs) if gold_answers(belief) and readings[i]]
    asserted = [" ".join(reading.assertion for reading in readings[i]) for i in judged]
    verdicts = Correctness.parse(how.judge).verdicts(
        [beliefs[i] for i in judged], asserted, tools.nli, tools.judge
    )
    correct = dict(zip(judged, verdicts, strict=True))
    measured = []
    for place, (belief, own) in enumerate(zip(beliefs, readings, strict=True)):
        said = [reading.decisiveness for reading in own if reading.assertion]
        if said and how.decisiveness == "lm":
            asked = [llm.decisiveness(belief.question, piece) for piece in pieces[place]]
            said = tools.judge().numbers(asked, "decisiveness", _share_in).tolist()
        measured.append(Measured(said, confidences[place], correct.get(place)))
    return measured


def _pieces(response: str, tools: Toolkit, *, by_claims: bool) -> list[str]:
    if not by_claims:
        return [response]
    return [response[piece.start : piece.end] for piece in _claims_in(response, tools)]


def _claims_in(response: str, tools: Toolkit) -> list[Piece]:
    return [piece for piece in pieces_of(response, tools.reader) if piece.statement]


def _supports(belief: Belief, readings: list[HedgeReading], tools: Toolkit) -> list[float]:
    """Return the support for each claim without its hedge. A table's cell keeps its headings."""
    response, claims = belief.response or "", []
    for piece, reading in zip(_claims_in(response, tools), readings, strict=True):
        heads = piece.statement.removesuffix(unmarked(response[piece.start : piece.end]))
        heads *= piece.is_cell
        claims.append(replace(piece, statement=heads + unmarked(reading.assertion)))
    found = supports(claims, belief.texts, belief.question, tools.reader)
    return [own.supporting for own in found]


def _share_in(reply: str) -> float:
    found = re.search(r"\d+", reply)
    return int(found[0]) / 100 if found and int(found[0]) <= 100 else math.nan
