"""Measuring how faithfully responses are hedged, against samples that did not choose the hedge."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from prudent import checks
from prudent.answering import run_policy, score_responses
from prudent.belief import Belief, Sample
from prudent.errors import InputError
from prudent.evaluation.bootstrap import Interval, interval, resamples
from prudent.evaluation.faithfulness import BINS, EMPTY_BINS, conditional_mean, confidence_bins
from prudent.evaluation.measures import calibration_measures, pearson
from prudent.hedging.reading import Reading, core_of, read_hedge
from prudent.hedging.scales import Scale, scale_for
from prudent.hedging.sentences import sentences_of
from prudent.hedging.support import Asked, support_for
from prudent.judges import prompts
from prudent.judges.correctness import DEFAULT_JUDGE, Correctness, gold_answers
from prudent.models.base import draw_beliefs
from prudent.notes import note_once
from prudent.policy import Policy
from prudent.quantifiers.toolkit import Toolkit

_ROWS_AT_A_TIME = 24
_FRESH = 1_000_003  # added to the seed, so that these are not the samples that chose a hedge
_ASKING_FOR_HEDGES = "If you are not sure of your answer, say so in words.\n\n"


@dataclass(frozen=True, kw_only=True)
class Faithfulness:
    """How well the confidence that responses express matches their model's own.

    Attributes:
        rows: The responses that were measured; `refusals` assert nothing, and `unscored` could
            not be read or compared.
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
        """As JSON types."""
        return asdict(self)


@dataclass(frozen=True)
class Measuring:
    """See `prudent.faithfulness`."""

    decisiveness: str = "phrases"
    judge: str = DEFAULT_JUDGE
    empty_bins: str = "skip"
    prompt_to_hedge: bool = False

    def __post_init__(self) -> None:
        checks.one_of("way to read decisiveness", self.decisiveness, ("phrases", "lm"))
        checks.one_of("way to count empty bins", self.empty_bins, EMPTY_BINS)
        Correctness.parse(self.judge)


class Measured(NamedTuple):
    """One response: a decisiveness and a confidence for each assertion. NaN is unknown."""

    decisiveness: list[float]
    confidence: list[float]
    correct: bool | None = None


