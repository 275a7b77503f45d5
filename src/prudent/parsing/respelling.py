"""Rewriting the JSON values of several samples so that those which say the same are equal.

Four differences say nothing: the order of a set, null against a missing key, the wording of a
comment, and the spelling of an amount or a date. Each is settled in favour of the first sample,
which therefore never changes.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from prudent.core.text import word_count
from prudent.parsing import values
from prudent.parsing.tally import CODE_LIKE
from prudent.text import detect_language
from prudent.text.scanning import whole_value
from prudent.text.values import Value, compare_values

Clash: TypeAlias = Callable[[str, str], bool]
"""Says whether two texts state different values, or one denies what the other states."""

# Keys under which a model comments on its other fields, in its own words.
_COMMENT = re.compile(
    r"\b(?:summar(?:y|ies)|synopsis|overview|abstract|gist|tldr|description|desc|details?|reasons?"
    r"|reasoning|rationale|justification|explanation|analysis|assessment|thoughts?|thinking|why"
    r"|notes?|comments?|commentary|remarks?|memo|feedback|observations?|evidence"
    r"|zusammenfassung|beschreibung|begr(?:ü|ue)ndung|grund|erkl(?:ä|ae)rung|notiz|kommentar"
    r"|r[ée]sum[ée]n?|resumo|raison|motif|explication|commentaire|descrip(?:ci[óo]n|ção)"
    r"|motivo|raz[óo]n|explicaci[óo]n|coment[aá]rio|nota|причина|описание|комментарий)\b"
    r"|摘要|总结|概要|要約|理由|原因|说明|説明|描述|备注|備考"
)
# Of those keys, these may also hold a text that was copied from the request.
_MAY_BE_COPIED = re.compile(
    r"desc|detail|not[aei]|[ck]omm?ent|remark|memo|feedback|evidence|beschreibung|описание"
    r"|комментарий|描述|备注|備考"
)
# Words of a key or a request which say that the order of a list is part of the answer.
_SEQUENCE = re.compile(
    r"\b(?:steps?|instructions?|procedure|plan|stages?|phases?|actions?|moves?|sequence|series"
    r"|sort\w*|rank\w*|top|best|first|priorit\w+|preferences?|ascending|descending|alphabetical\w*"
    r"|chronolog\w+|timeline|history|queue|pipeline|route|path|itinerary|stops|waypoints"
    r"|tokens|args|argv|command|cmd|columns|ordered|ordering|revers\w+|shuffl\w+|\w*arrange\w*"
    r"|reorder\w*|in (?:\w+ ){0,2}order|order (?:by|of|them|these|the)"
    r"|from \w+ (?:\w+ )?to \w+est|from (?:\w+est|most|least)"
    r"|schritte?|reihenfolge|sortier\w+|rang\w*folge|[ée]tapes?|ordre|pasos?|passos?|ord[ei]n\w*"
    r"|шаги|порядо?к\w*)\b|步骤|顺序|排序|排名|手順|順",
    re.I,
)
# Keys of figures that name something, so that 3.10 is not 3.1.
_IDENTIFIER = re.compile(r"\b(?:version|release|section|chapter|clause|id|code|sku|ref\w*|pin)\b")
_LEAST_WORDS_IN_A_COMMENT = 3
_MOST_WORDINGS = 20


class _Place(NamedTuple):
    """What the objects around a value say about it."""

    keeps_order: bool
    is_beside_data: bool = False


class Respelling(NamedTuple):
    """How to respell the samples of one belief.

    Attributes:
        request: What the samples answer.
        clash: Without it, comments keep their wording.
        response: The number of a value that is being scored, and is no sample itself.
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
        # Where a value holds nothing but comments, they are the answer.
        has_data = place.is_beside_data or not all(map(_COMMENT.search, names.values()))
        # Names that run beside a list of numbers are matched with them by position.
        parallel = {len(v) for column in columns.values() for v in column.values() if _is_vector(v)}
        respelt: dict[int, dict[str, Any]] = {i: dict(value) for i, value in objects.items()}
        for key, column in columns.items():
            if self.clash and has_data and _COMMENT.search(names[key]):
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
    return isinstance(value, list) and any(isinstance(v, values.Number | bool) for v in value)


def _in_one_order(lists: dict[int, list[Any]]) -> dict[int, list[Any]]:
    """A list of distinct texts or objects is a set. Numbers and rows mean something by position."""
    orders: dict[frozenset[str], list[str]] = {}
    ordered = dict(lists)
    for sample, items in lists.items():
        if all(isinstance(item, str | dict) for item in items):
            by_name = {_name_of(item): item for item in items}
            if len(by_name) == len(items):
                order = orders.setdefault(frozenset(by_name), list(by_name))
                ordered[sample] = [by_name[name] for name in order]
    return ordered


def _name_of(item: str | dict[str, Any]) -> str:
    """An object is known by its data, so that its comments and nulls can be compared later."""
    if isinstance(item, dict):
        data = {
            k: v for k, v in item.items() if v is not None and not _COMMENT.search(_words_in(k))
        }
        return values.canonical(data or item)
    return values.canonical(item)


def _text_of(value: Any) -> str:
    """Return a string, or a list of strings as one text, and "" for any other value."""
    parts = value if isinstance(value, list) else [value]
    return "\n".join(parts).strip() if all(isinstance(part, str) for part in parts) else ""


def _in_one_spelling(column: dict[int, Any], request: str) -> dict[int, Any]:
    """Give each amount, date and time the first spelling of the same value."""
    scalars = {i: item for i, item in column.items() if isinstance(item, str | values.Number)}
    distinct = list(dict.fromkeys(scalars.values()))[:_MOST_WORDINGS]
    if len(distinct) < 2 or not any(isinstance(item, str) for item in distinct):
        return {}
    read = {item: value for item in distinct if (value := _value_of(item, request))}
    first = {
        item: next(other for other in read if compare_values(value, read[other]) == "same")
        for item, value in read.items()
    }
    return {i: first[item] for i, item in scalars.items() if item in first}


def _value_of(item: str | values.Number, request: str) -> Value | None:
    """A figure with a leading zero is a code. In a text, the request's language settles 1.200."""
    if isinstance(item, values.Number):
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
