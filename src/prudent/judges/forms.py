"""Judging by gold answers that have a form of their own, such as a formula, JSON or code.

Each `_by_` function gives the chance that the response is right, or None for another form.
"""

import re
from contextlib import suppress
from functools import lru_cache

from prudent.judges import matching
from prudent.judges.terms import read
from prudent.parsing.markers import delimited_result, marked_result, without_markup
from prudent.parsing.question import Question
from prudent.parsing.results import names_of, read_result
from prudent.text import json_values, maths
from prudent.text.markdown import fences_in
from prudent.text.negation import negations_in, rules_out
from prudent.text.scanning import whole_value

_LONGEST = 300
_MATHS = re.compile(r"[\\√π]|\d(?:,| and| or) -?\d")
_FORMULA_IN_WORDS = re.compile(r"[^\d$\\]*(?:\$([^$]+)\$|\\\((.+?)\\\))[^\d$\\]*")
_ZERO = re.compile(r"(?:0(?:\.0+)?|zero)\.?", re.I)
_NONE = r"none|nothing|nil|nobody|no one|keine[rs]?|aucune?|ningun[oa]|nenhuma?|nessun[oa]"
_IS_NONE = re.compile(rf"\W*(?:{_NONE})(?: at all)?\W*", re.I)
_SAYS_NONE = re.compile(rf"\b(?:{_NONE})\b(?! of\b)", re.I)
_ANY = re.compile(r"(?: \w+)? any\b", re.I)

RIGHT, LIKELY, UNLIKELY, WRONG = 0.99, 0.75, 0.25, 0.01
_LONGEST_FORMULA = 2000

_STATED = re.compile(r"\banswer\**(?: is\b:?|:)\** *([^\n]{1,200})", re.IGNORECASE)
_SQL = re.compile(
    r"(?is)select\s.{1,2000}?\sfrom\s|insert into \w|update \w+ set |delete from \w|create table \w"
)
_CODE = re.compile(
    r"^(?:def \w+\(|class \w+[:(]|import [\w.]+$|from [\w.]+ import |function \w+\(|#include"
    r"|return \w+ ?[-+*/(\[]|lambda \w+:"
    r"|(?:const|let|var|int) \w+ =|[a-z]+(?: [\w.]+)? --?[a-zA-Z])"
    r"|\A[a-z_][\w.]*[(\[].*[)\]];?\Z|\A\w+ [=!+]= ",
    re.MULTILINE,
)
_CODE_PIECE = re.compile(r"""'[^'\n]{0,500}'|"[^"\n]{0,500}"|\w+|\S""")
_FORMULA = re.compile(
    r"[\w)] ?[+^=<>≤≥*] ?[-\w({\\]|\\[a-z]{2}|√|π|^[(\[]-?\d.*,.*[)\]]$|\d!$"
    r"|^-?\d*[a-z] ?[-/] ?\d*[a-z\d]$"
)
_ADDRESS = re.compile(r"(?:https?://|www\.|/\w+/|[\w.+-]{1,64}@\w)\S+")
_LETTER = re.compile(r"(?:[Oo]ption )?[(\[*]{0,2}([A-Za-z])[)\].*]{0,2}")
_OPTION = re.compile(r"(?:^|(?<=\s))\(?([A-J])[).:] +")
_CAPITAL = re.compile(
    r"(?<![A-Za-z0-9'’+#°-])(?<![A-Z]\.)[A-Z](?![A-Za-z0-9'’+#♯♭]|-(?![a-z]{3})|\.[A-Z])"
)
_WORD_NOT_LETTER = re.compile(r"A (?!(?:is|was|and|or|has|because)\b)[a-z]|I (?!is\b)[a-z]")
_BEFORE_A_LETTER = re.compile(r"(\S+) (?:be |option )?[(*]*$", re.I)


def by_form(question: str, gold: str, response: str) -> float | None:
    """Return the chance that the response is right, or None if the gold answer is plain words."""
    if _gives_zero(question, gold, response):
        return RIGHT
    if (is_same := _is_same_mathematics(gold, response)) is not None:
        return _verdict(is_same)
    for judge in (_by_json, _by_code, _by_address, _by_formula):
        if (chance := judge(gold, response)) is not None:
            return chance
    chance = _by_polarity(question, gold, response)
    return _by_option(question, gold, response) if chance is None else chance


def result_of(text: str) -> str:
    """Return the last result that a solution marks, or the whole text if it has no box or tag."""
    text = text.strip()
    mark = marked_result(text) if delimited_result(text) else None
    return mark.text if mark else text


def stated_answer(text: str) -> str:
    """Return what follows the last "the answer is", or else the whole text."""
    stated: list[str] = _STATED.findall(text)
    return stated[-1] if stated else text


