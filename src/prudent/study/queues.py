"""Answers, claims and translations as piles to mark, and how near each is to a certificate.

No outlook reads a certifying label, so stopping when it looks good cannot spoil the certificate.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from prudent.core.errors import InputError
from prudent.core.segment import Segment
from prudent.core.settings.studies import DEFAULT_DELTA
from prudent.core.stats import digest, is_for_fitting
from prudent.guarantees.forecast import LIKELY
from prudent.guarantees.thresholds import fewest_answers
from prudent.study import claims, marks
from prudent.study.claims import answers_needed
from prudent.study.counting import labels_for, one_of_each_group, tickets_of
from prudent.study.evaluating import forecast_from
from prudent.study.marks import HeadedTexts, LabellingItem, LabellingProgress, LabellingQueue
from prudent.study.observing import Observed

_ENOUGH = "That is likely enough."
_OUT_OF_REACH = "So far, even the surest are wrong too often for this rate. Try a higher one."


def answer_queue(observed: Observed) -> LabellingQueue:
    rows, names = observed.observations, observed.observer.quantifiers
    keys, tickets = [*map(marks.key_of, rows)], tickets_of(rows)
    items = [*map(answer_item, marks.answer_cells(rows))]
    places = marks.first_tickets(rows)

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        last = max(map(places.__getitem__, given), default="")
        reached = [(row, key) for row, key, t in zip(rows, keys, tickets, strict=True) if t <= last]
        fitting = [
            r._replace(correct=given.get(k, False)) for r, k in reached if is_for_fitting(r.group)
        ]
        certifying = len({row.group for row, _ in reached if not is_for_fitting(row.group)})
        if (forecast := forecast_from(one_of_each_group(fitting), names)) is None:
            least = labels_for(fewest_answers(risk, DEFAULT_DELTA))
            said = f"It is too early to tell. It takes {least:,} marks at the very least."
            return LabellingProgress(min(len(given) / least, 0.5), said)
        chance = forecast.plan(certifying, risk, DEFAULT_DELTA).chance
        so_far = f"The chance of a certificate is about {chance:.0%}."
        if chance >= LIKELY:
            return LabellingProgress(1, f"{so_far} {_ENOUGH}")
        if (needed := forecast.questions_needed(risk, DEFAULT_DELTA, certifying + 1)) is None:
            return LabellingProgress(0, f"{so_far} {_OUT_OF_REACH}")
        more = _say_how_many_more(labels_for(needed - certifying), len(items) - len(given), "marks")
        return LabellingProgress(certifying / needed, f"{so_far} {more}")

    return LabellingQueue("answer", items, outlook)


def answer_item(cells: Mapping[str, str]) -> LabellingItem:
    after = _nonempty(("Known answers", cells["known answers"]), ("Context", cells["context"]))
    before = _nonempty(("Question", cells["prompt"]))
    return LabellingItem(cells, before, ("Answer", cells["response"]), after)


def claim_queue(observed: Observed) -> LabellingQueue:
    items, whole = [], dict[str, str]()
    for own in claims.claim_cells(observed.observations):
        whole = own if own["whole answer"] else whole  # a sheet has it beside the first claim only
        after = _nonempty(
            ("The whole answer", whole["whole answer"]), ("Context", whole["context"])
        )
        before = _nonempty(("Question", own["prompt"]))
        items.append(LabellingItem(own, before, ("Claim", own["claim"]), after))
    total = sum(bool(row.claims) for row in observed.observations)

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        rows = claims.wholly_marked(observed.observations, given)
        needed = answers_needed(rows, risk, DEFAULT_DELTA)
        so_far = f"Answers marked to their last claim: {len(rows):,}."
        if needed is None:
            return LabellingProgress(
                0, f"{so_far} That is too few to tell; expect a hundred or more."
            )
        if needed == math.inf:
            return LabellingProgress(0, f"{so_far} {_OUT_OF_REACH}")
        more = _say_how_many_more(math.ceil(needed - len(rows)), total - len(rows), "answers")
        return LabellingProgress(min(1, len(rows) / needed), f"{so_far} {more}")

    return LabellingQueue("claim", items, outlook)


def translation_queue(segments: Sequence[Segment]) -> LabellingQueue:
    [(name, count)] = Counter(str(segment.id) for segment in segments).most_common(1)
    if count > 1:
        raise InputError(f"the id '{name}' names {count:,} rows, so a mark could not find its own")
    items = [
        LabellingItem(
            {"correct": "", "src": s.src, "mt": s.mt, "id": str(s.id), "key": _key_of(s)},
            [("Source", s.src)],
            ("Translation", s.mt),
            _nonempty(("Reference", s.ref or "")),
        )
        for s in segments
    ]

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        """Count the bad rows. Stopping at a count is safe, as only their ranks are certified."""
        bad, needed = [*given.values()].count(False), fewest_answers(risk, DEFAULT_DELTA)
        said = f"It takes {needed:,} marked wrong, and you have {bad:,}."
        enough = " That is enough; more marks shorten the reading." * (bad >= needed)
        return LabellingProgress(min(1, bad / needed), said + enough)

    return LabellingQueue("translation", sorted(items, key=lambda item: item.key), outlook)


def _key_of(segment: Segment) -> str:
    return f"k{digest(str(segment.id), segment.src, segment.mt)}"


def _nonempty(*texts: tuple[str, str]) -> HeadedTexts:
    return [(heading, text) for heading, text in texts if text]


def _say_how_many_more(needed: int, left: int, unit: str) -> str:
    if needed <= 0:
        return _ENOUGH
    short = f" This file has only {left:,} more." * (needed > left)
    return f"About {needed:,} more {unit} would make it likely.{short}"
