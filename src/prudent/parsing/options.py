"""Parsing replies to a multiple-choice question, which name an option by its label or its text."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import NamedTuple

from prudent.beliefs.belief import Prompt
from prudent.parsing.markers import marked_result, without_markup
from prudent.parsing.protocol import Parsed
from prudent.parsing.question import Question, last_turn, plain_text
from prudent.parsing.results import folded, only_value
from prudent.text import detect_language
from prudent.text.negation import negations_in
from prudent.text.normalise import UNSPACED_LETTERS, word_count
from prudent.text.sentences import split_at_stops
from prudent.text.values import compare_values

_LISTED = re.compile(
    rf"(?:(?<![^\s*:?,;。、{UNSPACED_LETTERS}])|(?=[(\[【]))(?:[Oo]ption )?"
    r"(?:[(\[【](?P<closed>[A-Za-z]|\d\d?)[)\]】]"
    r"|(?P<open>[A-Za-z]|\d\d?)(?P<mark>\)|、|[.:](?!(?<=\d.)\d|[A-Za-z]\.)| - ))"
)
_ASKS_TO_CHOOSE = re.compile(
    r"\b(?:which|options|choices|(?:choose|select|pick) (?:one|the|from|an?|all)|classify"
    r"|welche\w?|quel\w*|cuál|какой)\b"
    r"|选|哪|どれ|選",
    re.I,
)
_STEPS = re.compile(
    r"\b(?:steps?|instructions|rules|guidelines|clues)\b"
    r"|1[.)] (?:open|go|click|press|select|choose|tap|run|install|use|do|read|log|sign)\b",
    re.I,
)
_NOUN = r"(?i:option|choice|letter|opción|opção|opzione|antwort|вариант|选项|選択肢) ?"
_SPEAKS_OF_OPTIONS = re.compile(f"{_NOUN}|[选選]")
_AFFIRMS = re.compile(
    r"(?:\b(?:so|thus|therefore|hence|is|be|it['’]s|choose|pick|select|go with|going with|say"
    r"|leaves|leaving|answer|actually|ist|est|es)|[选選是为為は]|选择|[:→])"
    r"[ ,:]*(?:(?:probably|definitely|clearly|likely|actually|the) )*$",
    re.I,
)
_AFFIRMED = re.compile(
    r"[^.]{0,60}?(?:\b(?:correct|right|best|the answer|richtig"
    r"|correcte?|correcta)\b|正确|正解|✓|✅)",
    re.I,
)
_REJECTS = re.compile(
    r"\b(?:wrong|incorrect|false|mistake|tempting|fails?|eliminate\w*|rule[ds]? out|distractor"
    r"|unlike|if|whether|falsch)\b|错|排除|❌",
    re.I,
)
_INVERTED = re.compile(
    r"\bwhich\b[^.?:\n]{0,120}\b(?:not|false|incorrect|wrong)\b|\bexcept\b|(?:不\w{1,4}|错误)的是",
    re.I,
)
_CLAUSE_END = re.compile(
    r";|,? (?=(?:but|because|since|while|whereas|although|rather than"
    r"|instead of)\b)|, ?(?=(?:not|so|which|as|it|the answer)\b|不|因为|所以|故)"
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:wait|actually|on (?:second thought|reflection)|correction)\b", re.I
)
_CONCLUSION = re.compile(rf"{_SECOND_THOUGHT.pattern}|\b(?:so|thus|therefore|hence)\b|所以", re.I)
_JOINED = re.compile(r" ?(?:,? ?(?:and|und|et|y|&|和)|[,、+]|(?P<doubt>,? ?(?:or|oder|ou|或|/))) ?")
# A letter that is given a value or worked with is a variable, as in "A = 12" or "C(5, 2)".
_OF_A_VARIABLE = re.compile(r" ?(?:[=≈≠<>≤≥^×·∪∩]|\\[a-z]{2}|[-+*/] ?[\d(\\])|_\{?\w|\(")
_LETTERS = ascii_uppercase[:10]
_WINDOW = 2000
_MOST_WORDS_AROUND_A_TEXT = 30


class _Pick(NamedTuple):
    """A reply's option, or "" for none. `is_plain` says that the reply is clearly a choice."""

    label: str
    is_plain: bool = False


