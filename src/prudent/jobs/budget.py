"""Working through rows within a budget, in a file or in memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

from prudent.beliefs.belief import Belief
from prudent.beliefs.usage import Meter, OverBudgetError
from prudent.core.errors import InputError, RowError
from prudent.core.notes import logger
from prudent.core.settings.files import Budget
from prudent.core.threads import threaded
from prudent.models.loading import requests_at_once
from prudent.models.protocol import require_prompt
from prudent.policy.answer import ABSTENTION, SELF_AGREEMENT, Answer
from prudent.policy.pipeline import Pipeline

Row = TypeVar("Row")

_LARGEST_WAVE = 1024

_NOT_REACHED = "the budget ran out before this row"


def meter_for(budget: Budget) -> Meter:
    return Meter(budget.request_budget, budget.token_budget)


def waves(rows: Iterable[Row], budget: Budget, meter: Meter) -> Iterator[Iterable[Row]]:
    """Yield groups of rows, until the budget would not cover another row.

    Finish each group before asking for the next, as its cost sets the next one's size.
    """
    if budget == Budget():
        yield rows
        return
    limits, waiting, size = (budget.request_budget, budget.token_budget), iter(rows), 1
    costs: list[list[float]] = []  # of a row, in each wave that cost anything
    while size and (wave := list(islice(waiting, size))):
        before = _spent(meter)
        yield wave
        if (now := _spent(meter)) != before:
            costs.append([(new - old) / len(wave) for new, old in zip(now, before, strict=True)])
        # The first row also pays for learning what the endpoint takes.
        usual = [max(each) for each in zip(*costs[1:][-3:] or costs or [[0, 0]], strict=True)]
        amounts = zip(limits, now, usual, strict=True)
        fit = min(((most - used) / c for most, used, c in amounts if most and c), default=math.inf)
        is_out = meter.is_spent or (fit < 1 and len(costs) > 1)
        grown = 2 * size if now != before else size  # a row that was done before tells nothing
        size = 0 if is_out else max(1, int(min(grown, fit / 2, _LARGEST_WAVE)))


def why_stopped(budget: Budget, meter: Meter) -> str:
    requests, tokens = _spent(meter)
    limits = [f"`{name}` {most:,}" for name, most in vars(budget).items() if most]
    return (
        f"stopped within {' and '.join(limits)}, after {requests:,} requests and {tokens:,} tokens"
    )


def answer_all(
    pipeline: Pipeline, beliefs: Sequence[Belief], budget: Budget, *, keep_responses: bool = False
) -> list[Answer]:
    """Answer beliefs within a budget: on threads for an endpoint, and else in batches."""
    unsampled = [belief for belief in beliefs if not belief.samples]
    at_once = requests_at_once(pipeline.model) if unsampled else 0
    for belief in unsampled if at_once else ():
        require_prompt(belief)
    answers: list[Answer] = []
    with (meter := meter_for(budget)).running():
        for wave in map(list, waves(beliefs, budget, meter)):
            if at_once or budget != Budget():
                one = partial(_answer, pipeline, keep_responses)
                answers += threaded(one, wave, min(len(wave), at_once) or 1, ahead=16)
            else:
                answers += pipeline.answer(wave, keep_responses=keep_responses)
    answers += [_failed(pipeline, belief, _NOT_REACHED) for belief in beliefs[len(answers) :]]
    errors = [answer.error for answer in answers if answer.error]
    if left := errors.count(_NOT_REACHED):
        logger.warning(
            f"{why_stopped(budget, meter)}; {left:,} of {len(answers):,} rows are left. To go on, "
            "give each answer's `belief` back"
        )
    if failed := [error for error in errors if error != _NOT_REACHED]:
        logger.warning(f"{len(failed):,} of {len(answers):,} rows failed; the first: {failed[0]}")
    return answers


def _spent(meter: Meter) -> tuple[int, int]:
    return meter.total["requests"], meter.tokens


def _answer(pipeline: Pipeline, keep_responses: bool, belief: Belief) -> Answer:
    with (meter := Meter()).running():
        try:
            return pipeline.answer([belief], keep_responses=keep_responses)[0]
        except OverBudgetError:
            failed = _failed(pipeline, belief, _NOT_REACHED)
        except RowError as error:
            failed = _failed(pipeline, belief, str(error))
        except InputError as error:
            if not getattr(error, "field", None):  # else the model cannot take this one row
                raise
            failed = _failed(pipeline, belief, str(error))
    return replace(failed, usage=meter.usage)


def _failed(pipeline: Pipeline, belief: Belief, cause: str) -> Answer:
    """Return a failed answer that holds the belief as given, so that it can be tried again."""
    withheld_text = pipeline.policy.withheld_text
    return Answer(
        answer=None,
        text=ABSTENTION if withheld_text is None else withheld_text,
        confidence=None,
        confidence_kind=SELF_AGREEMENT,
        certified=False,
        abstained=True,
        reason=cause,
        alternatives=(),
        refusal_share=0.0,
        samples_used=0,
        notes=(),
        error=cause,
        belief=belief,
    )
