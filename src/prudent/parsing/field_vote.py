"""Voting on samples of JSON or of tool calls, with a confidence for each field.

Four differences do not count: the order of a set, null against a missing key, the wording of a
comment, and the spelling of an amount or a date. Each is settled in favour of the first sample,
which therefore never changes.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, lru_cache, reduce
from itertools import islice
from operator import and_
from typing import Any, NamedTuple, TypeAlias

from prudent.beliefs.belief import TypedSample
from prudent.core import checks
from prudent.parsing import json_answers, tool_calls
from prudent.parsing.field_rules import arguments_to_compare, without_ignored
from prudent.parsing.protocol import Parsed
from prudent.parsing.tally import CODE_LIKE, MISSING, Group, Support, Tally
from prudent.text import detect_language, json_values
from prudent.text.normalise import word_count
from prudent.text.scanning import whole_value
from prudent.text.tables import any_of, table
from prudent.text.values import Value, compare_values

Clash: TypeAlias = Callable[[str, str], bool]
"""Says whether two texts state different values, or one denies what the other states."""

_KEYS = table("answers")["fields"]
_COMMENT = re.compile(any_of(_KEYS["comment"], _KEYS["comment_or_copy"]))
_COMMENT_IN_A_CALL = re.compile(
    any_of(_KEYS["comment"], _KEYS["comment_or_copy"], _KEYS["composed"])
)
_MAY_BE_COPIED = re.compile(any_of(_KEYS["comment_or_copy"], _KEYS["composed"]))
_SEQUENCE = re.compile(any_of(_KEYS["sequence"]), re.I)
_IDENTIFIER = re.compile(any_of(_KEYS["identifier"]))
_LEAST_WORDS_IN_A_COMMENT = 3
_MOST_WORDINGS = 20

_MOST_SCHEMA_CHECKS = 32


@dataclass(frozen=True)
class Vote:
    """The outcome of a vote on fields.

    Attributes:
        chosen: The answer. Its `shown` is the text to show.
        index: The place of the chosen sample, or None if the answer was composed or given.
        fields: Each path's `value` and `confidence`. A path that only others have is `missing`.
        confidence: For JSON, the confidence of the weakest field. For tool calls, the share of
            all samples that make exactly these calls.
        passes_schema: None if there is no schema, or it could not be applied.
    """

    chosen: Parsed
    index: int | None
    fields: dict[str, dict[str, Any]]
    confidence: float
    passes_schema: bool | None = None
    supports: Sequence[Support] = field(default=(), compare=False, repr=False)

    def rivals(self, total: int) -> dict[str, list[dict[str, Any]]]:
        """Return the other values at each path, with their shares of the `total` samples."""
        return {
            own.path: [_field(v, share=count / total) for v, count in own.tally.rivals(own.stance)]
            for own in self.supports
        }


class _Place(NamedTuple):
    """What the objects around a value say about it."""

    keeps_order: bool
    is_beside_data: bool = False


class Respelling(NamedTuple):
    """Gives one spelling to values that differ only in ways that do not count.

    Attributes:
        request: What the samples answer.
        clash: Tells conflicting comments apart. If it is None, comments keep their wording.
        response: The place of a value that is being scored, and is not a sample.
        by_value: Whether amounts and dates agree however they are spelt. A tool's arguments do not.
    """

    request: str = ""
    clash: Clash | None = None
    response: int | None = None
    by_value: bool = False

    def __call__(self, held: Mapping[int, Any], first: int) -> dict[int, Any]:
        """Return each sample's value, spelt as sample `first` or else the earliest spells it."""
        respelt = self._respelt({first: held[first], **held}, _Place(_asks_for_order(self.request)))
        return {sample: respelt[sample] for sample in held}

    def _respelt(self, held: dict[int, Any], place: _Place) -> dict[int, Any]:
        leader = next(iter(held.values()))
        if all(value == leader for value in held.values()):
            return held
        lists = {i: value for i, value in held.items() if isinstance(value, list)}
        lists = lists if place.keeps_order else _in_one_order(lists)
        columns = _columns({i: dict(enumerate(items)) for i, items in lists.items()})
        columns = {n: self._respelt(column, place) for n, column in columns.items()}
        lists = {i: [columns[n][i] for n in range(len(items))] for i, items in lists.items()}
        objects = {i: value for i, value in held.items() if isinstance(value, dict)}
        return held | lists | self._objects(objects, place)

    def _objects(self, objects: dict[int, Any], place: _Place) -> dict[int, Any]:
        columns = _columns(objects)
        names = {key: _words_in(key) for key in columns}
        is_comment = (_COMMENT if self.by_value else _COMMENT_IN_A_CALL).search
        # Where a value holds nothing but comments, they are the answer.
        has_data = place.is_beside_data or not all(map(is_comment, names.values()))
        # Names that run beside a list of numbers are matched with them by position.
        parallel = {len(v) for column in columns.values() for v in column.values() if _is_vector(v)}
        respelt: dict[int, dict[str, Any]] = {i: dict(value) for i, value in objects.items()}
        for key, column in columns.items():
            if self.clash and has_data and is_comment(names[key]):
                column = column | self._in_one_wording(column, names[key], self.clash)
            if self.by_value and not _IDENTIFIER.search(names[key]):
                column = column | _in_one_spelling(column, self.request)
            is_sequence = bool(names[key] == "order" or _SEQUENCE.search(names[key])) or any(
                isinstance(value, list) and len(value) in parallel for value in column.values()
            )
            is_beside_data = place.is_beside_data or (has_data and len(columns) > 1)
            below = _Place(place.keeps_order or is_sequence, is_beside_data)
            for i, value in self._respelt(column, below).items():
                respelt[i][key] = value
            if None in column.values():
                empty = [i for i in objects if column.get(i) is None]
                for i in empty:
                    respelt[i][key] = None
                    if empty[0] not in column:
                        del respelt[i][key]
        return respelt

    def _in_one_wording(self, column: dict[int, Any], key: str, clash: Clash) -> dict[int, Any]:
        """Give each comment the first wording that it does not clash with."""
        texts = {i: text for i, value in column.items() if (text := _text_of(value))}
        if not _are_comments([text for i, text in texts.items() if i != self.response], key):
            return {}
        leaders: dict[str, Any] = {}
        wordings: dict[str, Any] = {}
        for i, text in texts.items():
            if text not in wordings:
                agreeing = (one for one in islice(leaders, _MOST_WORDINGS) if not clash(one, text))
                wordings[text] = leaders.setdefault(next(agreeing, text), column[i])
        return {i: wordings[text] for i, text in texts.items()}


