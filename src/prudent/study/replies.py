"""Calibrating the verdicts of `check`, on replies that the user logged and labelled.

Every signal is taken on every row, so that stopping can be replayed for any weights and threshold.
The weights are learned on the fitting rows alone.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from prudent.beliefs.belief import Belief, has_sources
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.core.survey import Fact, Survey
from prudent.formats.beliefs import logged_reply
from prudent.guarantees.calibrator import Calibrator, fit_calibrator
from prudent.policy.certificate import REPLIES
from prudent.policy.check import inquire, reply_of, sample_limit
from prudent.policy.inputs import NOBODY
from prudent.policy.settling import WEIGHTS, Evidence, Scales, path_of
from prudent.policy.signals import NOTHING_TO_DOUBT, REVIEW, SAMPLES, Inquiry, as_read
from prudent.study.counting import require_both_labels
from prudent.study.observing import Observation, Observer, refuse_sheet

Record = Mapping[str, float | None]
"""Every signal on one row: the free evidence, `reviewed`, and `agreeing K` for each count K."""


@dataclass(frozen=True, kw_only=True)
class ReplyObserver(Observer):
    """Takes every signal on each row's own reply."""

    def admit(self, belief: Belief) -> Belief:
        refuse_sheet(belief)
        reply_of(belief)  # which refuses a row that has none
        if logged_reply(belief) and (self.pipeline.model or belief.extra.get("chosen")):
            return replace(belief, samples=(), origin=None)  # a log has only the first few
        if self.pipeline.model is not None and belief.samples and belief.origin is None:
            warn_once("the rows have samples that Prudent did not draw, so it draws its own")
            return replace(belief, samples=())
        return belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        yield from self.grouping_facts(belief)
        yield from self.labelling.facts(belief) if self.labelling else ()
        yield "source", json.dumps({"drawn by": NOBODY, "model": None})  # the traits say who drew
        if not has_sources(as_read(belief)) or belief.samples:
            yield "samples", str(len(belief.samples))
        if belief.samples and belief.origin:
            yield "sampling", json.dumps(belief.origin.sampling.replace(n=1, seed=0).to_dict())

    def surveyed(self, survey: Survey) -> Self:
        """Draw as the saved samples were drawn. With no model, use as many as every row has."""
        self.require_usable(survey)
        policy, counts = self.pipeline.policy, [*map(int, survey.values("samples"))]
        if drawn := survey.values("sampling"):
            own = {name: getattr(policy.sampling, name) for name in ("n", "seed", "max_tokens")}
            policy = policy.replace(sampling=Sampling().replace(**json.loads(drawn[0]) | own))
        fewest = min(counts, default=0)
        if self.pipeline.model is None and SAMPLES in policy.signals and fewest < policy.sampling.n:
            policy = policy.replace(**sample_limit(policy, fewest))
            if any(counts):
                warn_once(
                    f"some rows have only {fewest} samples, so the policy draws no more than that; "
                    "name the `model` to draw the rest"
                )
        return replace(
            self.with_families(survey),
            pipeline=replace(self.pipeline, policy=policy),
            labelling=self.labelling and self.labelling.surveyed(survey),
        )

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        return [*map(self._observed, beliefs)]

    def _observed(self, belief: Belief) -> Observation:
        inquiry = inquire(self.pipeline, belief, reply_of(belief))
        first, *later = inquiry.path()
        if inquiry.failure:  # a row that was left out or half read could hide a hard case
            raise InputError(f"{inquiry.failure}; mend that, or leave the review out of `signals`")
        for note in (own for own in inquiry.notes if own != NOTHING_TO_DOUBT):
            warn_once(note)
        record = first._asdict() | {"reviewed": later[-1].review if later else None}
        record |= {f"agreeing {then.drawn}": then.agreeing for then in later if then.drawn}
        reading = inquiry.tools.read(inquiry.reading.belief)  # a judge compares its answer
        [label] = self.labels([reading.belief], [inquiry.response], [reading])
        # The samples are left out, as a sequential calibration may draw them afresh at each try.
        asked = replace(belief, samples=())
        row = self.record(asked, inquiry.response, inquiry.reason, record, label)
        return row._replace(traits=_under_both_names(inquiry))


