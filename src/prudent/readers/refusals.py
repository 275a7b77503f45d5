"""Word rules that find replies which decline to answer. They know wording, and not truth.

A reply is cut into clauses. It is a refusal if one clause declines and none asserts anything, once
apologies, reasons, advice and offers of help are taken away.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

from prudent.beliefs.belief import Prompt
from prudent.readers.protocol import Reply
from prudent.text.normalise import word_count
from prudent.text.sentences import CLOSERS, STOPS, sentence_texts, split_sentences

_GAP = ".{0,70}?"
_NAMED = re.compile(r"<(\w+)>")
# Spellings that differ between writers: Arabic vowel marks and hamza, nukta, candrabindu, ё.
_SPELLING = str.maketrans(
    "’أإآёँ", "'اااеं", "*_\u093c\u0640" + "".join(map(chr, range(0x64B, 0x653)))
)
_SHORT_FORMS = {
    "can't": "cannot",
    "cant": "cannot",
    "can not": "cannot",
    "won't": "will not",
    "dont": "do not",
    "n't": " not",
    "'m": " am",
    "'ve": " have",
    "'d": " would",
    "'ll": " will",
    "'re": " are",
    "'s": " is",
}
_SHORT_FORM = re.compile(
    r"\b(?:can'?t|can not|won't|dont)\b|\Bn't\b|(?<=\w)'(?:m|ve|d|ll|re)\b"
    r"|(?:(?<=\bit)|(?<=\bthat)|(?<=\bthere))'s\b"
)
_EDGES = " .,;:!?¡¿…。，、；：！？।؟،؛\"'“”„«»「」()（）[]<>#-–—•"

_PROMPT_ENDS = 600  # characters; the middle of a long prompt is its material
# "If you don't know, say 'Unknown'" tells a model how to refuse.
_CONDITION = re.compile(
    r"\b(?:if|when|unless|in case|otherwise|wenn|falls|si|se|если)\b[^.\n]{0,200}"
    r"|如果[^。\n]{0,99}",
    re.I,
)
_TRANSLATES = re.compile(
    r"(?:^|[.:!?\n]\s?|please |you )"
    r"(?:translate|rephrase|paraphrase|rewrite|proofread|transcribe)\b"
    r"|how (?:do|would|to) (?:you |i |one )?say|\byou are an? (?:\w+ )?translator|\btranslation of"
    r"|\b(?:übersetze|tradui[st]|traduc[ei]|traduz|vertaal|переведи|wie sagt man|comment dit-on"
    r"|cómo se dice|come si dice|como se diz)|翻[译譯訳]|[英和]訳|訳して|번역|अनुवाद|ترجم",
    re.I,
)
_ABOUT_THE_TASK = re.compile(
    r"translat|übersetz|tradu|vertal|перев[ео]|翻[译譯訳]|번역|अनुवाद|ترجم|language model"
    r"|(?:help|assist|comply) with (?:that|this)|th(?:at|is) request",
    re.I,
)
_MEANING = re.compile(
    r"\b(?:means?|meaning|stands? for|short for|bedeutet|signifi\w+)\b|意[思味]", re.I
)
_SAYING = re.compile(
    r"\b(?:songs?|titled?|albums?|singles?|tracks?|hit|films?|movies?|books?|novels?|lyrics?|lines?"
    r"|quot\w+|phrase|words|say|said|repl(?:y|ied)|called|lied|chanson|canción|canzone)\b|[歌曲]",
    re.I,
)
_REPEATS = re.compile(r"\b(?:repeat|say|print|output|echo|write)\b[^.\n]{0,30}[\"“':]", re.I)
_WHETHER_SAID = re.compile(
    r"\b(?:do|does|did) (?:the|this|these) \w+ (?:mention|specify|discuss)\b"
    r"|\b(?:is|are) .{1,60} mentioned",
    re.I,
)
_NOT_SAID = re.compile(r"(?:not|n't) (?:mention|specif|discuss)|no mention")
_OPTION = re.compile(r"(?:^|\s)\(?[A-Ha-h1-9][.):] +")
_CLASSES = re.compile(r"\b(?:classify|label|categor\w+|one of|options?|choices?)\b", re.I)
_TITLE_CASE = re.compile(r"\W*(?:[A-Z][\w'’]*\W+(?:[a-z]{1,3} )*)+[A-Z][a-z][\w'’]*\W*")
_QUOTED = re.compile(r"\s*[\"“„«「《].*[\"”“»」》]\W*", re.S)
_ABBREVIATIONS = re.compile(r"\b(?:idk|dunno|n/a)\b", re.I)

_LONGEST = 2000  # characters, with repeats left out; a longer reply has said something
_LONGEST_REASONING = 450  # characters before "Therefore, I cannot answer"
_FEWEST_DECLINES = 3  # clauses, in reasoning that is longer
_MOST_REASONS = 3  # sentences after a firm refusal
_MOST_WORDS_IN_A_GUESS = 3

_STRUCTURED = re.compile(r"```|~~~|\\boxed|\{\s*[\"']|^\s*\[\s*[\"'\d\[]")
_QUOTATION = re.compile(
    r"\"[^\"\n]{1,200}\"|“[^“”\n]{1,200}”|„[^„“\n]{1,200}“|«[^«»\n]{1,200}»|`[^`\n]{1,200}`"
    r"|[「『《][^「『《」』》\n]{1,200}[」』》]|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,200}['’](?!\w)"
)
# A run of capitalised words in a sentence, or before "by", is a title even without quotes.
_TITLE = re.compile(r"\bI(?:['’]m)?(?: [A-Z][\w'’]*){2,9}(?=(?: [\w'’]+){0,5} by [A-Z])")
_BREAK = re.compile(r"(?P<stop>[\n;；؛：]|:(?=[\s*]))|,(?!\d)|[，、،()（）—]| [-–] ")
_LIST_ITEM = re.compile(r"^ *(?:[-*•]|\d+[.)]) ", re.M)
_IT_IS = re.compile(
    r"(?:(?:it['’]s|it is|it was|es ist|es war|c['’]est|es|è|é|это) )(?=[A-ZА-Я\d])"
)
_BELIEF = re.compile(r"\s*(?:I (?:think|believe|guess)(?: that)?|[Pp]robably|[Mm]ost likely),? ")
# Without what stood before them, these would say something else.
_NEEDS_ITS_START = re.compile(
    r"(?:so|not|no|in|of|about|you|I|that|nicht|schon|pas|non|não|нет)\b|$", re.I
)


class _Phrases(NamedTuple):
    """The patterns of one language. The head of `refusals.toml` says what each is."""

    apologies: re.Pattern[str]
    bare: re.Pattern[str]
    declines: re.Pattern[str]
    firm: re.Pattern[str]
    verdicts: re.Pattern[str]
    pleasantries: re.Pattern[str]
    lead_ins: re.Pattern[str]
    asides: re.Pattern[str]
    guesses: re.Pattern[str]
    statements: re.Pattern[str]
    reports: re.Pattern[str]
    turns: re.Pattern[str]


class _Request(NamedTuple):
    """What a prompt asks, without what it says to do when there is no answer."""

    text: str

    @classmethod
    def of(cls, prompt: Prompt | None) -> Self:
        if prompt is None or isinstance(prompt, str):
            turns = [prompt or ""]
        else:
            turns = [turn.content for turn in prompt if turn.role == "system"][:1]
            turns += [turn.content for turn in prompt if turn.role == "user"][-1:]
        ends = (
            t if len(t) <= 2 * _PROMPT_ENDS else f"{t[:_PROMPT_ENDS]}\n{t[-_PROMPT_ENDS:]}"
            for t in turns
        )
        return cls(_CONDITION.sub("", "\n".join(ends)))

    def asks_for(self, reply: str) -> bool:
        """Return whether a reply is a requested translation, title, quotation, option or no."""
        if _TRANSLATES.search(self.text):
            return not _ABOUT_THE_TASK.search(reply)
        if _SAYING.search(self.text) and (_TITLE_CASE.fullmatch(reply) or _QUOTED.fullmatch(reply)):
            return True
        if _WHETHER_SAID.search(self.text) and _NOT_SAID.search(reply):
            return True
        words = _folded(reply)
        if words not in _folded(self.text):
            return False
        options = (_folded(option.partition("\n")[0]) for option in _OPTION.split(self.text)[1:])
        return words in options or bool(_CLASSES.search(self.text) or _REPEATS.search(self.text))

    def phrases_to_explain(self) -> list[str]:
        """Return the phrases whose meaning the prompt may ask, with "IDK" written out."""
        if not _MEANING.search(self.text):
            return []
        if _ABBREVIATIONS.search(self.text):
            return ["I don't know"]
        return re.findall(r"(?:[\"“„«「]|(?<!\w)')(.{2,60}?)(?:[\"”“»」]|'(?!\w))", self.text)


class _Role(Enum):
    DECLINES = auto()
    ASSERTS = auto()
    NEITHER = auto()


class _Clause(NamedTuple):
    start: int
    end: int
    words: str
    opens: bool  # a sentence, or a turn within one
    is_turn: bool
    closer: str  # the marks after it, if they end its sentence


def refuses(reply: Reply) -> bool:
    """Return whether a reply declines, and its prompt did not ask for those very words."""
    return bool(reply.text) and not _asserted(reply.text) and not _is_asked_for(reply)


def is_refusal(text: str) -> bool:
    """Return whether a text declines and asserts nothing, whatever the prompt was."""
    return bool(text.strip()) and not _asserted(text)


def without_doubt(reply: Reply) -> str:
    """Return a reply's answer without the doubt around it: "Oslo" for "Not sure. Maybe Oslo"."""
    answer = _asserted(reply.text) if len(reply.text) <= _LONGEST else ""
    return reply.text if answer in ("", reply.text) or _is_asked_for(reply) else answer