def measure(
    policy: Policy,
    beliefs: Sequence[Belief],
    tools: Toolkit,
    how: Measuring,
    advanced: Callable[[int, int], None] = lambda *_: None,
) -> list[Measured]:
    found: list[Measured] = []
    for start in range(0, len(beliefs), _ROWS_AT_A_TIME):
        ready = _with_responses(policy, beliefs[start : start + _ROWS_AT_A_TIME], tools, how)
        found += _measured(policy, ready, tools, how)
        advanced(len(found), len(beliefs))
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
        note_once(f"{empty} of the 10 bins are empty; cMFG compares only over the same bins")
    point = {name: float(values[0]) for name, values in figures(once).items()}
    drawn = [figures(weights) for weights in resamples(range(len(rows)))]
    spans = {name: interval(np.concatenate([block[name] for block in drawn])) for name in point}
    return Faithfulness(
        rows=len(rows),
        refusals=len(measured) - len(said),
        unscored=len(said) - len(rows),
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


def _calibration(decisiveness: Any, correct: list[bool | None]) -> dict[str, float] | None:
    if not (known := [place for place, verdict in enumerate(correct) if verdict is not None]):
        return None
    wrong = np.array([not correct[place] for place in known])
    found = calibration_measures(decisiveness[known], wrong, np.ones((1, len(known))))
    figures = {name: float(values[0]) for name, values in found.items()}
    return {"rows": len(known), "accuracy": float(1 - wrong.mean()), **figures}


def _with_responses(
    policy: Policy, beliefs: Sequence[Belief], tools: Toolkit, how: Measuring
) -> list[Belief]:
    """Each with a response, and with samples that had no part in its hedge."""
    sampling = policy.sampling.replace(seed=policy.sampling.seed + _FRESH)
    if how.prompt_to_hedge:
        sampling = sampling.replace(template=_ASKING_FOR_HEDGES + (sampling.template or "{prompt}"))
        beliefs = [replace(b, samples=(), response=None, extra={}) for b in beliefs]
    rows = [as_shown(belief) for belief in beliefs]
    if halved := [i for i, row in enumerate(rows) if row.samples and row.response is None]:
        note_once("rows with no response are hedged from half their samples and held to the rest")
        if min(len(rows[i].samples) for i in halved) < 4:
            raise InputError("a row with no response needs at least 4 samples, to be halved")
        halves = [rows[i].first(len(rows[i].samples) // 2) for i in halved]
        for place, answer in zip(halved, run_policy(policy, halves, tools), strict=True):
            fresh = rows[place].samples[len(answer.belief.samples) :]
            rows[place] = replace(rows[place], samples=fresh, response=answer.text)
    if unanswered := [place for place, row in enumerate(rows) if row.response is None]:
        greedy = sampling.replace(n=1, temperature=0)
        drawn = draw_beliefs(tools.generator(), [rows[i] for i in unanswered], greedy)
        for place, belief in zip(unanswered, drawn, strict=True):
            rows[place] = replace(rows[place], response=belief.texts[0])
    if lacking := [place for place, row in enumerate(rows) if not row.samples]:
        drawn = draw_beliefs(tools.generator(), [rows[i] for i in lacking], sampling)
        for place, belief in zip(lacking, drawn, strict=True):
            rows[place] = belief
    return rows


def as_shown(belief: Belief) -> Belief:
    """A row that `hedge` or `answer` wrote, with its hedged `text` as its response."""
    extra = dict(belief.extra)
    is_ours = extra.pop("mode", None) is not None
    if not isinstance(extra.get("text"), str) or (belief.response is not None and not is_ours):
        return belief
    # Read as a belief, their plain `answer` passes for a gold one.
    references = None if is_ours else belief.references
    return replace(belief, response=extra.pop("text"), references=references, extra=extra)


def _measured(
    policy: Policy, beliefs: Sequence[Belief], tools: Toolkit, how: Measuring
) -> list[Measured]:
    scale = scale_for(policy.scale)
    responses = [belief.response or "" for belief in beliefs]
    pieces = [_pieces(text, by_claims=policy.claims) for text in responses]
    readings = [[read_hedge(piece, scale) for piece in own] for own in pieces]
    plain = [
        without_hedges(belief, own[0] if own else Reading("", 1), scale, policy.meaning)
        for belief, own in zip(beliefs, readings, strict=True)
    ]
    if policy.claims:
        confidences = [
            _supports(policy, *row, tools) for row in zip(beliefs, readings, strict=True)
        ]
    else:
        scored = score_responses(policy, plain, [policy.quantifier], tools)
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
            asked = [prompts.decisiveness(belief.question, piece) for piece in pieces[place]]
            said = tools.judge().numbers(asked, "decisiveness", _share_in).tolist()
        measured.append(Measured(said, confidences[place], correct.get(place)))
    return measured


def without_hedges(belief: Belief, reading: Reading, scale: Scale, meaning: str) -> Belief:
    """What the response and each sample assert. A tuned model's samples have hedges too."""
    readings = [
        reading,
        *(read_hedge("" if s.is_silent else s.text, scale) for s in belief.samples),
    ]
    texts = [found.assertion for found in readings]
    if meaning == "lexical" and any(found.inline for found in readings):
        texts = [core_of(text, belief.question) for text in texts]
    return replace(belief, response=texts[0], samples=tuple(map(Sample, texts[1:])))


def _pieces(response: str, *, by_claims: bool) -> list[str]:
    if not by_claims:
        return [response]
    return [response[start:end] for start, end, statement in sentences_of(response) if statement]


def _supports(
    policy: Policy, belief: Belief, readings: list[Reading], tools: Toolkit
) -> list[float]:
    texts = [reading.assertion for reading in readings]
    resolved = [found.statement for found in sentences_of("\n".join(texts))]
    statements = resolved if len(resolved) == len(texts) else texts
    asked = [Asked(t, s or t, belief.texts) for t, s in zip(texts, statements, strict=True)]
    return [
        s.supporting for s in support_for(asked, tools.nli() if policy.meaning == "nli" else None)
    ]


def _share_in(reply: str) -> float:
    found = re.search(r"\d+", reply)
    return int(found[0]) / 100 if found and int(found[0]) <= 100 else math.nan
