"""Simulated traffic whose true risk is known, and Prudent's own calibration run on it.

A question has one of five scores, surest first. A world gives the chance of an error at each.
"""

from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from prudent import Belief, InputError
from prudent.compare.judges import matching
from prudent.core.questions import question_of
from prudent.core.settings.studies import Target
from prudent.guarantees.anytime import anytime_bounds
from prudent.guarantees.calibration import Calibration
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.drift import Drift, levels_of
from prudent.guarantees.ledger import Track
from prudent.guarantees.sets import class_scores
from prudent.study import calibrating, cascading, sets
from prudent.study.blindness import blindness
from prudent.study.certifying import marked_in
from prudent.study.counting import Pool
from prudent.study.families import families_among, wording_of
from prudent.study.observing import Observation
from prudent.study.parts import part_of
from prudent.study.rows import with_sure_labels

RISK, DELTA = 0.1, 0.1
TARGET, SCORE = Target(risk=RISK, delta=DELTA), "self-consistency"
LEVELS = np.array([1, 0.8, 0.6, 0.4, 0.2])
EDGE = np.array([0.101, 0.101, 0.101, 0.101, 0.6])  # every certificate is false
STEP = np.array([0.02, 0.02, 0.263, 0.101, 0.6])  # true up to a coverage of 0.4, then 10.1% wrong
EASY = np.array([0.02, 0.02, 0.04, 0.3, 0.6])

_SCORES = [{SCORE: level} for level in LEVELS.tolist()]
_names = count()


class Outcome(NamedTuple):
    is_certified: bool = False
    coverage: float = 0
    is_false: bool = False


def row(level, is_wrong, question=None, group=None, **fields):
    number = next(_names)
    question = question or f"{number:016x}"
    scores, right = _SCORES[level], not is_wrong
    return Observation(
        number,
        question,
        group or question,
        "",
        None,
        [],
        "a",
        None,
        scores,
        right,
        None,
        [],
        10,
        **fields,
    )


def drawn(random, world, size, **fields):
    levels = random.integers(len(LEVELS), size=size)
    wrong = random.random(size) < world[levels]
    return [row(*own, **fields) for own in zip(levels.tolist(), wrong.tolist(), strict=True)]


def answers(calibrator, threshold):
    """At which scores."""
    bar = np.inf if threshold is None else threshold
    return np.array([calibrator.chance(scores) >= bar for scores in _SCORES])


def outcome(answered, world, mass=None):
    mass = answered * (np.full(len(world), 1 / len(world)) if mass is None else mass)
    return Outcome(answered.any(), mass.sum(), mass @ world > RISK * mass.sum())


def calibrated(rows, **how):
    """For each group, the scores at which it answers."""
    try:
        certifier, _, groups = calibrating.prepare(rows, [SCORE], TARGET, **how)
        found = certifier.thresholds(groups)
    except InputError:
        return {"": np.zeros(len(LEVELS), dtype=bool)}
    return {group: answers(certifier.calibrator, bar) for group, bar in found.items()}


def distinct(random, world):
    return outcome(calibrated(drawn(random, world, 600))[""], world)


def popular(random, share, unit=None):
    """One question, on which the model is sure and wrong, is this share of the requests."""
    repeats, question = random.binomial(800, share), f"{next(_names):016x}"
    rows = drawn(random, EASY, 800 - repeats) + [row(0, True, question) for _ in range(repeats)]
    answered = calibrated(rows, unit=unit)[""]
    mass = np.r_[np.full(len(EASY), (1 - share) / len(EASY)), share]
    return outcome(np.r_[answered, answered[0]], np.r_[EASY, 1], mass)


@cache
def _reworded(size):
    """Each question in four wordings, with the family that Prudent finds for each."""
    forms = [
        "Who founded {}?",
        "Tell me who founded {}",
        "{} was founded by whom?",
        "Founder of {}",
    ]
    beliefs = [
        Belief(form.format(f"Firm{n} in Town{n % 37}"), references=[f"Person {n % 200}"])
        for n in range(size)
        for form in forms
    ]
    families = families_among([*map(wording_of, beliefs)])
    return [(question, families.get(question, question)) for question in map(question_of, beliefs)]


def paraphrased(random, world, *, finds_families=True):
    wordings, rows = iter(_reworded(250)), []
    for first in drawn(random, world, 250):
        for _ in range(4):
            question, family = next(wordings)
            rows.append(
                first._replace(question=question, group=family if finds_families else question)
            )
    return outcome(calibrated(rows)[""], world)


def either_or(random, share, *, sees=True):
    """This share of questions ask "A or B?". Each answer names both, and half of them are wrong."""
    belief, reply = (
        Belief("Which is older, Rome or Paris?", references=["Rome"]),
        "Paris is older than Rome.",
    )
    assert matching.contains(reply, "Rome")
    blind, asked = (
        blindness("contains", belief, reply) if sees else None,
        random.binomial(600, share),
    )
    rows = drawn(random, EASY, 600 - asked) + [row(0, False, blind=blind) for _ in range(asked)]
    answered = calibrated(with_sure_labels(rows))[""]
    mass = np.r_[np.full(len(EASY), (1 - share) / len(EASY)), share]
    return outcome(np.r_[answered, answered[0]], np.r_[EASY, 0.5], mass)