def vote(
    samples: Sequence[Parsed],
    *,
    schema: Mapping[str, Any] | None = None,
    response: Parsed | None = None,
    group: Group | None = None,
    ordered: bool = True,
    respell: Respelling | None = None,
    ignored: Sequence[str] = (),
) -> Vote | None:
    """Return the winning answer, or score `response`. Return None if nothing asserts anything.

    `samples` and `response` come from `json_answers.parse` or `tool_calls.parse`, and every
    sample counts in each denominator. Without `group`, sentences too are compared exactly.
    The `ignored` fields stay in the answer, and get no vote.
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
        respell = respell._replace(by_value=True)
        return _vote_on_json(texts, len(samples), schema, group, ordered, respell, ignored)
    return _vote_on_calls(texts, len(samples), group, respell, ignored)


def _vote_on_json(
    texts: list[Parsed],
    total: int,
    schema: Mapping[str, Any] | None,
    group: Group | None,
    ordered: bool,
    respell: Respelling,
    ignored: Sequence[str],
) -> Vote:
    """Let the first `total` texts vote. A further text is a response to be scored."""
    load = cache(json_values.load)
    whole = {i: load(text.shown) for i, text in enumerate(texts) if text.answer}
    held = {i: without_ignored(value, ignored) for i, value in whole.items()}
    if not ordered:
        held = {i: json_values.with_sorted_lists(value) for i, value in held.items()}
        whole = whole if ignored else held
    may_compose = not ignored and not any(isinstance(t.sample, TypedSample) for t in texts)
    tallies: list[tuple[dict[int, Any], Tally]] = []

    def spelt_like(first: int) -> tuple[dict[int, Any], Tally]:
        respelt = respell(held, first)
        if not tallies or tallies[-1][0] != respelt:
            tallies.append((respelt, Tally(respelt, _voters(held, total), group)))
        return tallies[-1]

    def passes(value: Any) -> bool | None:
        return None if schema is None else json_values.passes(schema, value)

    def result(value: Any, supports: list[Support], index: int | None, valid: bool | None) -> Vote:
        if index is None or not ordered:  # paths count a list's items as they are shown
            [chosen] = json_answers.parse(None, [Parsed.of(json_values.written(value))])
            chosen = chosen if index is None else replace(chosen, sample=texts[index].sample)
        else:
            chosen = texts[index]
        weakest = min(support.samples.bit_count() for support in supports)
        index = None if index == total else index
        return Vote(chosen, index, _fields(supports, total), weakest / total, valid, supports)

    def sample_as_result(index: int, valid: bool | None) -> Vote:
        return result(whole[index], list(spelt_like(index)[1].supports(index)), index, valid)

    if total in held:
        return sample_as_result(total, passes(whole[total]))
    ranked = _ranked(spelt_like(next(iter(held)))[1], texts, held)
    respelt, tally = spelt_like(ranked[0])
    if (winners := tally.winners(ranked[0])) and _is_readable(winners[0]):
        value, supports = winners
        answer = json_values.canonical(value)
        same = next((i for i in ranked if json_values.canonical(respelt[i]) == answer), None)
        valid = passes(value if same is None else whole[same])
        if same is not None and valid is not False:
            return sample_as_result(same, valid)
        if same is None and may_compose and (schema is None or valid):
            return result(value, supports, None, valid)
    for index in ranked[:_MOST_SCHEMA_CHECKS]:
        if (valid := passes(whole[index])) is not False:
            break
    else:
        index = ranked[0]
    return sample_as_result(index, valid)


def _vote_on_calls(
    texts: list[Parsed],
    total: int,
    group: Group | None,
    respell: Respelling,
    ignored: Sequence[str],
) -> Vote:
    """Vote on tool calls. Arguments go to a program, so they are never compared by meaning."""
    calling = {i: t for i, t in enumerate(texts) if t.answer and t.kind == tool_calls.KIND}
    distinct = {text.shown: text for text in calling.values()}
    read = {shown: arguments_to_compare(text, ignored) for shown, text in distinct.items()}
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
        backing = {i: _count_backing_all(tally.supports(i)) for i in ranked}
        index = max(ranked, key=lambda i: max(counts[texts[i].answer], backing[i]))
    supports = list(tally_beside(index).supports(index))
    confidence = _count_backing_all(supports) / total
    words_may_win = not is_given and len(words) / total > confidence
    if words_may_win and (in_words := _vote_on_words(words, total, group)).confidence > confidence:
        return in_words
    fields = _fields(supports, total)
    return Vote(texts[index], None if is_given else index, fields, confidence, None, supports)


def _vote_on_words(words: dict[int, Parsed], total: int, group: Group | None) -> Vote:
    answers = {i: json_values.nfc(text.answer) for i, text in words.items()}
    distinct = list(dict.fromkeys(answers.values()))
    numbers = group(distinct) if group and len(distinct) > 1 else range(len(distinct))
    meanings = dict(zip(distinct, numbers, strict=True))
    sizes = Counter(meanings[answer] for i, answer in answers.items() if i < total)
    index = total if total in words else max(words, key=lambda i: sizes[meanings[answers[i]]])
    share = sizes[meanings[answers[index]]] / total
    return Vote(words[index], None if index == total else index, {}, share)


def _count_backing_all(supports: Iterable[Support]) -> int:
    """Return how many samples back every one of the fields."""
    return reduce(and_, (support.samples for support in supports)).bit_count()


def _ranked(tally: Tally, texts: list[Parsed], readable: Iterable[int]) -> list[int]:
    """Return one sample for each distinct answer, starting with the one that agrees most.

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
    return {name: matched(calls, reference.get(name, [])) for name, calls in by_tool.items()}


