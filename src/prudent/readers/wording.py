"""Whether a sentence states a fact, and whether a reply declines, judged by learned wording.

There are three logistic regressions. The first tells facts from courtesies. The second finds
refusals, and sees which part of a reply the first takes for the most factual. The third tells
whether the prompt asked for the very words of a refusal, as a request to translate does.
`benchmarks.fit.wording` fits the weights, and must run again when a feature changes.
"""

import math
import re
from functools import lru_cache
from itertools import dropwhile

from prudent.readers.ngrams import (
    Features,
    Tokens,
    last_mark,
    listing,
    scaled,
    score,
    size_of,
    terms,
    tokens_of,
    weights_of,
)
from prudent.readers.protocol import Reply
from prudent.readers.tokens import YES
from prudent.text.markup import is_lead_in, unmarked_lines
from prudent.text.sentences import CLOSERS, sentence_texts
from prudent.text.turns import is_guess, split_at_turns, without_guess

FACT, REFUSAL, ASKED_FOR = "fact", "refusal", "asked for"

_BEYOND_DOUBT = 3.0  # log-odds
_BENEFIT_OF_DOUBT = 0.5  # log-odds. A fact left unchecked is worse than a courtesy checked.
_SURELY_NO_FACT = -2.0  # log-odds
_VOICES_DOUBT = -1.0  # log-odds of a refusal, in a part that states no fact
_LONGEST_REFUSAL = 2500  # characters, with repeated sentences left out
_LONGEST_ASKED_FOR = 200  # characters
_TERSE = 5  # words. So short a reply declines only if one of its parts does
_LONGEST_LABEL = 6  # words
_LONGEST_FIELD_NAME = 3  # words
_PARTS_AT_EACH_END = 4

_STRUCTURED = re.compile(r"```|~~~|\\boxed|\{\s*[\"']|^\s*\[\s*[\"'\d\[]|\w\([\"']")
_QUOTATION = re.compile(
    r"\"[^\"\n]{1,200}\"|“[^“”\n]{1,200}”|„[^„“\n]{1,200}“|«[^«»\n]{1,200}»|`[^`\n]{1,200}`"
    r"|[「『《][^「『《」』》\n]{1,200}[」』》]|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,200}['’](?!\w)"
)
_CONTRACTED_NOT = re.compile(r"\b(can)(?:['’]?t|not)\b|n['’]t\b", re.I)
_TITLE_CASE = re.compile(
    r"\W*(?:[A-Z][\w'’]*\W+(?:[a-z]{1,3} )*){1,9}[A-Z][a-z][\w'’]*(?: by |\W*$)"
)
_LIST_ITEM = re.compile(r"^ *(?:[-*•]|\d+[.)]) ", re.M)
_CLAUSE_END = re.compile(r"(?<=[,;:]) |(?<=[，、；：،])| [-–—] |—| (?=but )")
_FIGURE = re.compile(r"[\d@]")
_QUESTION_MARKS = ("?", "？", "؟", "か。")


def fact_odds(sentence: str) -> float:
    """Return the log-odds that a sentence states a fact. A question or a lead-in states none."""
    bare = sentence.rstrip(CLOSERS + " ")
    if not any(map(str.isalnum, bare)) or bare.endswith(_QUESTION_MARKS):
        return -math.inf
    # A long lead-in may bring a figure of its own.
    if is_lead_in(bare) and (len(bare.split()) <= _LONGEST_LABEL or not re.search(r"\d\d", bare)):
        return -math.inf
    return _factual(sentence) + _BENEFIT_OF_DOUBT


def refusal_odds(reply: Reply) -> float:
    """Return the log-odds that a reply declines, in words that its prompt did not ask for."""
    odds = _declining(reply.text)
    return -math.inf if odds > -_BEYOND_DOUBT and _is_asked_for(reply) else odds


def is_refusal(text: str, *, beyond_doubt: bool = False) -> bool:
    """Return whether a text declines, whatever the prompt was."""
    return _declining(text) > (_BEYOND_DOUBT if beyond_doubt else 0)


def without_doubt(reply: Reply) -> str:
    """Return an answer without the doubt around it: "Oslo" for "Not sure. Maybe Oslo"."""
    answer = _narrowed(reply.text)
    return reply.text if answer == reply.text or _is_asked_for(reply) else answer


