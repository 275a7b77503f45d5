"""Parsing replies that give one of the labels that a question lists, and a reason for it.

The label is the answer. Compared as whole texts, two labels with one reason would agree, and one
label with two reasons would not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import dropwhile, pairwise

from prudent.beliefs.belief import Prompt
from prudent.parsing.markers import marked_result, without_markup
from prudent.parsing.options import rejects
from prudent.parsing.protocol import Parsed
from prudent.parsing.trimming import is_most, request_in
from prudent.text.normalise import UNSPACED_LETTERS, words_of
from prudent.text.sentences import STOPS, split_at_stops
from prudent.text.tables import any_of, table

KIND = "label"

_WINDOW = 4000
_MOST_LISTS = 20
_MOST_WORDS_IN_A_LABEL = 4
_MOST_WORDS_IN_A_CLAUSE = 12
_LEAST_SHARE_UNASKED = 0.8
_CLASSES = table("answers")["labels"]
_OR = any_of(_CLASSES["or"])
_CLASSIFY = any_of(_CLASSES["classify"])
_ASKS_FOR_A_LABEL = re.compile(any_of(_CLASSES["classify"], _CLASSES["reason"]), re.I)
_ANNOUNCES = re.compile(any_of(_CLASSES["announces"]), re.I)
_CONCLUDES = re.compile(rf"\W*(?:{any_of(_CLASSES['concludes'])}),? ", re.I)
_SETS_ASIDE = re.compile(rf"{any_of(_CLASSES['sets_aside'])}|\?", re.I)
_LEADS_IN = frozenset(_CLASSES["leads_in"].split())
_SEPARATOR = re.compile(rf"[,，]? ?(?:{_OR})|[,，、/|]", re.I)
_BOUNDARY = re.compile(rf"[{STOPS}:;：；()\[\]{{}}<>\n]")
# A question mark is no pause, as "Billing? Maybe" does not choose.
_PAUSE = re.compile(rf"(?![?？])[{STOPS};:；：(\n—–]| - |{any_of(_CLASSES['because'])}", re.I)
_BULLETS = re.compile(r"(?:^[ \t]*+[-*•] [^\n]++(?:\n|\Z)){2,}", re.M)
_GLOSS = re.compile(r"[:：(]| [-–—] ")
_OWN_LABEL = re.compile(r"\A([^.!,:\n]{1,40})(?:\.\s|\n| [-–—] )\s*\S|\w:[ *]+([^\n:,]{1,40})\Z")
_AFTER_A_NAME = re.compile(r"[:：][ *\n]*+([^\n]{1,80})")

_Words = tuple[str, ...]
_Labels = dict[_Words, int]
"""Each way to name a label, with the label's place in its list."""


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether most replies give a listed label with a reason, or all give one bare."""
    replies = [text.answer for text in texts if text.answer.strip()]
    request = request_in(prompt)[-_WINDOW:]
    if not any(len(words_of(reply[:_WINDOW])) > _MOST_WORDS_IN_A_LABEL for reply in replies):
        said = {*map(_words, replies)}
        lists = (labels for labels in _lists_in(request) if len({*labels.values()}) > 2)
        return bool(said) and any(said <= labels.keys() for labels in lists)
    # "Paid. It costs 5" and "Paid. It costs 7" are two answers, unless a label was asked for.
    figures = {frozenset(filter(str.isdecimal, reply[:_WINDOW])) for reply in replies}
    is_asked = _ASKS_FOR_A_LABEL.search(request)
    columns = _columns(request, replies) if is_asked or len(figures) == 1 else []
    # Unasked, a few replies with no label are more likely in other words than off the list.
    least = 0.5 if is_asked else _LEAST_SHARE_UNASKED
    return any(sum(map(bool, column)) > least * len(column) for column in columns)


def parse(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Make each `answer` the reply's label from each list that most replies choose from."""
    replies = [text.answer for text in texts if text.answer.strip()]
    rows = zip(*_columns(request_in(prompt)[-_WINDOW:], replies), strict=True)
    answers = {reply: "; ".join(row) for reply, row in zip(replies, rows, strict=False) if all(row)}
    return [replace(text, answer=answers.get(text.answer, ""), kind=KIND) for text in texts]


def _columns(request: str, replies: Sequence[str]) -> list[tuple[str, ...]]:
    """For each list that most replies choose from, return each reply's label, or "" for none."""
    is_asked = bool(_ASKS_FOR_A_LABEL.search(request))
    # Of two labels, neither has both of its ends marked, so any word near "or" could pass.
    columns = [
        _column(replies, labels, in_clauses=is_asked and len(set(labels.values())) > 2)
        for labels in _lists_in(request)
    ]
    if not any(columns) and re.search(_CLASSIFY, request, re.I):
        columns = [_column(replies, _labels_given(replies), in_clauses=False)]
    return list(dict.fromkeys(filter(None, columns)))


def _column(replies: Sequence[str], labels: _Labels, *, in_clauses: bool) -> tuple[str, ...]:
    chosen = {reply: _chosen(reply, labels, in_clauses) for reply in dict.fromkeys(replies)}
    if not is_most([bool(chosen[reply]) for reply in replies]):
        return ()
    names: dict[int, str] = {}
    used = {words for found in chosen.values() for words in found}
    for words in sorted(used, key=lambda words: (len(words), words)):
        names.setdefault(labels[words], _written(words))
    return tuple(", ".join(sorted({names[labels[w]] for w in chosen[r]})) for r in replies)