def _under_both_names(inquiry: Inquiry) -> dict[str, list[str]]:
    """Return the traits. A model that was asked by an alias also counts under its replies' name.

    That is the name by which `check` asks it later, as with gpt-4o and gpt-4o-2024-08-06.
    """
    traits, origin = inquiry.traits(), inquiry.belief.origin
    served = {sample.extra.get("model") for sample in inquiry.belief.samples}
    if origin and served == {*traits[REPLIES]} != set():
        names = str(origin.id), str(replace(origin.id, name=traits[REPLIES][0]))
        for signal in traits.keys() & {REVIEW, SAMPLES}:
            traits[signal] = sorted({*traits[signal], traits[signal][0].replace(*names)})
    return traits


@dataclass(frozen=True)
class Stopped(Calibrator):
    """Weights whose `chance` for a record is the highest threshold at which it is accepted."""

    min_gain: float = 0
    _levels: dict[tuple[float | None, ...], float | None] = field(
        default_factory=dict, repr=False, compare=False
    )

    @classmethod
    def of(cls, weights: Calibrator, min_gain: float) -> Self:
        return cls(weights.weights, weights.intercept, weights.steps, min_gain)

    @cached_property
    def plain(self) -> Calibrator:
        return Calibrator(self.weights, self.intercept, self.steps)

    @property
    def scales(self) -> Scales:
        return Scales(self.plain, self.min_gain)

    def chance(self, scores: Record) -> float | None:
        if (key := tuple(scores.values())) not in self._levels:
            scales = self.scales
            self._levels[key] = scales.level(replayed(scores, scales))
        return self._levels[key]

    def stopped_at(self, record: Record, threshold: float) -> Evidence:
        """Return the evidence with which the verdict on a record is settled."""
        scales = self.scales
        return next(e for e in replayed(record, scales) if scales.is_settled(e, threshold))

    def confidences(self, rows: Sequence[Observation], bars: Sequence[float]) -> list[float | None]:
        """Return the confidence that each row's verdict would show, at that row's threshold."""
        settled = map(self.stopped_at, (row.scores for row in rows), bars)
        return [*map(self.scales.confidence, settled)]


def replayed(record: Record, scales: Scales) -> Iterator[Evidence]:
    """Yield the evidence after each signal that these scales use, from a row's record."""
    first = Evidence(*(record[name] for name in Evidence._fields))  # type: ignore[arg-type]
    return path_of(
        scales.usable(first),
        lambda: record["reviewed"],
        lambda known: record[f"agreeing {known.drawn + 1}"],
    )


def fit_weights(fitting: Sequence[Observation], kind: str, min_gain: float) -> Stopped:
    """Fit one set of weights to the evidence at every point where a verdict could stop."""
    paths = [
        (row, [own for own in replayed(row.scores, Scales(None, 0)) if own.has_signal])
        for row in fitting
        if row.abstain_reason is None
    ]
    if paths and not any(path for _, path in paths):
        raise InputError(
            "the rows give no signal to calibrate; add each reply's documents as 'context' or its "
            "log-probabilities, or name the `model` that wrote the replies"
        )
    require_both_labels([row for row, path in paths if path])
    scores = [evidence.scores for _, path in paths for evidence in path]
    right = np.array([row.correct for row, path in paths for _ in path], dtype=bool)
    columns = {name: np.array([own[name] for own in scores]) for name in WEIGHTS}
    fitted = fit_calibrator(columns, right, lambda _: 1, kind)
    weights = {name: weight for name, weight in fitted.weights.items() if weight}
    if not weights:
        warn_once(
            "no signal predicts the errors in these rows, so the policy cannot tell right replies"
            " from wrong ones"
        )
    # What the rows never showed, such as a contradicted reply, must still count when it comes.
    used = {"context", *(name.rpartition(" ")[0] for name in weights)}
    unseen = [n for n in WEIGHTS if n.rpartition(" ")[0] in used and not columns[n].any()]
    weights |= {name: WEIGHTS[name] for name in unseen}
    return Stopped.of(replace(fitted, weights=weights), min_gain)
