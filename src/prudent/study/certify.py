"""Finding a threshold for each group, from people's labels or with a judge's help."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from scipy.stats import mannwhitneyu

from prudent.core.errors import InputError, UnreachableError
from prudent.core.notes import warn_once
from prudent.core.stats import Scores
from prudent.guarantees.assisted import Judged, assisted_p_values, help_at
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.guarantees.thresholds import fewest_answers, p_values, tally, widest_certified
from prudent.study.counting import FEWEST_TO_FIT, Counted, labels_for, part_of, promise
from prudent.study.observing import Observation

_LEAST_GAP = 0.4  # between people's pass rates where the judge passes and where it fails
_SURPRISE = 1e-4


def filled_in(fitting: Sequence[Observation]) -> list[Observation]:
    """To fit on: people's labels, and where the judge is any good, guesses at them for the rest.

    A guess is drawn at the rate at which people pass what the judge passes, or fails.
    """
    marked = [row for row in fitting if row.is_marked]
    known = [row for row in marked if row.abstain_reason is None]
    said = [[row.correct for row in known if bool(row.judged) is v] for v in (False, True)]
    rates = [(sum(map(bool, own)) + 0.5) / (len(own) + 1) for own in said]
    if rates[True] - rates[False] < _LEAST_GAP:
        return marked
    luck = np.random.default_rng(0).random(len(fitting)).tolist()
    return [
        row if row.is_marked else row._replace(correct=drawn < rates[bool(row.judged)])
        for row, drawn in zip(fitting, luck, strict=True)
    ]


def judged(calibrator: Calibrator, rows: Sequence[Observation]) -> Judged:
    """Shuffled, as a bet must not meet a question's repeats in a run."""
    order = np.random.default_rng(0).permutation(len(rows))
    flags = np.array([(not row.judged, row.is_marked) for row in rows], dtype=bool).reshape(-1, 2)
    confidence, wrong = part_of(calibrator, rows)
    return Judged(confidence[order], wrong[order], flags[order, 0], flags[order, 1])


def require_random_share(rows: Judged) -> None:
    """People tend to label what looks doubtful, or what looks good."""
    answerable = ~np.isnan(rows.confidence)
    for name, values in (("confidence", rows.confidence), ("judge's verdict", rows.judged_wrong)):
        sides = [values[answerable & side] * 1.0 for side in (rows.is_marked, ~rows.is_marked)]
        if all(map(len, sides)) and mannwhitneyu(*sides, method="asymptotic").pvalue < _SURPRISE:
            raise InputError(
                f"the rows that people labelled differ from the rest in their {name}, so they are "
                "no random share; draw one with `prudent label`"
            )


AT_BEST = "even the surest answers may well be wrong more often than that"
GO_ON = "add them under `sequential`, as each plain try is another chance of a false certificate"