def matched(calls: list[Any], reference: list[Any]) -> list[Any]:
    """Return one tool's calls, each in the place of the reference's call that is most like it."""
    if len(calls) == len(reference) == 1:
        return calls
    ours, theirs = (
        [set(json_values.flatten(c).items()) for c in side] for side in (calls, reference)
    )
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
    """Return whether a composed value keeps within the limits that each sample keeps."""
    try:
        json_values.load(checks.text("the answer", json_values.written(value)))
    except ValueError:
        return False
    return True


def _fields(supports: list[Support], total: int) -> dict[str, dict[str, Any]]:
    return {s.path: _field(s.value, confidence=s.samples.bit_count() / total) for s in supports}


def _field(value: Any, **share: float) -> dict[str, Any]:
    if value is MISSING:
        return {"value": None, **share, "missing": True}
    return {"value": json_values.plain(value), **share}


@lru_cache(maxsize=16)
def _asks_for_order(request: str) -> bool:
    return bool(_SEQUENCE.search(request))


def _columns(containers: Mapping[int, Mapping[Any, Any]]) -> dict[Any, dict[int, Any]]:
    """Return what each sample holds under each key."""
    columns: dict[Any, dict[int, Any]] = {}
    for sample, container in containers.items():
        for key, value in container.items():
            columns.setdefault(key, {})[sample] = value
    return columns