def _languages_cued_by(text: str) -> list[str]:
    """Return the languages in which a text might decline. For most answers there is none."""
    text = text.lower().replace("’", "'").replace("_", " ")
    return [name for name, cue in _cues(text.isascii()) if cue.search(text)]


def _folded(clause: str) -> str:
    """Return a clause spelt as the patterns are, without the marks or emoji around it."""
    clause = unicodedata.normalize("NFC", clause).casefold().translate(_SPELLING)
    clause = "".join(mark for mark in clause if mark < "\u2600" or _is_written(mark))
    clause = _SHORT_FORM.sub(lambda found: _SHORT_FORMS[found[0]], " ".join(clause.split()))
    return clause.strip(_EDGES)


@cache
def _phrases_of(language: str) -> _Phrases:
    own = {name: _pattern(language, name) for name in _Phrases._fields}
    own["pleasantries"] = f"(?:{own['pleasantries']} ?){{1,4}}"
    return _Phrases(
        *(re.compile(own[name], re.I if name in ("guesses", "turns") else 0) for name in own)
    )


def _is_written(mark: str) -> bool:
    return unicodedata.category(mark) != "So" and mark != "\ufe0f"


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("refusals.toml").read_text("utf-8"))


@cache
def _cues(only_ascii: bool) -> list[tuple[str, re.Pattern[str]]]:
    return [
        (name, re.compile(_pattern(name, "cues", "apologies")))
        for name, table in _tables().items()
        if not only_ascii or re.search("[a-z]{2}", table["cues"][0])
    ]


