"""Simulated traffic whose true risk is known, and Prudent's own calibration run on it.

A question has one of five scores, surest first. A world gives the chance of an error at each.
Each function fits once, and then certifies on `DRAWS` fresh sets of held-out labels.
"""

from functools import cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from prudent import Belief, InputError
from prudent.beliefs.belief import question_of
from prudent.core.settings.studies import Target
from prudent.guarantees.calibration import Calibration, Drift, levels_of
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import StageOutcomes, ThresholdPath
from prudent.guarantees.ledger import Track, anytime_bounds
from prudent.guarantees.sets import class_scores
from prudent.judges import matching
from prudent.study import calibrate, cascading, sets
from prudent.study.certify import Certifier, count_marked
from prudent.study.counting import CertifyingRows, outcomes_of, with_definite_labels
from prudent.study.labels import judge_limitation
from prudent.study.observing import Observation, families_among, wording_of

RISK, DELTA, DRAWS = 0.1, 0.1, 20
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


def row(level=None, is_wrong=False, question=None, **fields):
    """With no level, it is drawn later."""
    question = question or f"{next(_names):016x}"
    scores = {} if level is None else _SCORES[level]
    known = (question, question, "", None, [], "a", None, scores, not is_wrong, None, [], 10)
    return Observation(next(_names), *known, **fields)


def labels(random, worlds, rows, judge=None):
    """What to change in each family's rows. `worlds` is one, or has one for each `context`."""
    levels, luck = random.integers(len(LEVELS), size=len(rows)), random.random((len(rows), 2))
    changes = {}
    for own, level, (chance, slip) in zip(rows, levels.tolist(), luck.tolist(), strict=True):
        if not own.scores:
            is_right = chance >= (worlds if own.context is None else worlds[own.context])[level]
            found = {"scores": _SCORES[level], "correct": bool(is_right)}
            changes[own.group] = found | (judge(own, is_right, slip) if judge else {})
    return changes


def labelled(rows, changes):
    return [own._replace(**changes.get(own.group, {})) for own in rows]


def drawn(random, world, size):
    rows = [row() for _ in range(size)]
    return labelled(rows, labels(random, world, rows))


class Planned(Certifier):
    """It forecasts once, as the fitting rows stay the same."""

    def forecast(self, group):
        if group not in vars(self):
            forecast = vars(self)[group] = super().forecast(group)
            forecast.plan = cache(forecast.plan)
        return vars(self)[group]


def answers(calibrator, threshold):
    """At which scores."""
    bar = np.inf if threshold is None else threshold
    return np.array([calibrator.chance(scores) >= bar for scores in _SCORES])


def outcome(answered, world, mass=None):
    mass = answered * (np.full(len(world), 1 / len(world)) if mass is None else mass)
    return Outcome(answered.any(), mass.sum(), mass @ world > RISK * mass.sum())


def calibrated(random, worlds, rows, judge=None, **how):
    """For each draw and group, the scores at which it answers."""
    first = labelled(rows, labels(random, worlds, rows, judge))
    certifier, _, groups = calibrate.prepare(first, [SCORE], TARGET, **how)
    certifier, blank = Planned(**vars(certifier)), {own.id: own for own in rows}
    groups = {g: {u: [blank[r.id] for r in rs] for u, rs in c.items()} for g, c in groups.items()}
    held_out = [own for counted in groups.values() for some in counted.values() for own in some]
    for _ in range(DRAWS):
        changes = labels(random, worlds, held_out, judge)
        fresh = {g: {u: labelled(rs, changes) for u, rs in c.items()} for g, c in groups.items()}
        found = certifier.thresholds(fresh)
        yield {group: answers(certifier.calibrator, bar) for group, bar in found.items()}


def distinct(random, world):
    rows = [row() for _ in range(600)]
    return [outcome(found[""], world) for found in calibrated(random, world, rows)]


def beside_easy(random, odd, share, risk, **how):
    """This share of 800 rows are like `odd()`: sure, and wrong with the chance `risk`."""
    rows = [odd() if luck < share else row() for luck in random.random(800)]
    mass = np.r_[np.full(len(EASY), (1 - share) / len(EASY)), share]
    found = (own[""] for own in calibrated(random, EASY, with_definite_labels(rows), **how))
    return [outcome(np.r_[own, own[0]], np.r_[EASY, risk], mass) for own in found]


def popular(random, share, unit=None):
    """One question, on which the model is sure and wrong, is this share of the requests."""
    return beside_easy(random, partial(row, 0, True, row().question), share, 1, unit=unit)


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
    rows = [row(question=question)._replace(group=family) for question, family in _reworded(250)]
    if finds_families:
        return [outcome(found[""], world) for found in calibrated(random, world, rows)]
    copies = (labelled(rows, labels(random, world, rows)) for _ in range(DRAWS))
    return [outcome(tried([r._replace(group=r.question) for r in own]), world) for own in copies]


def either_or(random, share, *, sees=True):
    """This share of questions ask "A or B?". Each answer names both, and half of them are wrong."""
    belief = Belief("Which is older, Rome or Paris?", references=["Rome"])
    reply = "Rome came after Paris."
    blind = judge_limitation("contains", belief, reply) if sees else None
    odd = partial(row, 0, not matching.contains(reply, "Rome"), blind=blind)
    return beside_easy(random, odd, share, 0.5)