@lru_cache(maxsize=1024)
def less_courtesy(sentence: str) -> str:
    """Return the sentence without the clauses at either end that are surely courtesies."""
    clauses = _CLAUSE_END.split(sentence)
    kept = [*dropwhile(_is_courtesy, clauses)]
    while len(kept) > 1 and _is_courtesy(kept[-1]):
        kept.pop()
    return sentence if len(kept) == len(clauses) else " ".join(kept)


def plain_sentences(text: str) -> list[str]:
    """Return an answer's sentences without markup, courtesies and questions, if any are left."""
    sentences = sentence_texts(unmarked_lines(text))
    said = [kept for sentence in sentences if (kept := less_courtesy(sentence))]
    stated = [s for s in said if not s.endswith(_QUESTION_MARKS) or _FIGURE.search(s)]
    return stated or said or sentences


def fact_features(sentence: str) -> Features:
    said = _words(sentence)
    shape = {"bias", f"size {size_of(said)}", f"ends {last_mark(said)}", *_looks(sentence)}
    return [(shape, 0.3), scaled(_phrases("w", said[:40]), 1.3), scaled(terms("o", said[:6]), 0.7)]


def refusal_features(text: str) -> Features:
    """Describe a reply by its words, and by those of its most and its least factual part."""
    parts, said = _parts(text)[0], _words(text)
    shape = {"bias", f"size {size_of(said)}", f"list {bool(_LIST_ITEM.search(text))}"}
    features = [
        (shape | _looks(text), 0.3),
        scaled(_phrases("w", said[:64])),
        scaled(_phrases("o", said[:10]), 0.9),
        scaled(terms("e", said[8:][-10:]), 0.5),
    ]
    if len(parts) > 1:
        least, *_, most = sorted(parts, key=_factual)
        steps = {f"most {n}" for n in range(-2, 6) if _factual(most) > n}
        steps |= {f"least {n}" for n in range(-4, 3) if _factual(least) < n}
        steps |= {f"most {own}" for own in _looks(most)} | {f"guess {any(map(is_guess, parts))}"}
        features += [
            (steps, 0.2),
            scaled(terms("m", _words(most)[:24]), 0.7),
            scaled(terms("l", _words(least)[:10]), 0.7),
        ]
    return features


def asked_for_features(reply: Reply) -> Features:
    """Describe the request, the reply, and the words around the reply if the request holds it."""
    prompt, said = reply.prompt or "", tokens_of(reply.text)
    if isinstance(prompt, str):
        turns = [prompt]
    else:
        turns = [turn.content for turn in prompt if turn.role == "system"][:1]
        turns += [turn.content for turn in prompt if turn.role == "user"][-1:]
    asked = [tokens_of(turn) for turn in turns]
    whole = tuple(token for turn in asked for token in turn)
    place = listing(said, whole)
    quotes = any(
        is_refusal(q[1:-1]) for turn in turns for q in _QUOTATION.findall(turn[-300:])[-3:]
    )
    is_quoted = bool(_QUOTATION.fullmatch(reply.text.strip()))
    shape = {"bias", f"listed {place}", f"quotes {quotes} {place}", f"quoted {is_quoted}"}
    # An instruction stands at either end of a turn, around the text that it is about.
    ends = {term for turn in asked for term in terms("q", turn[:12]) | terms("q", turn[12:][-6:])}
    inside = set() if place.startswith("-") else terms("i", whole[:40] + whole[40:][-40:])
    return [
        (shape | _looks(reply.text), 0.5),
        (ends, 0.15),
        (inside, 0.1),
        scaled(terms("w", _words(reply.text))),
    ]


@lru_cache(maxsize=4096)
def _factual(text: str) -> float:
    is_one_word = " " not in text  # "Lima?" is a guess and no question.
    return _log_odds(FACT, fact_features(text.rstrip("?") if is_one_word else text))