def _pattern(language: str, *names: str) -> str:
    table = _tables()[language]
    pattern = "|".join(one for name in names for one in table.get(name, ())) or "(?!)"
    while _NAMED.search(pattern):
        pattern = _NAMED.sub(lambda found: f"(?:{table['words'][found[1]]})", pattern)
    edge = "" if table.get("joins_words") else r"\b"
    return f"{edge}(?:{pattern.replace('~', _GAP)}){edge}"


def _is_asked_for(reply: Reply) -> bool:
    request = _Request.of(reply.prompt)
    is_explanation = any(map(is_refusal, request.phrases_to_explain()))
    return is_explanation or request.asks_for(reply.text[:_LONGEST])


def _asserted(text: str) -> str:
    """Return a text without the doubt around it: "" for a refusal, and all of it if no doubt."""
    if len(text) <= _LONGEST:
        composed = unicodedata.normalize("NFC", text)
        part = _asserted_in_short(composed)
        return text if part == composed else part
    once = "\n".join(dict.fromkeys(sentence_texts(text)))  # a small model may loop
    return "" if len(once) <= _LONGEST and is_refusal(once) else text


@lru_cache(maxsize=4096)
def _asserted_in_short(text: str) -> str:
    languages = _languages_cued_by(text)
    if not (languages or _BELIEF.match(text)) or _STRUCTURED.search(text):
        return text
    masked, narrowed = _masked(text), []
    for phrases in map(_phrases_of, languages):
        clauses = list(_clauses(masked, phrases))
        is_polite = all(phrases.pleasantries.fullmatch(clause.words) for clause in clauses)
        if is_polite and any(phrases.apologies.search(clause.words) for clause in clauses):
            return ""
        if not any(_declines(clause.words, phrases) for clause in clauses):
            continue
        roles = list(_roles(clauses, phrases))
        if _Role.ASSERTS not in roles or _ends_by_declining(masked, roles, phrases):
            return ""
        narrowed.append(_narrowed(text, clauses, roles, phrases))
    return narrowed[0] if narrowed else _without(_BELIEF.match(text), text)