def tried(rows):
    certifier, _, groups = calibrate.prepare(rows, [SCORE], TARGET)
    return answers(certifier.calibrator, certifier.thresholds(groups)[""])


def plainly_retried(random, world):
    """200 labels, and 100 more until it passes, up to 1,500."""
    for _ in range(DRAWS):
        rows = drawn(random, world, 200)
        while not (answered := tried(rows)).any() and len(rows) < 1500:
            rows += drawn(random, world, 100)
        yield outcome(answered, world)


def retried(random, world, *, plain_first=False):
    """The same under `sequential`, perhaps after a plain try on the first 200."""
    certifier, _, groups = calibrate.prepare(drawn(random, world, 200), [SCORE], TARGET)
    certifier, size = Planned(**vars(certifier)), count_marked(groups[""])
    planned = Track.planned(certifier.forecast(""), size, RISK, DELTA)
    chances = np.array([*map(certifier.calibrator.chance, _SCORES)])
    for _ in range(DRAWS):
        rows, track, bar = drawn(random, world, size), planned, None
        if plain_first:
            bar = certifier.thresholds({"": {"question": rows}})[""]
        new = outcomes_of(certifier.calibrator, rows)
        for _ in range(14 * (bar is None)):
            track = track.after({"question": new}, RISK)
            if (place := track.place(RISK, DELTA)) >= 0:
                bar = track.thresholds[place]
                break
            levels = random.integers(len(LEVELS), size=100)
            new = chances[levels], random.random(100) < world[levels]
        yield outcome(answers(certifier.calibrator, bar), world)


def helped(random, world, misses, alarms, marked=0.3):
    """The judge passes `misses` of the wrong answers, and fails `alarms` of the right ones."""

    def judge(own, is_right, slip):
        judged = slip > alarms if is_right else slip < misses
        if not marked:
            return {"correct": judged}
        return {"judged": judged, "correct": own.is_marked and bool(is_right)}

    rows = [row(is_marked=luck < (marked or 1)) for luck in random.random(1500).tolist()]
    found = calibrated(random, world, rows, judge, is_helped=bool(marked))
    try:
        return [outcome(own[""], world) for own in found]
    except InputError:  # by luck, the marked rows did not look random
        return [Outcome()] * DRAWS


def topics(random, worlds, shares, *, by=True):
    """It is false if any topic's answers are wrong too often."""
    drawn_topics = random.choice(len(shares), 1200, p=shares).tolist()
    rows = [row(by=str(topic) * by)._replace(context=topic) for topic in drawn_topics]
    for found in calibrated(random, worlds, rows):
        own = [outcome(found[str(topic) * by], world) for topic, world in enumerate(worlds)]
        certified, coverage, false = np.array(own).T
        yield Outcome(certified.any(), coverage @ shares, false.any())


def cascade(random, first, second):
    small, large = drawn(random, first, 600), drawn(random, second, 600)
    prepared = calibrate.prepare(small, [SCORE], TARGET)
    fitted = cascading.fit_cascade(prepared, small, large, [SCORE], "logistic")
    calibrators, size = (
        (prepared.certifier.calibrator, fitted.second),
        count_marked(prepared.groups[""]),
    )
    chances = np.array([[*map(own.chance, _SCORES)] for own in calibrators])
    path = ThresholdPath.planned(fitted.stages(prepared.certifier.fitting), size, RISK, DELTA)
    for _ in range(DRAWS):
        at = [[0], [1]], random.integers(len(LEVELS), size=(2, size))
        fresh = StageOutcomes(chances[at], random.random((2, size)) < np.array([first, second])[at])
        kept, sure = chances >= np.array(path.certified([fresh], RISK, DELTA) or [2, 2])[:, None]
        mass = np.r_[np.ones(len(first)), np.full(len(second), 1 - kept.mean())] / len(LEVELS)
        yield outcome(np.r_[kept, sure], np.r_[first, second], mass)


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


def each_draw(simulate):
    return lambda *given, **named: [simulate(*given, **named) for _ in range(DRAWS)]


@each_draw
def class_sets(random, *, each_class):
    """Its coverage is the share of sets that hold one class."""
    population, scores, golds = _classified()
    rows = [population[place] for place in random.integers(len(population), size=400)]
    rows = [r._replace(by=r.references[0]) for r in rows] if each_class else rows
    bars = sets.bars_for(
        CertifyingRows([], rows, ("request",)), "abcd" * each_class, 0, 1 - RISK, DELTA
    )
    held = scores <= [bars[name if each_class else ""] for name in "abcd"]
    covered = held[np.arange(len(golds)), golds]
    least = (
        min(covered[golds == gold].mean() for gold in range(4)) if each_class else covered.mean()
    )
    return Outcome(True, (held.sum(1) == 1).mean(), least < 1 - RISK)


_anytime = cache(anytime_bounds)


@each_draw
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


@each_draw
def alarms(random, patience, shift=0.0):
    """1,000 requests, after a calibration on 150. With `shift`, that share are the least sure."""
    drift = Drift(calibration_with(random.choice(LEVELS, 150).tolist()), patience)
    stream = np.where(random.random(1000) < shift, LEVELS[-1], random.choice(LEVELS, 1000))
    sounded = any(drift.observe(confidence, False) for confidence in stream.tolist())
    return Outcome(sounded, np.nan, sounded and not shift)
