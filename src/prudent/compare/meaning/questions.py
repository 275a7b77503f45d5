"""What a question asks for, and whether an answer says yes, no or one of its options."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from prudent.compare.meaning import cues
from prudent.compare.meaning.plain import plain_sentences
from prudent.compare.meaning.tokens import (
    Clause,
    Token,
    tokens_of,
)
from prudent.text.sentences import sentence_texts
from prudent.text.words import unaccented

_QUESTION_CHARACTERS = 600


class Question(NamedTuple):
    """`gist` is its `content` less a closing condition, such as "if I leave"."""

    keys: frozenset[str]
    content: frozenset[str]
    gist: frozenset[str]
    names: frozenset[str]
    options: tuple[frozenset[str], ...]
    asks_whether: bool
    asks_figure: bool
    asks_name: bool


def asking_part(prompt: str) -> str:
    """The last line that asks, since a passage pasted beside it would hold every answer."""
    if len(prompt := prompt.strip()) <= _QUESTION_CHARACTERS:
        return prompt
    lines = prompt.splitlines()
    line = next(
        (line for line in reversed(lines) if line.rstrip().endswith(("?", "？"))), lines[-1]
    )
    return line if len(line) < _QUESTION_CHARACTERS else sentence_texts(line[-300:])[-1]


@lru_cache(maxsize=256)
def question_of(prompt: str, language: str) -> Question:
    text = " ".join(plain_sentences(prompt.replace("?", "").replace("？", "")))
    tokens = tokens_of(text, language)
    keys = {key for token in tokens for key in (token.key, unaccented(token.word))}
    keys |= {a.key + b.key for a, b in pairwise(tokens) if a.is_character and b.is_character}
    options = _options(tokens)
    if language == "en":
        asks_whether = bool(cues.ASKS_WHETHER.search(text)) and not re.match("(?i)wh|how", text)
    else:
        is_question = prompt.endswith(("?", "？", "؟", "吗", "か", "か。"))
        asks_whether = is_question and language in cues.ASKS_WHAT_IN
        asks_whether = asks_whether and not cues.ASKS_WHAT.search(text)
    content = frozenset(token.key for token in tokens if token.is_content)
    main = takewhile(lambda token: token.word not in cues.IF, tokens)
    return Question(
        frozenset(keys),
        content,
        content & {token.key for token in main} or content,
        frozenset(token.key for token in tokens if token.is_name or token.fact),
        options,
        asks_whether,
        bool(cues.ASKS_FIGURE.search(text)),
        bool(cues.ASKS_NAME.search(text)) and not asks_whether,
    )


def _options(tokens: Sequence[Token]) -> tuple[frozenset[str], ...]:
    """What is peculiar to each side of an "or"."""
    place = next((i for i, token in enumerate(tokens) if token.word in cues.OR), None)
    if place is None:
        return ()
    sides = []
    for side in (tokens[:place][::-1], tokens[place + 1 :]):
        runs = (
            list(run) for is_content, run in groupby(side, lambda t: t.is_content) if is_content
        )
        run = next(runs, [])
        names = list(takewhile(lambda token: token.is_name, run))
        sides.append(frozenset(token.key for token in names or run[:1]))
    left, right = sides[0] - sides[1], sides[1] - sides[0]
    return (left, right) if left and right else ()


def stance_of(
    texts: Sequence[str],
    clauses: Sequence[Clause],
    tokens: Sequence[Token],
    question: Question,
    written: str,
) -> bool | None:
    if not texts:
        return None
    if cues.NO.match(texts[0]):
        return False
    if cues.YES.match(texts[0]) and (question.asks_whether or texts[0][:4].lower() != "good"):
        return True
    if not question.asks_whether:
        return None
    if cues.FORBIDS.match(texts[0]):
        return False
    if clauses and clauses[0].is_denied and cues.APOLOGY.match(written):
        return False
    is_limited = any(token.word in cues.LIMITS for token in tokens)
    for place, clause in enumerate(clauses):
        repeated = clause.content & question.content
        if clause.is_denied:
            # With other words it may be a yes, as "no charge" is to "Is it free?"
            is_echo = not clause.content - question.content - cues.AFFIRMS - {"anyth"}
            is_refused = place == 0 and clause.content & cues.AFFIRMS
            if repeated >= question.gist or is_refused or (is_echo and (repeated or place < 2)):
                return False
            continue
        is_affirmed = repeated and clause.content & cues.AFFIRMS and question.names <= repeated
        if (repeated and repeated >= question.gist) or (is_affirmed and not is_limited):
            return None if question.options or cues.REGRET.match(texts[0]) else True
    if cues.REGRET.match(texts[0]):
        return False
    is_plain = not (is_limited or any(clause.is_denied for clause in clauses))
    return (
        True
        if cues.SHORT_YES.match(texts[0]) or (is_plain and cues.ASSENT.match(written))
        else None
    )


def option_of(tokens: Sequence[Token], clauses: Sequence[Clause], question: Question) -> int | None:
    for clause in clauses if question.options else ():
        named = [place for place, keys in enumerate(question.options) if keys & clause.content]
        if len(named) == 1 and not clause.is_denied:
            return named[0]
        if len(named) == 2:
            either = question.options[0] | question.options[1]
            first = next(token.key for token in tokens if token.key in either)
            is_both = clause.is_denied or "both" in {token.word for token in tokens}
            return None if is_both else int(first in question.options[1])
    return None