@dataclass(frozen=True)
class Certifier:
    """Rows that people did not mark are given to it only where a judge helps."""

    calibrator: Calibrator
    fitting: Sequence[Observation]
    risk: float
    delta: float

    def thresholds(self, groups: dict[str, Counted]) -> dict[str, float | None]:
        """Delta is shared among the groups that have enough rows to stand a chance."""
        fewest = fewest_answers(self.risk, self.delta)
        tried = [group for group, counted in groups.items() if marked_in(counted) >= fewest]
        found = {g: self._threshold(g, groups[g], self.delta / len(tried)) for g in tried}
        return dict.fromkeys(groups) | found

    def forecast(self, group: str) -> Forecast:
        """From the group's own fitting rows, unless they are too few."""
        own = part_of(self.calibrator, [row for row in self.fitting if row.by == group])
        is_enough = (~np.isnan(own.confidence)).sum() >= FEWEST_TO_FIT
        return Forecast(*(own if is_enough else part_of(self.calibrator, self.fitting)))

    def note_help(self, counted: Counted, threshold: float) -> None:
        fitting = judged(self.calibrator, self.fitting)
        rows = judged(self.calibrator, next(iter(counted.values())))
        if found := help_at(threshold, fitting, rows, self.risk):
            marked = (rows.is_marked & (rows.confidence >= threshold)).sum()
            saved = labels_for((found.labels / marked - 1) * rows.is_marked.sum())
            warn_once(f"the judge's labels are worth about {saved:,} more of people's")
        else:
            warn_once(
                "the judge saves none of people's labels here, as they are few or it often differs "
                "from them, so theirs alone were counted"
            )

    def explain_failure(self, groups: dict[str, Counted], by: str | None) -> NoReturn:
        """Its figures are from the forecast: trying other risks would spend delta again."""
        group = max(groups, key=lambda name: marked_in(groups[name]))
        counted, risk, delta = groups[group], self.risk, self.delta / len(groups)
        total, own = sum(map(marked_in, groups.values())), max(1, marked_in(counted))
        where = f"on these {total:,} questions" + (f" for any one {by}" if by else "")
        failed = f"{promise(risk, self.delta)} is not certified {where}"
        if len(counted) > 1 and self._fails_by_request(counted):
            raise UnreachableError(
                f"{failed}: the questions that repeat are wrong too often, so more labels may not "
                "help; mend those answers, or promise only for distinct ones with `unit` question"
            )
        raise UnreachableError(f"{failed}: {advice(self.forecast(group), own, total, risk, delta)}")

    def _threshold(self, group: str, counted: Counted, delta: float) -> float | None:
        forecast = self.forecast(group)
        weights = forecast.plan(marked_in(counted), self.risk, delta).weights
        p = [self._p_values(rows, forecast.thresholds, delta) for rows in counted.values()]
        place = int(widest_certified(np.max(p, axis=0), weights, delta))
        return None if place < 0 else float(forecast.thresholds[place])

    def _p_values(self, rows: Sequence[Observation], thresholds: Scores, delta: float) -> Scores:
        if all(row.is_marked for row in rows):
            return p_values(*tally(*part_of(self.calibrator, rows), thresholds), self.risk)
        fitting, held_out = (judged(self.calibrator, own) for own in (self.fitting, rows))
        require_random_share(held_out)
        return assisted_p_values(thresholds, fitting, held_out, self.risk, delta)

    def _fails_by_request(self, counted: Counted) -> bool:
        """Whether some threshold looks good by question, and none does by request."""
        grid = Forecast(*part_of(self.calibrator, self.fitting)).thresholds
        marked = ([row for row in rows if row.is_marked] for rows in counted.values())
        tallies = (tally(*part_of(self.calibrator, rows), grid) for rows in marked)
        once, always = (errors < self.risk * answered for answered, errors in tallies)
        return bool(once.any() and not always.any())


def marked_in(counted: Counted) -> int:
    return sum(row.is_marked for row in next(iter(counted.values())))


def require_enough(questions: int, risk: float, delta: float) -> None:
    if questions < (fewest := fewest_answers(risk, delta)):
        raise UnreachableError(
            f"{promise(risk, delta)} is not certified: it takes at least {fewest:,} certifying "
            f"answers, even if all are right, and there are {questions:,}; label about "
            f"{labels_for(fewest - questions):,} more questions at the very least, and use "
            "`sequential` if you may have to add more after that"
        )


def advice(
    forecast: Forecast, own: int, total: int, risk: float, delta: float, then: str = GO_ON
) -> str:
    """For a group that has `own` of the `total` certifying questions."""
    needed = forecast.questions_needed(risk, delta, at_least=math.ceil(1.2 * own))
    more = f"more labels may not help, as {AT_BEST}; if you try, {then}"
    if needed is not None:
        count = labels_for((needed - own) * max(1, total / own))
        more = f"about {count:,} more labelled questions would likely do; {then}"
    higher = (points / 100 for points in range(math.floor(risk * 100 + 1e-9) + 1, 100))
    likely = next((r for r in higher if forecast.plan(own, r, delta).chance >= LIKELY), None)
    return (
        more if likely is None else f"`risk` {likely:g} can be certified now, most likely; {more}"
    )