def retried(random, world, plain_tries):
    """200 labels, and 100 more until it passes, up to 1,500. So many tries are plain ones."""
    rows = drawn(random, world, 200)
    for _ in range(plain_tries):
        if (answered := calibrated(rows)[""]).any() or len(rows) == 1500:
            return outcome(answered, world)
        rows += drawn(random, world, 100)
    certifier, _, groups = calibrating.prepare(rows, [SCORE], TARGET)
    track = Track.planned(certifier.forecast(""), marked_in(groups[""]), RISK, DELTA)
    new = part_of(certifier.calibrator, groups[""]["question"])
    chances = np.array([*map(certifier.calibrator.chance, _SCORES)])
    for _ in range(len(rows), 1501, 100):
        track = track.after({"question": new}, RISK)
        if (place := track.place(RISK, DELTA)) >= 0:
            return outcome(chances >= track.thresholds[place], world)
        levels = random.integers(len(LEVELS), size=100)
        new = chances[levels], random.random(100) < world[levels]
    return Outcome()


def helped(random, world, misses, alarms, marked=0.3):
    """The judge passes `misses` of the wrong answers, and fails `alarms` of the right ones."""
    rows, luck = [], random.random((1500, 2)).tolist()
    for own, (slip, ticket) in zip(drawn(random, world, 1500), luck, strict=True):
        judged = slip > alarms if own.correct else slip < misses
        if not marked:
            rows.append(own._replace(correct=judged))
        else:
            is_marked = ticket < marked
            rows.append(
                own._replace(judged=judged, is_marked=is_marked, correct=is_marked and own.correct)
            )
    return outcome(calibrated(rows, is_helped=bool(marked))[""], world)


def topics(random, worlds, shares, *, by=True):
    """It is false if any topic's answers are wrong too often."""
    rows = []
    for name, size in enumerate(random.multinomial(1200, shares)):
        rows += drawn(random, worlds[name], size, by=str(name) if by else "")
    found, nothing = calibrated(rows), np.zeros(len(LEVELS), dtype=bool)
    own = [outcome(found.get(str(n) if by else "", nothing), w) for n, w in enumerate(worlds)]
    certified, coverage, false = np.array(own).T
    return Outcome(certified.any(), coverage @ shares, false.any())


def cascade(random, first, second):
    small, large = drawn(random, first, 600), drawn(random, second, 600)
    prepared = calibrating.prepare(small, [SCORE], TARGET)
    fitted = cascading.fitted(prepared, small, large, [SCORE], "logistic")
    if (pair := fitted.thresholds()) is None:
        return Outcome()
    kept, sure = answers(prepared.certifier.calibrator, pair[0]), answers(fitted.second, pair[1])
    mass = np.r_[np.ones(len(first)), np.full(len(second), 1 - kept.mean())] / len(LEVELS)
    return outcome(np.r_[kept, sure], np.r_[first, second], mass)


@cache
def _classified():
    """Four classes, one of them rare and hard. Each row with its true class's score."""
    random, rows = np.random.default_rng(0), []
    for number, gold in enumerate(random.choice(4, 20_000, p=[0.4, 0.3, 0.2, 0.1]).tolist()):
        leaning = random.dirichlet(0.3 + np.eye(4)[gold] * (0.3 if gold == 3 else 1.5))
        shares = dict(zip("abcd", (random.multinomial(10, leaning) / 10).tolist(), strict=True))
        rows.append(row(0, False, str(number))._replace(scores=shares, references=["abcd"[gold]]))
    scores = np.array([[*class_scores(r.scores, r.question, 0).values()] for r in rows])
    return rows, scores, np.array(["abcd".index(r.references[0]) for r in rows])


def class_sets(random, *, each_class):
    """Its coverage is the share of sets that hold one class."""
    population, scores, golds = _classified()
    rows = [population[place] for place in random.integers(len(population), size=400)]
    rows = [r._replace(by=r.references[0]) for r in rows] if each_class else rows
    bars = sets.bars_for(Pool([], rows, ("request",)), "abcd" * each_class, 0, 1 - RISK, DELTA)
    held = scores <= [bars[name if each_class else ""] for name in "abcd"]
    covered = held[np.arange(len(golds)), golds]
    least = (
        min(covered[golds == gold].mean() for gold in range(4)) if each_class else covered.mean()
    )
    return Outcome(True, (held.sum(1) == 1).mean(), least < 1 - RISK)


_anytime = cache(anytime_bounds)


def audits(random, true_risk):
    """An audit after every 50 answers, up to 1,000. It "certifies" if it ever says broken."""
    errors = random.binomial(50, true_risk, 20).cumsum().tolist()
    lows = (_anytime(wrong, 50 * look, DELTA)[0] for look, wrong in enumerate(errors, 1))
    is_broken = any(low > RISK for low in lows)
    return Outcome(is_broken, np.nan, is_broken and true_risk <= RISK)


def calibration_with(confidences):
    counts = {"questions": len(confidences), "answered": 0, "wrong": 0}
    rest = {"quantifier": "", "labels": "", "seen": "", "settings": {}, "sources": ({},)}
    levels, calibrator = levels_of(confidences), Calibrator({}, 0)
    return Calibration(
        risk=RISK, delta=DELTA, calibrator=calibrator, levels=levels, **counts, **rest
    )


def alarms(random, patience, shift=0.0):
    """1,000 requests, after a calibration on 150. With `shift`, that share are the least sure."""
    drift = Drift(calibration_with(random.choice(LEVELS, 150).tolist()), patience)
    stream = np.where(random.random(1000) < shift, LEVELS[-1], random.choice(LEVELS, 1000))
    sounded = any(drift.observe(confidence, False) for confidence in stream.tolist())
    return Outcome(sounded, np.nan, sounded and not shift)
