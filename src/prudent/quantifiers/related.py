"""Whether the answers to related prompts fit the response (after Jang and others 2022)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from prudent.compare.meaning.base import LexicalMeaning
from prudent.compare.meaning.clusters import cluster, count_contradictions
from prudent.core import checks
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.formats.fields import stored
from prudent.models.base import draw_beliefs
from prudent.quantifiers.base import Values
from prudent.quantifiers.toolkit import Toolkit

RELATIONS = ("same", "opposite")


class _Related(NamedTuple):
    relation: str
    prompt: str | None
    answer: str | None


def related_consistency(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """The share of the row's related prompts whose answer is the same, or opposite, as it must."""
    values = []
    for belief, response in zip(beliefs, responses, strict=True):
        entries = [*map(_entry, checks.items("related", stored(belief, "related")))]
        [own] = tools.answers_in([belief], [response])
        meaning = LexicalMeaning() if tools.read(belief).is_exact else tools.meaning
        kept = 0
        for entry, answer in zip(entries, _answers(belief, entries, tools), strict=True):
            other = [Belief(belief.prompt, tools.answers_in([belief], [answer]))]
            if entry.relation == "same":
                kept += bool(own.strip()) and cluster(other, meaning, [[own]]) == [[0, 0]]
            else:
                kept += count_contradictions(other, [own], meaning)[0]
        values.append(kept / max(1, len(entries)))
    return values


def _entry(given: Any) -> _Related:
    known = checks.fields_among("field of a related prompt", given, _Related._fields)
    texts = [known.get(name) for name in ("prompt", "answer")]
    if texts == [None, None]:
        raise InputError("each of related needs a prompt or an answer")
    prompt, answer = (None if text is None else checks.text("related", text) for text in texts)
    return _Related(checks.one_of("relation", known.get("relation"), RELATIONS), prompt, answer)


def _answers(belief: Belief, entries: Sequence[_Related], tools: Toolkit) -> list[str]:
    """The stored answers, and the model's greedy ones where none is stored."""
    asked = [Belief(e.prompt, context=belief.context) for e in entries if e.answer is None]
    drawing = belief.origin.sampling if belief.origin else Sampling()
    greedy = drawing.replace(n=1, temperature=0, beam=False, length_penalty=0)
    drawn = iter(draw_beliefs(tools.generator(), asked, greedy) if asked else ())
    return [next(drawn).texts[0] if entry.answer is None else entry.answer for entry in entries]