def _words_in(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", key).lower()


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(v, json_values.Number | bool) for v in value)


def _in_one_order(lists: dict[int, list[Any]]) -> dict[int, list[Any]]:
    """Give equal sets one order. Only lists of distinct texts or objects count as sets."""
    orders: dict[frozenset[str], list[str]] = {}
    ordered = dict(lists)
    for sample, items in lists.items():
        if all(isinstance(item, str | dict) for item in items):
            by_name = {_set_key(item): item for item in items}
            if len(by_name) == len(items):
                order = orders.setdefault(frozenset(by_name), list(by_name))
                ordered[sample] = [by_name[name] for name in order]
    return ordered


def _set_key(item: str | dict[str, Any]) -> str:
    """Return a key for an item of a set. An object's comments and nulls are no part of it."""
    if isinstance(item, dict):
        data = {
            k: v for k, v in item.items() if v is not None and not _COMMENT.search(_words_in(k))
        }
        return json_values.canonical(data or item)
    return json_values.canonical(item)


def _text_of(value: Any) -> str:
    """Return a string, or a list of strings as one text, and "" for any other value."""
    parts = value if isinstance(value, list) else [value]
    return "\n".join(parts).strip() if all(isinstance(part, str) for part in parts) else ""


def _in_one_spelling(column: dict[int, Any], request: str) -> dict[int, Any]:
    """Give each amount, date and time the first spelling of the same value."""
    scalars = {i: item for i, item in column.items() if isinstance(item, str | json_values.Number)}
    distinct = list(dict.fromkeys(scalars.values()))[:_MOST_WORDINGS]
    if len(distinct) < 2 or not any(isinstance(item, str) for item in distinct):
        return {}
    read = {item: value for item in distinct if (value := _value_of(item, request))}
    first = {
        item: next(other for other in read if compare_values(value, read[other]) == "same")
        for item, value in read.items()
    }
    return {i: first[item] for i, item in scalars.items() if item in first}


def _value_of(item: str | json_values.Number, request: str) -> Value | None:
    """Return the amount, date or time that a field is. A leading zero makes a figure a code."""
    if isinstance(item, json_values.Number):
        return whole_value(item.by_value, "en")
    if not re.search(r"\d", item) or re.fullmatch(r"0\d+", item):
        return None
    value = whole_value(item.strip(), detect_language(request) or "en")
    return value if value and (value.is_amount or value.kind in ("date", "time")) else None


def _are_comments(texts: list[str], key: str) -> bool:
    """Return whether the texts are in the model's own words, and not labels or copied data.

    Texts that many samples repeat may have been copied or picked from a list. They count only if
    they are longer than a label, and their key does not name something that could be copied.
    """
    counts = Counter(texts)
    are_repeated = 2 * sum(count == 1 for count in counts.values()) < len(texts)
    if are_repeated and _MAY_BE_COPIED.search(key):
        return False
    least = _LEAST_WORDS_IN_A_COMMENT + are_repeated
    phrased = sum(word_count(text) >= least and not CODE_LIKE.search(text) for text in counts)
    return 2 * phrased >= len(counts) > 0