def _is_same_mathematics(gold: str, response: str) -> bool | None:
    """Compare an expression or a list with the gold answer. None leaves it to other rules."""
    if max(len(gold), len(response)) > _LONGEST or not _MATHS.search(response):
        return None
    if formula := _FORMULA_IN_WORDS.fullmatch(response):
        response = formula[1] or formula[2]
    question = Question.of(None)._replace(wants_set=bool(re.search(r" (?:and|or) ", gold)))
    if not (meant := read_result(without_markup(gold), question)).latex:
        return None
    said = read_result(without_markup(response), question)
    if not (said.latex and isinstance(said.value, str)) or "=" in said.latex:
        return None
    if len(set(names_of([meant, said]))) == 1:
        return True
    # An expression that is not equal to a number does not give it, though it may hold its digits.
    return None if isinstance(meant.value, str) else False


def _gives_zero(question: str, gold: str, response: str) -> bool:
    """Return whether one answer is the count 0 and the other says the same in words."""
    if _ZERO.fullmatch(response):
        return bool(_IS_NONE.fullmatch(gold))
    if not _ZERO.fullmatch(gold) or re.search(r"\d|\b(?:but|except|only|other)\b", response):
        return False
    if matching.declines(response):
        return False
    asked = {word.removesuffix("s") for word in Question.of(question).words if len(word) > 3}
    after_no = re.findall(r"\b(?:no|without) (\w+)(?: (\w+))?", response.casefold())
    is_denied = any(word.removesuffix("s") in asked for words in after_no for word in words)
    says_not_any = any(_ANY.match(response, end) for _, end in negations_in(response, "en"))
    return is_denied or says_not_any or bool(_SAYS_NONE.search(response))


def _verdict(is_right: bool) -> float:
    return RIGHT if is_right else WRONG


def _by_json(gold: str, response: str) -> float | None:
    gold = _unfenced(gold)
    if gold[:1] not in ("{", "[") or gold[-1] not in "}]":
        return None
    try:
        meant = json_values.canonical(json_values.load(gold))
    except ValueError:
        return None
    if start := re.search(r"[{\[]", said := _unfenced(response)):
        with suppress(ValueError):
            value, _ = json_values.decode(said, start.start())
            return _verdict(json_values.canonical(value) == meant)
    return _verdict(gold[0] == "[" and bool(matching.exact(response, gold)))


def _unfenced(text: str) -> str:
    fenced = fences_in(text)
    return (fenced[0].content if fenced else text).strip().strip("`")


def _by_code(gold: str, response: str) -> float | None:
    code = _unfenced(gold)
    is_sql = bool(_SQL.match(code)) and bool(re.search(r"^[A-Z]{6}|^[a-z]|[*=(;]", code))
    if not (is_sql or "```" in gold or _CODE.search(code[:2000])):
        return None
    if _code_pieces(_unfenced(response), is_sql) == _code_pieces(code, is_sql):
        return RIGHT
    # Other code may do the same, which only running it would show.
    return RIGHT if f"`{code}`" in response else 0.1


def _code_pieces(code: str, is_sql: bool) -> list[str]:
    lines = [line for line in code.rstrip("; \n").splitlines() if line.strip()]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    depths = {indent: depth for depth, indent in enumerate(sorted(set(indents)))}
    counts_indent = any(line.rstrip().endswith(":") for line in lines)
    found = []
    for line, indent in zip(lines, indents, strict=True):
        found += [f"\n{depths[indent]}"] * counts_indent
        for piece in _CODE_PIECE.findall(line):
            is_string = len(piece) > 1 and piece[0] in "'\""
            found.append(f"'{piece[1:-1]}" if is_string else piece.lower() if is_sql else piece)
    return found


def _by_address(gold: str, response: str) -> float | None:
    if not _ADDRESS.fullmatch(gold):
        return None
    said = {piece.rstrip(".,/!?") for piece in re.split(r"[\s<>()\[\]*`\"']", response.lower())}
    return _verdict(gold.lower().rstrip("./") in said)


def _by_formula(gold: str, response: str) -> float | None:
    if len(gold) > _LONGEST_FORMULA:
        return None
    plain = matching.in_plain_digits(gold)
    if not _FORMULA.search(plain) or re.search(r"(?<![\\a-zA-Z])[^\W\d]{5}", plain):
        return None
    if len(read(gold).terms) == len(read(gold).numbers) == 1 and "!" not in gold:
        return None
    meant, said = _formula(gold), _formula(stated_answer(response))
    if re.match(r"[a-z]=", meant) and "=" not in said:
        meant = meant[2:]
    if said == meant or said.endswith((f"={meant}", f"is{meant}", f":{meant}")):
        return RIGHT
    if (value := whole_value(meant, "en")) and value.kind == "number":
        return _verdict(bool(matching.number(response, meant)))
    latex = [maths.as_latex(text.strip("$*. ")) for text in (gold, stated_answer(response))]
    if latex[0] and latex[1] and maths.Comparer().equal(latex[0], latex[1]):
        return RIGHT
    # The same symbols in another order may be the same formula.
    return UNLIKELY if sorted(said) == sorted(meant) else 0.05


