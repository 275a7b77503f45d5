"""One answer from samples of JSON or of tool calls, with a confidence for each field."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, reduce
from operator import and_
from typing import Any

from prudent.core import checks
from prudent.parsing import json_answers, schemas, tool_calls, values
from prudent.parsing.base import Parsed
from prudent.parsing.respelling import Respelling
from prudent.parsing.tally import MISSING, Group, Support, Tally

_MOST_SCHEMA_CHECKS = 32


@dataclass(frozen=True)
class Vote:
    """What the samples come to.

    Attributes:
        chosen: The answer. Its `shown` is the text to show.
        index: Of the sample that it is; None if it was put together, or given.
        fields: By path, `value` and `confidence`. One that only other samples have is `missing`.
        confidence: Of JSON, that of the weakest field. Of tool calls, the share of all samples
            that make just these calls.
        passes_schema: None if there is no schema, or it could not be applied.
    """

    chosen: Parsed
    index: int | None
    fields: dict[str, dict[str, Any]]
    confidence: float
    passes_schema: bool | None = None


def vote(
    samples: Sequence[Parsed],
    *,
    schema: Mapping[str, Any] | None = None,
    response: Parsed | None = None,
    group: Group | None = None,
    ordered: bool = True,
    respell: Respelling | None = None,
) -> Vote | None:
    """None if no sample asserts anything and no `response` is given to be scored instead.

    `samples` and `response` come from `json_answers.parse` or `tool_calls.parse`, and every
    sample counts in each denominator. Without `group`, sentences too are compared exactly.
    """
    if response is not None and not (response.answer and samples):
        return Vote(response, None, {}, 0.0)
    if response is None and not any(sample.answer for sample in samples):
        return None
    texts = [*samples] if response is None else [*samples, response]
    respell = (respell or Respelling())._replace(response=len(samples))
    if all(
        text.kind in (json_answers.KIND, json_answers.UNORDERED) for text in texts if text.answer
    ):
        return _vote_on_json(
            texts, len(samples), schema, group, ordered, respell._replace(by_value=True)
        )
    return _vote_on_calls(texts, len(samples), group, respell)


def _vote_on_json(
    texts: list[Parsed],
    total: int,
    schema: Mapping[str, Any] | None,
    group: Group | None,
    ordered: bool,
    respell: Respelling,
) -> Vote:
    """The first `total` of `texts` vote. One more is a response to be scored."""
    load = cache(values.load)
    held = {i: load(text.shown) for i, text in enumerate(texts) if text.answer}
    if not ordered:
        held = {i: values.with_sorted_lists(value) for i, value in held.items()}
    tallies: list[tuple[dict[int, Any], Tally]] = []

    def spelt_like(first: int) -> tuple[dict[int, Any], Tally]:
        respelt = respell(held, first)
        if not tallies or tallies[-1][0] != respelt:
            tallies.append((respelt, Tally(respelt, _voters(held, total), group)))
        return tallies[-1]

    def passes(value: Any) -> bool | None:
        return None if schema is None else schemas.passes(schema, value)

    def result(value: Any, supports: list[Support], index: int | None, valid: bool | None) -> Vote:
        if index is None or not ordered:  # paths count a list's items as they are shown
            [chosen] = json_answers.parse(None, [Parsed.of(values.written(value))])
            chosen = chosen if index is None else replace(chosen, sample=texts[index].sample)
        else:
            chosen = texts[index]
        weakest = min(support.samples.bit_count() for support in supports)
        index = None if index == total else index
        return Vote(chosen, index, _fields(supports, total), weakest / total, valid)

    def sample_as_result(index: int, valid: bool | None) -> Vote:
        return result(held[index], list(spelt_like(index)[1].supports(index)), index, valid)

    if total in held:
        return sample_as_result(total, passes(held[total]))
    ranked = _ranked(spelt_like(next(iter(held)))[1], texts, held)
    respelt, tally = spelt_like(ranked[0])
    if (winners := tally.winners(ranked[0])) and _is_readable(winners[0]):
        value, supports = winners
        answer = values.canonical(value)
        same = next((i for i in ranked if values.canonical(respelt[i]) == answer), None)
        valid = passes(value if same is None else held[same])
        if same is not None and valid is not False:
            return sample_as_result(same, valid)
        if same is None and (schema is None or valid):
            return result(value, supports, None, valid)
    for index in ranked[:_MOST_SCHEMA_CHECKS]:
        if (valid := passes(held[index])) is not False:
            break
    else:
        index = ranked[0]
    return sample_as_result(index, valid)


def _vote_on_calls(
    texts: list[Parsed], total: int, group: Group | None, respell: Respelling
) -> Vote:
    """As `_vote_on_json`. Arguments go to a program, so they are never compared by meaning."""
    calling = {i: t for i, t in enumerate(texts) if t.answer and t.kind == tool_calls.KIND}
    distinct = {text.shown: text for text in calling.values()}
    read = {shown: tool_calls.arguments_by_tool(text) for shown, text in distinct.items()}
    calls = {i: read[text.shown] for i, text in calling.items()}
    words = {i: text for i, text in enumerate(texts) if text.answer and i not in calls}
    is_given = len(texts) > total
    if total in words or not calls:
        return _vote_on_words(words, total, group)

    @cache
    def tally_beside(reference: int) -> Tally:
        aligned = {i: _aligned(by_tool, calls[reference]) for i, by_tool in calls.items()}
        return Tally(respell(aligned, reference), _voters(calls, total), None)

    index = total
    if not is_given:
        counts = Counter(texts[i].answer for i in calls)
        commonest = max(calls, key=lambda i: counts[texts[i].answer])
        # A call is right only as a whole, so agreement by field just breaks ties.
        tally = tally_beside(commonest)
        ranked = _ranked(tally, texts, calls)
        index = max(ranked, key=lambda i: max(counts[texts[i].answer], _whole(tally.supports(i))))
    supports = list(tally_beside(index).supports(index))
    confidence = _whole(supports) / total
    words_may_win = not is_given and len(words) / total > confidence
    if words_may_win and (in_words := _vote_on_words(words, total, group)).confidence > confidence:
        return in_words
    return Vote(texts[index], None if is_given else index, _fields(supports, total), confidence)


def _whole(supports: Iterable[Support]) -> int:
    """Return how many samples back every one of the fields."""
    return reduce(and_, (support.samples for support in supports)).bit_count()


def _vote_on_words(words: dict[int, Parsed], total: int, group: Group | None) -> Vote:
    answers = {i: values.nfc(text.answer) for i, text in words.items()}
    distinct = list(dict.fromkeys(answers.values()))
    numbers = group(distinct) if group and len(distinct) > 1 else range(len(distinct))
    meanings = dict(zip(distinct, numbers, strict=True))
    sizes = Counter(meanings[answer] for i, answer in answers.items() if i < total)
    index = total if total in words else max(words, key=lambda i: sizes[meanings[answers[i]]])
    share = sizes[meanings[answers[index]]] / total
    return Vote(words[index], None if index == total else index, {}, share)


def _ranked(tally: Tally, texts: list[Parsed], readable: Iterable[int]) -> list[int]:
    """One sample for each distinct answer, from the one that agrees most.

    Two samples agree by the fields that they share, as a part of all that they have. Leaving
    fields out thus gains nothing. An answer that most samples give whole always comes first.
    """
    agreements = {i: tally.agreement(i) for i in readable}
    all_fields = sum(fields for _, fields in agreements.values())
    counts = Counter(texts[i].answer for i in agreements)
    firsts = {texts[i].answer: i for i in reversed(agreements)}

    def rank(index: int) -> tuple[bool, Fraction, int, int]:
        shared, fields = agreements[index]
        overlap = Fraction(2 * shared, fields * len(agreements) + all_fields)
        count = counts[texts[index].answer]
        return 2 * count > len(agreements), overlap, count, -index

    return sorted(firsts.values(), key=rank, reverse=True)


def _aligned(by_tool: dict[str, list[Any]], reference: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: _matched(calls, reference.get(name, [])) for name, calls in by_tool.items()}


def _matched(calls: list[Any], reference: list[Any]) -> list[Any]:
    """One tool's calls, each in the place of the reference's call that it is most like."""
    if len(calls) == len(reference) == 1:
        return calls
    ours, theirs = ([set(values.flatten(c).items()) for c in side] for side in (calls, reference))
    pairs = sorted(
        (-len(one & other) / len(one | other), place, i)
        for place, other in enumerate(theirs)
        for i, one in enumerate(ours)
    )
    placed, left = [MISSING] * len(reference), dict(enumerate(calls))
    for _, place, i in pairs:
        if placed[place] is MISSING and i in left:
            placed[place] = left.pop(i)
    return [*placed, *left.values()]


def _voters(readable: Iterable[int], total: int) -> int:
    return sum(1 << i for i in readable if i < total)


def _is_readable(value: Any) -> bool:
    """Parts of several samples can together pass a limit that each sample keeps."""
    try:
        values.load(checks.text("the answer", values.written(value)))
    except ValueError:
        return False
    return True


def _fields(supports: list[Support], total: int) -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = {}
    for path, value, samples in supports:
        confidence = samples.bit_count() / total
        if value is MISSING:
            fields[path] = {"value": None, "confidence": confidence, "missing": True}
        else:
            fields[path] = {"value": values.plain(value), "confidence": confidence}
    return fields