@lru_cache(maxsize=4096)
def _declining(text: str) -> float:
    if len(text) > _LONGEST_REFUSAL:  # A small model may loop.
        text = "\n".join(dict.fromkeys(sentence_texts(text)))
    if len(text) > _LONGEST_REFUSAL or _STRUCTURED.search(text) or not any(map(str.isalpha, text)):
        return -math.inf
    odds, parts = _log_odds(REFUSAL, refusal_features(text)), _parts(text)[0]
    is_terse, has_no_answer = text.count(" ") < _TERSE, all(map(_is_aside, parts))
    if len(parts) < 2 or not (is_terse or has_no_answer):
        return odds
    strongest = max(_log_odds(REFUSAL, refusal_features(part)) for part in parts)
    if is_terse and strongest < 0:
        return min(odds, strongest)
    # Where no part answers, one that declines is enough, however polite the others are.
    return max(odds, min(strongest, -max(map(_factual, parts)))) if has_no_answer else odds


@lru_cache(maxsize=4096)
def _narrowed(text: str) -> str:
    if len(text) > _LONGEST_REFUSAL or _STRUCTURED.search(text):
        return text
    spans = _parts(text)[1]
    if len(spans) < 2:
        return without_guess(text, follows_doubt=False)

    def is_aside(span: tuple[int, int]) -> bool:
        return _is_aside(text[slice(*span)])

    def voices_doubt(asides: list[tuple[int, int]]) -> bool:
        return any(_declining(text[slice(*span)]) > _VOICES_DOUBT for span in asides)

    first = next((place for place, span in enumerate(spans) if not is_aside(span)), len(spans) - 1)
    last = max(first, len([*dropwhile(is_aside, reversed(spans))]) - 1)
    is_guessed = first > 0 and is_guess(text[slice(*spans[first])])
    start = spans[first][0] if is_guessed or voices_doubt(spans[:first]) else 0
    end = spans[last][1] if voices_doubt(spans[last + 1 :]) else len(text)
    kept = text[start:end]
    if kept.count("(") != kept.count(")"):
        return text
    return without_guess(kept, follows_doubt=kept != text)


def _is_asked_for(reply: Reply) -> bool:
    if not reply.prompt or len(reply.text) > _LONGEST_ASKED_FOR:
        return False
    return _log_odds(ASKED_FOR, asked_for_features(reply)) > 0


def _log_odds(kind: str, features: Features) -> float:
    return score(weights_of("wording")[kind], features)


def _is_aside(part: str) -> bool:
    return _factual(part) < 0 and not is_guess(part)


def _is_courtesy(clause: str) -> bool:
    is_label = clause.endswith((":", "：")) and len(clause.split()) <= _LONGEST_FIELD_NAME
    bare = clause.rstrip("，、")  # which the model has seen mostly after greetings
    if clause.endswith(".") and " " not in clause and YES.match(clause):
        return False  # "Absolutely." answers a question
    return not (is_label or _FIGURE.search(clause)) and _factual(bare) < _SURELY_NO_FACT


@lru_cache(maxsize=256)
def _parts(text: str) -> tuple[list[str], list[tuple[int, int]]]:
    """Return the parts at both ends of a reply, and the spans of all its parts."""
    spans = split_at_turns(_unquoted(text))
    ends = spans[:_PARTS_AT_EACH_END] + spans[_PARTS_AT_EACH_END:][-_PARTS_AT_EACH_END:]
    return [text[slice(*span)] for span in ends], spans


def _unquoted(text: str) -> str:
    """Blank out quotations, which are not the speaker's own words, unless the text is one."""
    if _QUOTATION.fullmatch(text.strip().rstrip(".。")):
        return text
    return _QUOTATION.sub(lambda q: ("¤." if q[0][-2] == "." else "¤").rjust(len(q[0])), text)


@lru_cache(maxsize=64)
def _words(text: str) -> Tokens:
    """Return the tokens, with "can't" and "cannot" spelt alike and without quotation marks."""
    said = tokens_of(_CONTRACTED_NOT.sub(r"\1 not", _unquoted(text)))
    return tuple(token for token in said if token not in "'\"“”_")


def _looks(text: str) -> set[str]:
    return {f"figure {bool(_FIGURE.search(text))}", f"title {bool(_TITLE_CASE.match(text))}"}


def _phrases(group: str, tokens: Tokens) -> set[str]:
    """Return the terms, and pairs of words with a gap: "I … not" is unlike "you … not"."""
    stems = [token[:5] for token in tokens]
    gapped = (pair for gap in (2, 3) for pair in zip(stems, stems[gap:], strict=False))
    return terms(group, tokens) | {f"{group} {first}…{second}" for first, second in gapped}