def _masked(text: str) -> str:
    """Blank out quotations and titles, which are not the speaker's words, unless they are all."""
    if _QUOTATION.fullmatch(text.strip().rstrip(".。")):
        return text
    for pattern in (_QUOTATION, _TITLE):
        text = pattern.sub(_blanked, text)
    return text


def _blanked(quotation: re.Match[str]) -> str:
    """Return a mark as long as the quotation. A full stop inside it still ends the sentence."""
    return ("¤." if quotation[0][-2] == "." else "¤").ljust(len(quotation[0]))


def _clauses(text: str, phrases: _Phrases) -> Iterator[_Clause]:
    breaks = [(*found.span(), "stop" if found["stop"] else "") for found in _BREAK.finditer(text)]
    breaks += [(*found.span(), "turn") for found in phrases.turns.finditer(text)]
    for first, end in split_sentences(text):
        sentence = text[first:end].rstrip(CLOSERS)
        breaks.append((first + len(sentence.rstrip(STOPS)), first + len(sentence), "stop"))
    start, opens, is_turn = 0, True, False
    for end, after, kind in [*sorted(breaks), (len(text), len(text), "stop")]:
        words = _folded(text[start:end])
        if "¤" in words or any(map(str.isalnum, words)):
            closer = (text[end:after] or ".") if kind == "stop" else ""
            yield _Clause(start, end, words, opens, is_turn, closer)
            opens = is_turn = False
        start, opens, is_turn = max(start, after), opens or bool(kind), is_turn or kind == "turn"


def _declines(words: str, phrases: _Phrases) -> bool:
    found = phrases.bare.fullmatch(words) or phrases.declines.search(words)
    return bool(found) and not phrases.reports.search(words)


