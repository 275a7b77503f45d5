"""Calibrating again and again as labels come in, with one delta for all the tries.

The first try fixes the calibrator and the thresholds. After it nothing is fitted, so every new row
certifies.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prudent.core.errors import InputError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.stats.split import DIGEST_LENGTH, digest, digests_in
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import Forecast
from prudent.guarantees.ledger import Ledger, Track
from prudent.study.certifying import AT_BEST, Certifier, marked_in
from prudent.study.counting import Pool, shuffled
from prudent.study.observing import Observation
from prudent.study.parts import part_of
from prudent.study.target import promise

AFRESH = "or start afresh, on new labels and with another `output`"

_HALF = DIGEST_LENGTH // 2


def first_try(
    rows: Sequence[Observation], pool: Pool, certifier: Certifier, asked: Mapping[str, Any]
) -> Ledger:
    """Unless a unit was asked for both are counted, as repeats may come later."""
    pool = pool if pool.units == (asked["unit"],) else pool._replace(units=("question", "request"))
    sizes = dict.fromkeys(sorted({row.by for row in rows}), 0)
    sizes |= {group: marked_in(counted) for group, counted in pool.by_group().items()}
    risk, delta = certifier.risk, certifier.delta / len(sizes)
    tracks = {g: Track.planned(certifier.forecast(g), n, risk, delta) for g, n in sizes.items()}
    spent = "".join(sorted({row.question for row in certifier.fitting}))
    empty = Ledger(asked=asked, tries=0, rows="", spent=spent, tracks=tracks)
    return _after(empty, [row for row in rows if row.is_marked], pool, certifier.calibrator)


def next_try(
    rows: Sequence[Observation], ledger: Ledger, calibrator: Calibrator, asked: Mapping[str, Any]
) -> Ledger:
    if changed := difference(ledger.asked, asked):
        raise InputError(f"the earlier tries had {changed}; keep their settings, {AFRESH}")
    new, spent = _new_among(rows, ledger), set(digests_in(ledger.spent))
    if unknown := sorted({row.by for row in new} - ledger.tracks.keys()):
        warn_once(f"{unknown[0]!r} was not in the first try, so it can get no threshold")
    counted = {row.group for row in rows if row.question in spent}
    families = [row for row in shuffled(rows) if row.group not in counted]
    units = tuple(next(iter(ledger.tracks.values())).counts)
    return _after(ledger, new, Pool(families, new, units), calibrator)


def thresholds_of(ledger: Ledger) -> dict[str, float | None]:
    risk, delta = ledger.asked["risk"], ledger.asked["delta"] / len(ledger.tracks)
    places = {group: track.place(risk, delta) for group, track in ledger.tracks.items()}
    return {g: None if at < 0 else ledger.tracks[g].thresholds[at] for g, at in places.items()}


def why_pending(ledger: Ledger, rows: Sequence[Observation], calibrator: Calibrator) -> str:
    """Any label may go into this forecast, as no choice of when to try can void the certificate."""
    risk, delta = ledger.asked["risk"], ledger.asked["delta"]
    rows = [row for row in rows if row.is_marked]
    group, size = Counter(row.by for row in rows if row.by in ledger.tracks).most_common(1)[0]
    track, own = ledger.tracks[group], part_of(calibrator, [r for r in rows if r.by == group])
    forecast = Forecast(*own, np.array(track.thresholds), seen=size / (size + 100))
    needed = track.questions_needed(forecast, risk, delta / len(ledger.tracks))
    more = f"more labels may not help, as {AT_BEST}"
    if needed is not None:
        more = f"about {round(needed * len(rows) / size):,} more labelled questions would likely do"
    return (
        f"{promise(risk, delta)} is not certified yet, on {len(rows):,} rows at try "
        f"{ledger.tries}: {more}; add them to the same rows and run this again, and until then "
        "the policy abstains"
    )


def _after(ledger: Ledger, new: Sequence[Observation], pool: Pool, fit: Calibrator) -> Ledger:
    groups, nothing = pool.by_group(), {unit: list[Observation]() for unit in pool.units}
    tracks = {
        group: track.after(
            {unit: part_of(fit, rows) for unit, rows in groups.get(group, nothing).items()},
            ledger.asked["risk"],
        )
        for group, track in ledger.tracks.items()
    }
    spent = {row.question for counted in groups.values() for row in counted.get("question", ())}
    return replace(
        ledger,
        tries=ledger.tries + 1,
        rows="".join(sorted([*digests_in(ledger.rows), *map(_fingerprint, new)])),
        spent="".join(sorted({*digests_in(ledger.spent), *spent})),
        tracks=tracks,
    )


def _new_among(rows: Sequence[Observation], ledger: Ledger) -> list[Observation]:
    """Every earlier row must be there as it was, in any order."""
    waiting, new = Counter(digests_in(ledger.rows)), []
    for row in rows:
        if row.is_marked and waiting[key := _fingerprint(row)]:
            waiting[key] -= 1
        elif row.is_marked:
            new.append(row)
    if lost := +waiting:
        questions = {key[:_HALF] for key in lost}
        edited = next((row for row in new if row.question[:_HALF] in questions), None)
        example = f" (id {edited.id} has other samples or another label)" if edited else ""
        raise InputError(
            f"{lost.total():,} of the rows of the earlier tries were edited or removed{example}; "
            f"under `sequential` rows may only be added, so restore them, {AFRESH}"
        )
    return new


def _fingerprint(row: Observation) -> str:
    samples = [f"{count} {text}" for text, count in row.samples]
    rest = digest(row.response, str(row.correct), row.by, *samples, *row.references)
    return row.question[:_HALF] + rest[:_HALF]