def _labels_given(replies: Sequence[str]) -> _Labels:
    """Where a request lists no labels, return those that the replies open or close with."""
    found = (_OWN_LABEL.search(reply.strip()[:_WINDOW]) for reply in replies)
    given = dict.fromkeys(_words(label[1] or label[2]) for label in found if label)
    labels = {words: place for place, words in enumerate(given) if _is_short(words)}
    # One opening that all replies share may be a courtesy, and tells none of them apart.
    return labels if len(labels) > 1 else {}


@lru_cache(maxsize=64)
def _lists_in(request: str) -> list[_Labels]:
    lists = []
    for bullets in _BULLETS.findall(request):
        items = [_words(_GLOSS.split(line.strip()[2:])[0]) for line in bullets.splitlines()]
        lists.append({words: place for place, words in enumerate(items) if _is_short(words)})
    for before, part in pairwise(["", *filter(str.strip, _BOUNDARY.split(request))]):
        # Commas alone make a list only where the words around them announce one.
        is_announced = _ASKS_FOR_A_LABEL.search(f"{before} {part}") or _ANNOUNCES.search(before)
        is_whole = all(_is_short(_words(item)) for item in part.split(","))
        is_listed = is_announced or (is_whole and _ASKS_FOR_A_LABEL.search(request))
        if is_listed or re.search(rf"{_OR}|[/|]", part, re.I):
            lists += _lists_of([*filter(None, map(_words, _SEPARATOR.split(part)))])
    return [labels for labels in lists if len(set(labels.values())) > 1][-_MOST_LISTS:]


def _lists_of(items: list[_Words]) -> Iterator[_Labels]:
    """Split a sentence's items into lists, each of which runs from one long item to the next.

    The first label of a list ends its item and the last starts its item, as "low" and "high" do
    in "Is this ticket low, medium or high priority". So each may be named by several lengths.
    """
    ends = [i for i, words in enumerate(items) if not _is_short(words) or i in (0, len(items) - 1)]
    for first, last in pairwise(ends):
        lengths = range(1, _MOST_WORDS_IN_A_LABEL + 1)
        closing = _without_lead_in(items[last])
        # The "not" of "spam or not spam" names nothing.
        shortest = 2 if rejects(closing[0]) else 1
        labels = {closing[:length]: last for length in lengths[shortest - 1 :]}
        labels |= {_without_lead_in(items[first][-length:]): first for length in lengths}
        yield labels | {_without_lead_in(items[place]): place for place in range(first + 1, last)}


def _without_lead_in(words: _Words) -> _Words:
    return tuple(dropwhile(_LEADS_IN.__contains__, words)) or words[-1:]


def _chosen(reply: str, labels: _Labels, in_clauses: bool) -> list[_Words]:
    """Return the labels that a reply sets apart, or else those of its first clause."""
    mark = marked_result(reply)
    opening = reply[:_WINDOW].lstrip("#>*- \n")
    named = [_named(text, labels) for text in _AFTER_A_NAME.findall(reply[-_WINDOW:])]
    # "Billing: no. Shipping: yes." goes through the labels, and its first is no choice.
    leading = [_named(line, labels) for line in opening.splitlines()]
    if len({labels[found[0]] for found in leading if found}) > 1:
        opening = ""
    closing = "".join(split_at_stops(reply[-_WINDOW:])[-1:])
    places = [_named(mark.text, labels) if mark else [], _named(opening, labels), *named[::-1]]
    if found := next(filter(None, [*places, _named(closing, labels)]), None):
        return found
    if not in_clauses:
        return []
    conclusion = _CONCLUDES.match(closing)
    concluded = _mentioned(closing[conclusion.end() :], labels) if conclusion else []
    return concluded or _mentioned(opening, labels)


def _mentioned(text: str, labels: _Labels) -> list[_Words]:
    """Return the one label that the text's first clause asserts, if there is one."""
    clause = _PAUSE.split(text, maxsplit=1)[0].partition(",")[0]
    found, others = _split(_words(clause), labels)
    is_plain = len(others) <= _MOST_WORDS_IN_A_CLAUSE and not _is_unsure(clause, others)
    return found if is_plain and len({labels[words] for words in found}) == 1 else []


def _named(text: str, labels: _Labels) -> list[_Words]:
    """Return the labels before the text's first pause, if little else stands there."""
    head = _PAUSE.split(text, maxsplit=1)[0][:200]
    for part in (head, re.split("[,，]", head)[0]):
        words = _words(part)
        found, others = _split(words, labels)
        # One other word may join the labels or name their kind, as in "Medium priority".
        is_joined = len(found) == 1 or others or re.search("[,，、/]", part)
        if found and words[0] == found[0][0] and len(others) <= 1 and is_joined:
            return [] if _is_unsure(part, others) else found
    return []


def _split(words: _Words, labels: _Labels) -> tuple[list[_Words], list[str]]:
    """Return the labels among the words, the longest where two overlap, and the other words."""
    found, others, at = [], [], 0
    while at < len(words):
        starts = (words[at : at + length] for length in range(_MOST_WORDS_IN_A_LABEL, 0, -1))
        if label := next((start for start in starts if start in labels), ()):
            found.append(label)
        else:
            others.append(words[at])
        at += len(label) or 1
    return found, others


def _is_unsure(text: str, others: list[str]) -> bool:
    rest = _written(tuple(others))
    return bool(rejects(rest) or re.search(_OR, rest) or _SETS_ASIDE.search(text))


def _words(text: str) -> _Words:
    return tuple(words_of(without_markup(text).replace("_", " ")))


def _is_short(words: _Words) -> bool:
    return 0 < len(words) <= _MOST_WORDS_IN_A_LABEL


def _written(words: _Words) -> str:
    return re.sub(f"(?<=[{UNSPACED_LETTERS}]) ", "", " ".join(words))