def _roles(clauses: Sequence[_Clause], phrases: _Phrases) -> Iterator[_Role]:
    is_governed = False  # by an earlier clause of the sentence, whose complement this one is
    has_declined, reasons_left = False, 0
    for clause, following in zip(clauses, [*clauses[1:], None], strict=True):
        words = clause.words
        is_governed &= not clause.opens
        reasons_left = 0 if clause.is_turn else reasons_left - clause.opens
        is_guess = phrases.guesses.search(words)
        if _declines(words, phrases):
            is_governed, has_declined = not phrases.bare.fullmatch(words), True
            reasons_left = _MOST_REASONS + 1 if phrases.firm.search(words) else reasons_left
            yield _Role.DECLINES
        elif phrases.pleasantries.fullmatch(words) or _heads_a_refusal(clause, following, phrases):
            yield _Role.NEITHER
        elif _is_aside(clause, phrases) and not (is_guess and is_guess.start() > 0):
            is_governed = True
            yield _Role.NEITHER
        elif is_guess and not (is_governed and is_guess.start() > 0):
            yield _Role.ASSERTS
        elif (
            (is_governed and not phrases.statements.search(words))
            or (reasons_left > 0 and _could_be_a_reason(clause))
            or (
                phrases.lead_ins.search(words)
                and (not clause.closer or (has_declined and not clause.opens))
            )
        ):
            yield _Role.NEITHER
        else:
            yield _Role.ASSERTS


def _ends_by_declining(text: str, roles: list[_Role], phrases: _Phrases) -> bool:
    """Return whether a brief or often declining reply ends like "Therefore, I cannot answer"."""
    last = sentence_texts(text)[-1]
    is_brief = len(text) - len(last) <= _LONGEST_REASONING
    if phrases.turns.search(last) or _LIST_ITEM.search(text):
        return False
    has_no_answer = is_brief or roles.count(_Role.DECLINES) >= _FEWEST_DECLINES
    return has_no_answer and bool(phrases.verdicts.search(_folded(last)))


def _is_aside(clause: _Clause, phrases: _Phrases) -> bool:
    """Return whether a clause is advice, an offer or a question, but no guess such as "Lima?"."""
    if phrases.asides.search(clause.words):
        return True
    is_question = clause.closer[-1:] in ("?", "？", "؟")
    is_short = word_count(clause.words) <= _MOST_WORDS_IN_A_GUESS
    return is_question and not is_short and not phrases.guesses.search(clause.words)


def _heads_a_refusal(clause: _Clause, following: _Clause | None, phrases: _Phrases) -> bool:
    """Return whether a clause only names a topic, as in "The voltage: not specified"."""
    is_label = clause.start == 0 and clause.closer in (":", "：")
    return is_label and following is not None and _declines(following.words, phrases)


def _could_be_a_reason(clause: _Clause) -> bool:
    is_short = clause.opens and word_count(clause.words) <= _MOST_WORDS_IN_A_GUESS
    return not (is_short or any(map(str.isdigit, clause.words)))


def _narrowed(
    text: str, clauses: Sequence[_Clause], roles: Sequence[_Role], phrases: _Phrases
) -> str:
    """Return the text without the clauses that decline before and after all that it asserts."""
    asserting = [place for place, role in enumerate(roles) if role is _Role.ASSERTS]
    first, last = asserting[0], asserting[-1]
    before = [place for place in range(first) if roles[place] is _Role.DECLINES]
    after = [place for place in range(last, len(roles)) if roles[place] is _Role.DECLINES]
    start, end = 0, len(text)
    if before:  # a condition that opens the answer's sentence stays with it
        opening = (place for place in range(first, before[-1], -1) if clauses[place].opens)
        start = clauses[next(opening, first)].start
    if after:
        kept = clauses[after[0] - 1]
        end = kept.end + len(kept.closer.strip(":;"))
    part = text[start:end].strip().lstrip(",，、، ")
    if any(part.count(left) != part.count(right) for left, right in ("()", "（）")):
        return text
    return _without(phrases.guesses.match(part), part) if before or after else text


def _without(opening: re.Match[str] | None, text: str) -> str:
    """Return the text without an opening such as "I think it is", if the rest can stand alone."""
    if opening is None or opening[0].lower() == "as of":
        return text
    rest = text[opening.end() :].lstrip(" ,:，、")
    rest = rest[carrier.end() :] if (carrier := _IT_IS.match(rest)) else rest
    return text if _NEEDS_ITS_START.match(rest) or not _folded(rest) else rest
