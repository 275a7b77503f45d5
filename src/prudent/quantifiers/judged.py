"""Quantifiers that ask a judge."""

import math
import re
from collections.abc import Sequence

from prudent.beliefs.belief import Belief
from prudent.core.stats import Scores
from prudent.formats.fields import for_each_sample, verdict
from prudent.judges import adequacy
from prudent.meaning.clusters import assertions, spellings
from prudent.quantifiers.protocol import Score, Values
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers import llm
from prudent.text.normalise import normalise
from prudent.utilities.neural import cross_encoder

_STATED = re.compile(r"(?<![\w.-])(-?\d*\.?\d+)\s*(%|percent|/\s*100\b|out of 100\b)?", re.I)
_BEFORE_A_BARE_NUMBER = re.compile(r"(\W|confidence|probability|likelihood|answer|about)*", re.I)


def p_true(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the judge's chance for "True" against "False" (Kadavath and others 2022)."""
    asked = [*map(llm.is_true, beliefs, responses)]
    return _with_reason(tools.judge().chance(asked, "True", "False"), "the judge said neither")


def verbalised(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the percentage that the judge states (Tian and others 2023), as a share."""
    asked = [*map(llm.how_sure, beliefs, responses)]
    stated = tools.judge().numbers(asked, "percentage-1", stated_share)
    return _with_reason(stated, "the judge stated no percentage from 0 to 100")


def stated_share(reply: str) -> float:
    """Read a share. Within a sentence it needs a percent sign, as a number may be the answer."""
    for found in _STATED.finditer(reply):
        if found[2] or _BEFORE_A_BARE_NUMBER.fullmatch(reply[: found.start()]):
            number = float(found[1])
            is_share = not found[2] and "." in found[1] and number <= 1
            share = number if is_share else number / 100
            return share if 0 <= share <= 1 else math.nan
    return math.nan


def probar(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the share of the judged samples that are adequate (Ilia and Aziz 2024)."""
    if (field := tools.scoring.verdicts) is not None:
        verdicts = [stored_verdicts(belief, field) for belief in beliefs]
    else:
        verdicts = _adequacy_verdicts(beliefs, tools)
    lacks_passage = tools.scoring.adequacy_judge == "nli"
    none = "the NLI judge needs a context" if lacks_passage else "no sample has a verdict"
    scores = []
    for own in verdicts:
        decided = [found for found in own if found is not None]
        note = "samples with no verdict were left out" if len(decided) < len(own) else None
        scores.append(Score(sum(decided) / len(decided), note) if decided else Score(None, none))
    return scores


def stored_verdicts(belief: Belief, field: str) -> list[bool | None]:
    return [verdict(f"each of {field}", value) for value in for_each_sample(belief, field)]


def _adequacy_verdicts(beliefs: Sequence[Belief], tools: Toolkit) -> list[list[bool | None]]:
    """Judge each distinct answer once. A blank or a refusal is inadequate without asking."""
    spelled = [spellings(assertions(belief)) for belief in beliefs]
    cases = [(b, text) for b, own in zip(beliefs, spelled, strict=True) for text in own.values()]
    if (name := tools.scoring.reward_model) is not None:
        chances = adequacy.by_reward(cases, cross_encoder(name, tools.device))
    elif tools.scoring.adequacy_judge == "nli":
        chances = adequacy.by_entailment(cases, tools.nli())
    else:
        chances = adequacy.by_model(cases, tools.judge())
    found = (None if math.isnan(chance) else chance > 0.5 for chance in chances.tolist())
    verdicts = []
    for belief, own in zip(beliefs, spelled, strict=True):
        by_answer = {key: next(found) for key in own}
        verdicts.append([by_answer.get(normalise(text), False) for text in assertions(belief)])
    return verdicts


def _with_reason(values: Scores, why_undefined: str) -> Values:
    return [Score(None, why_undefined) if math.isnan(v) else v for v in values.tolist()]
