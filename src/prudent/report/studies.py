"""Sentences and tables about a study, and the page that `evaluate --report` writes."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from prudent.core.measures import bin_of, risk_curve
from prudent.core.scope import current_scope
from prudent.core.stats import Flags, Interval, Scores
from prudent.quantifiers.registry import COMBINED
from prudent.report.pages import Line, write_page
from prudent.study.evaluating import MEASURES, Evaluation, Findings, advised
from prudent.study.faithfulness import Faithfulness
from prudent.text.normalise import shortened

_NOT_FOR_CALIBRATING = ("report", "all_rows", "response")
_NEARLY_SURE = 0.95  # below this chance a plan is offered, as a failed try ends with an error
_MOST_LINES = 4
_MOST_POINTS = 200
_MOST_MISTAKES = 12


def finding(evaluation: Evaluation) -> str:
    own = advised(evaluation.reach)
    if not own.answered:
        highest = evaluation.reach[-1].risk
        return f"Even the surest of these answers are wrong more than {highest:.0%} of the time."
    found = (
        f"If {own.risk:.0%} of answers may be wrong, about {own.answered:.0%} of these questions"
    )
    more = "" if own.is_likely else " Certifying that is likely to take more labels."
    return f"{found} can be answered.{more}"


def next_step(evaluation: Evaluation, rows: object, settings: Mapping[str, Any]) -> str:
    """Return the call that certifies the finding, or that says how many labels it would take."""
    own = advised(evaluation.reach)
    same = {n: v for n, v in settings.items() if n not in _NOT_FOR_CALIBRATING and v is not None}
    scope, asked = current_scope(), {"risk": own.risk} | same
    if field := evaluation._reply_field:  # `check` is certified on those, and goes by other signals
        asked.pop("quantifiers", None)
        return scope.call("plan", rows, asked | {"response": field})
    if (own.chance or 0) >= _NEARLY_SURE:
        return scope.call("calibrate", rows, asked | {"output": "policy.json"})
    return scope.call("plan", rows, asked)


def reach_table(evaluation: Evaluation) -> list[list[str]]:
    rows = [
        [f"{risk:.0%}", f"{answered:.0%}", "too few labels" if chance is None else f"{chance:.0%}"]
        for risk, answered, chance in evaluation.reach
    ]
    return [["Wrong answers, at most", "Questions answered", "Chance of a certificate"], *rows]


def summary(evaluation: Evaluation) -> str:
    unseen = f" Another {evaluation.held_out:,} stay unseen, to certify on." * bool(
        evaluation.held_out
    )
    return (
        f"Of {evaluation.rows:,} responses, {evaluation.accuracy:.1%} are right by the "
        f"{evaluation.labels}.{unseen}"
    )


def ranking_table(evaluation: Evaluation) -> list[list[str]]:
    """Return a header, and a row for each quantifier."""
    rest = [name.capitalize() if name == "brier" else name.upper() for name in MEASURES[1:]]
    rows = [["Quantifier", "AUROC", "95% interval", "Gap to best, 95%", *rest]]
    for name, found in evaluation.quantifiers.items():
        gap = None if name == evaluation.best else found.intervals.get("auroc_gap")
        auroc, *others = (_number(getattr(found, measure)) for measure in MEASURES)
        rows.append(
            [name, auroc, _span(found.intervals.get("auroc"), ""), _span(gap, "+"), *others]
        )
    return rows


def faithfulness_table(found: Faithfulness) -> list[tuple[str, str]]:
    def figure(name: str) -> str:
        if (value := getattr(found, name)) is None:
            return "undefined, as one side is constant"
        span = found.intervals.get(name)
        return f"{value:.3f}" + (" ({:.3f} to {:.3f})".format(*span) if span else "")

    rows = [
        (
            "Responses",
            f"{found.rows:,}; left out: {found.refusals:,} refusals, {found.unscored:,} unscored",
        ),
        ("cMFG", figure("cmfg")),
        ("  never hedging", figure("never_hedge")),
        ("  always saying 50%", figure("always_half")),
        ("  rows in each bin", " ".join(map(str, found.bins))),
        ("MFG", figure("mfg")),
        ("Correlation", figure("correlation")),
        ("Mean decisiveness", figure("decisiveness")),
        ("Mean confidence", figure("confidence")),
    ]
    if found.calibration:
        said = "accuracy {accuracy:.1%}, ECE {ece:.3f}, Brier {brier:.3f}"
        rows.append(("Against references", said.format(**found.calibration)))
    return rows


def write_report(path: Path, findings: Findings, command: str) -> None:
    evaluation, rows, wrong, ranked = findings
    order = [name for name, found in evaluation.quantifiers.items() if found.auroc is not None]
    with_chances = sorted((n for n in order if ranked[n].chance is not None), key=COMBINED.__ne__)
    charted = list(dict.fromkeys([order[0], *with_chances[:2], *order]))[:_MOST_LINES]
    styles = {name: f"series-{number}" for number, name in enumerate(charted)}

    risks = [_risk_line(name, styles[name], ranked[name].undefined_last, wrong) for name in charted]
    risks.append(_risk_line("a perfect ranking", "guide", np.where(wrong, 0.0, 1.0), wrong))
    reliabilities = [
        _reliability_line(name, styles[name], chance, wrong)
        for name in charted[:2]  # more lines would tangle
        if (chance := ranked[name].chance) is not None
    ]
    surest = np.argsort(-ranked[evaluation.best].undefined_last, kind="stable")
    mistakes = [rows[place] for place in surest[wrong[surest]][:_MOST_MISTAKES]]
    write_page(
        path,
        "evaluation.html",
        evaluation=evaluation,
        finding=finding(evaluation),
        command=command,
        reach=reach_table(evaluation),
        summary=summary(evaluation),
        table=ranking_table(evaluation),
        risks=risks,
        highest_risk=math.ceil(max(y for line in risks for _, y, _ in line.points) * 5) / 5,
        reliabilities=reliabilities,
        mistakes=[row._replace(response=shortened(row.response)) for row in mistakes],
    )


def _risk_line(name: str, style: str, confidence: Scores, wrong: Flags) -> Line:
    curve = risk_curve(confidence, wrong)
    # The first few answers' risk is all noise, and would set the chart's scale.
    kept = np.unique(np.linspace(len(curve) // 20, len(curve) - 1, _MOST_POINTS).astype(int))
    return Line(name, style, [((k + 1) / len(curve), curve[k], 0) for k in kept.tolist()])


def _reliability_line(name: str, style: str, chance: Scores, wrong: Flags) -> Line:
    chance, right = chance[~np.isnan(chance)], ~wrong[~np.isnan(chance)]
    members = [bin_of(chance) == number for number in np.unique(bin_of(chance))]
    return Line(name, style, [(chance[m].mean(), right[m].mean(), m.mean()) for m in members])


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _span(span: Interval | None, sign: str) -> str:
    return "-" if span is None else f"{span[0]:{sign}.3f} to {span[1]:{sign}.3f}"