def _formula(text: str) -> str:
    text = matching.in_plain_digits(text).strip("*. ").replace("**", "^").lower()
    text = re.sub(r"\\[dt]?frac\{([^{}]{1,80})\}\{([^{}]{1,80})\}", r"(\1)/(\2)", text)
    for written, plain in ("√", "sqrt"), ("π", "pi"), ("{", "("), ("}", ")"):
        text = text.replace(written, plain)
    text = re.sub(r"[\s$\\]|(?<!\d)[*×]|[*×](?!\d)", "", text)
    return re.sub(r"\((\w+|\d+/\d+)\)", r"\1", text)


def _by_polarity(question: str, gold: str, response: str) -> float | None:
    due = matching.polarity_of(gold)
    if due is None:
        # A gold such as "No, it is closed" is at least not met by a yes.
        opening = matching.polarity_of(gold.partition(",")[0]) if "," in gold else None
        if opening is None or (said := matching.stated_polarity(response)) is None:
            return None
        if said is not opening:
            return WRONG
        return 0.9 if matching.polarity_of(response) is not None else None
    if (said := matching.stated_polarity(stated_answer(response))) is not None:
        return _verdict(said is due)
    if (said := matching.stated_polarity(response)) is not None:
        return _verdict(said is due)
    said = matching.implied_polarity(response)
    if said is None:
        return 0.05
    if said and matching.assents(response):
        return 0.9 if due else 0.1
    # A statement answers only if it takes up the question, or is such as "It does."
    reply, asked = read(response), read(question)
    is_echo = sum(term in reply.all for term in asked.content) * 2 > len(asked.content)
    is_short = re.match(r"(?i)(?:it|he|she|they|we|you|there|i) (?:is|are|was|do|can|ha)", response)
    if said and not (is_echo or (is_short and len(reply.terms) < 4)):
        return UNLIKELY
    return LIKELY if said is due else UNLIKELY


def _by_option(question: str, gold: str, response: str) -> float | None:
    options = _options(question)
    if letter := _LETTER.fullmatch(gold) or (options and _OPTION.match(gold)):
        due = letter[1].upper()
    elif named := [key for key, text in options.items() if matching.exact(text, gold)]:
        due = named[0]
    else:
        return None
    stated = stated_answer(response)
    same = {key for key, text in options.items() if matching.exact(stated, text)}
    chosen = [*same] or _letters(stated, options) or _letters(response, options)
    if not chosen and not letter:
        return None
    chosen = chosen or [key for key, text in options.items() if matching.contains(stated, text)]
    if len(set(chosen)) > 1:
        is_explained = chosen[0] == due and re.match(rf"\W*{due}(?:[.):]| is)", stated)
        return LIKELY if is_explained else UNLIKELY if due in chosen else WRONG
    return _verdict(chosen[:1] == [due])


@lru_cache(maxsize=16)  # it is asked for once for each gold answer
def _options(question: str) -> dict[str, str]:
    _, *parts = _OPTION.split(question)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    options = {letter: text.partition("\n")[0].strip() for letter, text in pairs}
    return options if {"A", "B"} <= options.keys() else {}


def _is_denied(before: str, after: str) -> bool:
    """Return whether the words around an option's letter rule it out."""
    word = found[1].lower() if (found := _BEFORE_A_LETTER.search(before)) else ""
    is_negated = any(end == len(word) for _, end in negations_in(word, "en", excluding=True))
    return is_negated or word in ("than", "out") or rules_out(after=after.lstrip(")* "))


def _letters(response: str, options: dict[str, str]) -> list[str]:
    """Return the options' letters that a response names and does not deny."""
    if bare := _LETTER.fullmatch(response.strip()) or re.match(r"\(?([a-j])\) ", response):
        return [bare[1].upper()]
    if matching.declines(response) and " but " not in response:
        return []
    letters = []
    for capital in _CAPITAL.finditer(response):
        before = response[max(0, capital.start() - 20) : capital.start()]
        opens = capital[0] == "I" or not before.strip() or before.rstrip()[-1] in ".!?"
        is_word = opens and _WORD_NOT_LETTER.match(response, capital.start())
        is_denied = _is_denied(before, response[capital.end() : capital.end() + 40])
        if not (is_word or is_denied) and (capital[0] in options or not options):
            letters.append(capital[0])
    return letters