def options(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Make each `answer` a label such as "B" or "A, C", or "" if the reply picks no option."""
    picker = _OptionPicker(prompt)
    return [
        replace(
            text,
            shown=picker.question.own_turn(text.shown),
            answer=picker.pick(text).label,
            kind="choice",
        )
        for text in texts
    ]


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether most of the texts that assert something plainly pick an option."""
    if _asks_several(last_turn(prompt)):
        return False
    picker = _OptionPicker(prompt, only_plain=True)
    picks = [(picker.pick(text), text) for text in texts if text.answer.strip()]
    whole = [pick for pick, text in picks if pick.label or not text.sample.is_cut_off]
    return 2 * sum(pick.is_plain for pick in whole) > len(whole)


def listed_options(prompt: Prompt | None) -> dict[str, str]:
    """Return each option's text by its label, from the prompt's last list."""
    text = _uncircled(last_turn(prompt), gap=" ")
    marks = list(_LISTED.finditer(text))
    alphabets: list[Sequence[str]] = [ascii_uppercase, ascii_uppercase.lower()]
    if _ASKS_TO_CHOOSE.search(text) and not _STEPS.search(text):
        alphabets.append([str(number) for number in range(1, 27)])
    for alphabet in alphabets:
        if run := _last_run(marks, alphabet):
            ends = [mark.start() for mark in run[1:]] + [len(text)]
            return {
                label.upper(): _option_text(text[mark.end() : end])
                for label, mark, end in zip(alphabet, run, ends, strict=False)
            }
    return {}


def rejects(clause: str, language: str | None = None) -> bool:
    """Return whether a clause denies, doubts or dismisses what it names."""
    language = language or detect_language(clause)
    return bool(_REJECTS.search(clause) or negations_in(clause, language, excluding=True))


def _asks_several(text: str) -> bool:
    """Return whether a prompt has several lists of options that are not solved examples."""
    labels = "".join(_label_of(mark) for mark in _LISTED.finditer(text))
    return labels.count("ABC") > 1 and not re.search(
        r"(?i:answer|答案)(?: is|:|是) ?\(?[A-J]\b", text
    )


def _last_run(marks: list[re.Match[str]], alphabet: Sequence[str]) -> list[re.Match[str]]:
    """Return the last run of labels that are in order and punctuated alike."""
    runs: dict[str | None, list[re.Match[str]]] = {}
    last: list[re.Match[str]] = []
    for mark in marks:
        label, run = mark["closed"] or mark["open"], runs.get(mark["mark"], [])
        if label == alphabet[0]:
            runs[mark["mark"]] = [mark]
        elif 0 < len(run) < len(alphabet) and label == alphabet[len(run)]:
            run.append(mark)
            last = run
    return last


def _option_text(text: str) -> str:
    line = re.sub(r"^\*\*\s", "", text).strip().partition("\n")[0]
    return without_markup(re.sub(r",? (?:or|and)$|\?.*", "", line))


class _OptionPicker:
    """Finds the option that each reply picks. With `only_plain`, it may skip unclear replies."""

    def __init__(self, prompt: Prompt | None, *, only_plain: bool = False) -> None:
        self._only_plain = only_plain
        self.question = Question.of(prompt)
        self._listed: Mapping[str, str] = listed_options(prompt)
        self._is_inverted = bool(_INVERTED.search(last_turn(prompt)))
        self._asks_to_choose = bool(_ASKS_TO_CHOOSE.search(last_turn(prompt)))
        self._picks: dict[tuple[str, bool], _Pick] = {}
        self._is_numbered = "1" in self._listed
        label = "|".join(reversed(list(self._listed or _LETTERS)))
        self._label = re.compile(
            rf"(?P<noun>{_NOUN})?(?:[(\[【](?P<closed>(?i:{label}))[)\]】]"
            rf"|(?<![A-Za-z\d'’°.-])(?P<open>{label}|(?(noun)(?i:{label})|(?!)))"
            r"(?![A-Za-z\d'’+#-]|[.,/]\d|\.[A-Za-z]\.)\)?)"
        )

    def pick(self, text: Parsed) -> _Pick:
        if (key := (text.answer, text.sample.is_cut_off)) not in self._picks:
            self._picks[key] = self._pick(text)
        return self._picks[key]

    def _pick(self, text: Parsed) -> _Pick:
        reply = _uncircled(self.question.own_turn(plain_text(text.answer).strip()))
        if mark := marked_result(reply):
            later = self._reconsidered(reply[mark.position :][-_WINDOW:])
            if label := later or self._named(mark.text) or self._by_text(mark.text):
                # With no list to go by, "E. coli", "J. K. Rowling" and "A + B" name no option.
                goes_on = re.match(r"\W*\w(?:[.,]? \w| ?[-+*] ?[A-Z]\b|[ :(]+-?\d)", mark.text)
                return _Pick(label, bool(self._listed) or not goes_on)
        if opening := self._opening(reply):
            return _Pick(self._reconsidered(reply[-_WINDOW:]) or opening, bool(self._listed))
        if text.sample.is_cut_off:
            return _Pick("")
        if len(reply) > 2 * _WINDOW:
            reply = f"{reply[:_WINDOW]}\n{reply[-_WINDOW:]}"
        says_so = _SPEAKS_OF_OPTIONS.search(reply)
        if self._only_plain and not (says_so or self._listed):
            return _Pick("")
        if label := self._affirmed(reply):
            return _Pick(label, bool(says_so or (self._listed and not self._is_numbered)))
        label = self._denied(reply) or self._by_text(reply)
        if not label or word_count(reply) > _MOST_WORDS_AROUND_A_TEXT:
            return _Pick(label)
        return _Pick(label, self._asks_to_choose or self._is_option(reply, label))

    def _is_option(self, text: str, label: str) -> bool:
        """Return whether a text is the text or the value of the option with this label."""
        option = self._listed.get(label, "")
        if (one := only_value(text, self.question)) and (
            other := only_value(option, self.question)
        ):
            return compare_values(one, other) != "different"
        return bool(option) and folded(text) == folded(option)

    def _labels(self, text: str) -> Iterator[re.Match[str]]:
        """Yield the labels, less the words "A" and "I", variables, and numbers that count."""
        for found in self._label.finditer(text):
            after = text[found.end() : found.end() + 12]
            is_bare = found[0] == found["open"]
            could_be_word = self._is_numbered or found[0] in ("A", "I")
            runs_on = re.match(r" (?!(?:is|and|or|because|since|seems|ist|est)\b)[A-Za-z]", after)
            is_variable = _OF_A_VARIABLE.match(after) and not self._is_glossed(found, text)
            if not (is_bare and (is_variable or (could_be_word and runs_on))):
                yield found

    def _is_glossed(self, label: re.Match[str], text: str) -> bool:
        """Return whether the option's own text follows its label, as in "B - 12" or "B(Mars)"."""
        option = self._listed.get(_label_of(label))
        return bool(
            option and folded(text[label.end() :].lstrip(" =-(")).startswith(folded(option))
        )

    def _joined_labels(self, text: str, first: re.Match[str]) -> tuple[str, int]:
        """Return the labels joined to `first`, and their end. "A or B" is no choice."""
        labels, end = {_label_of(first)}, first.end()
        while (join := _JOINED.match(text, end)) and (more := self._label.match(text, join.end())):
            if re.match(r" (?:is|are|would|think)\b", text[more.end() :]) and join[0] == ", ":
                break
            if join["doubt"]:
                return "", more.end()
            labels.add(_label_of(more))
            end = more.end()
        return ", ".join(sorted(labels)), end

    def _named(self, phrase: str) -> str:
        """Return the option that a marked result starts with."""
        text = re.sub(r"^(?:the|probably|clearly|definitely) ", "", without_markup(phrase))
        exact = [label for label in self._listed if self._is_option(text, label)]
        if len(exact) == 1 and text not in self._listed:
            return exact[0]
        if re.match(r"[a-z](?:$|[).] |\)$)", text):
            text = text[0].upper() + text[1:]
        if self._listed and re.fullmatch("[A-Z]{2,}", text) and list(text) == sorted(set(text)):
            text = ", ".join(text)
        first = next(self._labels(text), None)
        return self._joined_labels(text, first)[0] if first and first.start() == 0 else ""

    def _opening(self, reply: str) -> str:
        """Return the option that a reply opens with, unless it goes through all the options."""
        line = without_markup(reply.partition("\n")[0].lstrip("#> "))
        label = self._named(line)
        first = next(self._labels(line), None)
        if not label or first is None or first.start():
            return label
        rest = line[self._joined_labels(line, first)[1] :]
        if rest and first[0] == first["open"] and not re.match(r"[.:,、。]| [-–—(]| because", rest):
            return label if self._is_option(rest.strip(), label) else ""
        others = {_label_of(mark).upper() for mark in _LISTED.finditer(reply[:_WINDOW])}
        following = "2" if self._is_numbered else "B"
        goes_through = label in ("A", "1") and following in others and bool(rest)
        is_denied = rejects(rest) and re.search(r"\b(?:wrong|incorrect)\b", rest, re.I)
        return "" if goes_through or (is_denied and not self._is_inverted) else label

    def _clauses(self, text: str) -> Iterator[str]:
        """Yield the clauses that deny nothing, last first. An option's own "not" is no denial."""
        language = detect_language(text) or "en"
        any_rejects = rejects(text, language)
        denying = [option for option in self._listed.values() if rejects(option, language)]
        for clause in reversed(_split_clauses(text)):
            clause = without_markup(clause) if clause and not clause.endswith("?") else ""
            rest = clause.casefold()
            for option in denying:
                rest = re.sub(rf"\b{re.escape(option.casefold())}\b", "", rest)
            is_rejected = any_rejects and rejects(rest, language)
            if clause and not is_rejected and not re.match("rather than|instead", rest):
                yield clause

    def _affirmed(self, text: str) -> str:
        """Return the last option that a clause chooses or calls correct."""
        for clause in self._clauses(text):
            end = 0
            for found in self._labels(clause):
                if found.start() < end:
                    continue
                label, end = self._joined_labels(clause, found)
                before = clause[max(0, found.start() - 40) : found.start()]
                is_praised = _AFFIRMED.match(clause, end) and not self._is_inverted
                is_alone = (
                    not found.start() and end == len(clause) and text.rstrip(".*").endswith(clause)
                )
                if self._is_numbered and found[0] == found["open"] and not is_praised:
                    continue
                is_subject = re.match(r" (?:is|has|was)\b", clause[end:])
                if (_AFFIRMS.search(before) and not is_subject) or is_praised or is_alone:
                    return label
        return ""

    def _denied(self, text: str) -> str:
        """Return the one option that a reply denies, if the question asks which is not so."""
        if not self._is_inverted:
            return ""
        denials = " . ".join(filter(rejects, _split_clauses(text)))
        named = {*map(_label_of, self._labels(denials)), *self._mentioned(denials)}
        return named.pop() if len(named) == 1 else ""

    def _reconsidered(self, text: str) -> str:
        """Return the option that is chosen after the last "wait" or "actually"."""
        turns = list(_SECOND_THOUGHT.finditer(text))
        if not turns:
            return ""
        rest = text[turns[-1].start() :]
        return "" if re.search(r"\b(?:would|could|might|only)\b", rest) else self._affirmed(rest)

    def _by_text(self, text: str) -> str:
        """Return the one option whose text is asserted, in the whole or else in the conclusion."""
        if not self._listed:
            return ""
        text = text[-_WINDOW:]
        turns = list(_CONCLUSION.finditer(text))
        for part in [text, *(text[turn.start() :] for turn in turns[-1:])]:
            clauses = list(self._clauses(part))
            claims = [clause for clause in clauses if not clause.startswith(("because", "since"))]
            named = self._mentioned(" . ".join(claims)) or self._mentioned(" . ".join(clauses))
            if len(named) == 1:
                return named.pop()
        return ""

    def _mentioned(self, text: str) -> set[str]:
        """Return the options whose texts occur. "Not guilty" does not also name "guilty"."""
        said, named = folded(text), set()
        for label, option in sorted(self._listed.items(), key=lambda item: -len(item[1])):
            said, count = _whole_words(option).subn(" . ", said)
            if count:
                named.add(label)
        return named


def _split_clauses(text: str) -> list[str]:
    return [clause for part in split_at_stops(text) for clause in _CLAUSE_END.split(part)]


def _uncircled(text: str, gap: str = "") -> str:
    return re.sub("[①-⑨]", lambda found: f"{gap}({unicodedata.digit(found[0])})", text)


def _label_of(found: re.Match[str]) -> str:
    return str(found["closed"] or found["open"]).upper()


def _whole_words(option: str) -> re.Pattern[str]:
    letter = rf"[^\W{UNSPACED_LETTERS}]"
    words = re.escape(folded(option)) if option else "(?!)"
    return re.compile(rf"(?<!{letter})(?<![-/])(?<!\d[.,]){words}(?!{letter}|[+#]|[.,/]\d)")
