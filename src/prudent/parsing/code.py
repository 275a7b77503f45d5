"""Parsing replies that are, or hold, a block of code. No code is run."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from prudent.beliefs.belief import Prompt
from prudent.parsing.protocol import Parsed
from prudent.parsing.trimming import asks, is_aside, is_most, request_in
from prudent.text import code as python_form
from prudent.text.code import BRACED, spaced_form
from prudent.text.json_values import nfc
from prudent.text.markdown import fences_in, prose_around

KIND = "code"
MAX_BLOCKS = 16
MAX_SQL_CHARACTERS = 20_000

_LANGUAGES = dict.fromkeys(("py", "python3"), "python") | dict.fromkeys(
    ("sqlite", "mysql", "postgres", "postgresql", "psql", "pgsql", "tsql", "plsql"), "sql"
)
_NOT_CODE = {"text", "txt", "plaintext", "plain", "output", "markdown", "md", "math"}
_ASKS_FOR_CODE = re.compile(
    r"\b(?:write|implement|generate|create|give|provide|complete|fix|refactor|rewrite|convert"
    r"|translate|return)\b[^.?!\n]{0,80}\b(?:code|function|method|class|script|program|query|sql"
    r"|regex|command|one-liner|python|javascript|typescript|java|rust|bash)\b",
    re.I,
)
_ILLUSTRATES = re.compile(r"\b(?:examples?|usage|tests?|outputs?|prints?)\b[^\n]{0,60}\Z", re.I)
_USAGE = re.compile(r"^# ?(?:examples?|usage|test(?:s|ing)?)\b", re.I | re.M)
_DEFINITION = re.compile(r"^(?:async )?(?:def|class|function) (?!test|main)", re.M)
_INSTALLS = re.compile(r"(?:pip3?|npm|conda) install [\w .=-]*+")
_SQL_START = re.compile(
    r"(?:\s|--[^\n]*+|\()*+(select|with|insert|update|delete|create|alter|drop|merge)\b", re.I
)
_SQL_CLAUSE = re.compile(r"\b(?:FROM|INTO|SET|TABLE|VIEW|INDEX|WHERE)\b")
_SQL_SIGN = re.compile(r"[*=;]|\w[_(]|\w\.\w|[<>] ?\d")
_ENGLISH = re.compile(r"\b(?:the|an|your|my|this|that|these) \w|[^\W\d][.!?]\Z", re.I)
_STRING = re.compile(r"""'[^']*+'|"[^"]*+"|--[^\n]*+""")
_DEFINES = re.compile(r"(?:async )?def \w++\(|from [\w.]++ import \w|import [\w., ]++\n\s*+\S")
_CALLS = re.compile(
    r"\w\.\w++\(|\b(?:print|sorted|len|range|list|open|input)\(|\[::|\b[a-z]\w{3,}+\(\w++="
)
_LEAD_IN = re.compile(r"[^\W\d][^\n=(){};]{0,200}?[:：](?:[ \t]*+\n|[ \t]++(?=SELECT |WITH ))")
_REMARK = re.compile(r"(?:\n|(?<=;))\n(?=\W{0,2}[A-Z][a-z']++(?:\W{0,2}:|,? [a-z]++ [^\n=]{8}))")
_BRACES = re.compile(r"\)\s*+(?:=>\s*+)?\{|\w\([^()\n]*+\);")
_SIGN_OF_CODE = re.compile(r"[A-Za-z]\w[(\[]|[{}]$|\);$| --?[a-z]|</\w|[a-z]{2} = [\"'\[a-z]", re.M)
_LATEX = re.compile(r"\\(?:frac|boxed|sqrt|text)\{")
_STATEMENTS = (ast.FunctionDef, ast.For, ast.Try, ast.comprehension, ast.Lambda)


class _Code(NamedTuple):
    language: str  # "" if it is not known
    source: str


class _Reply(NamedTuple):
    parts: tuple[_Code, ...]
    prose: tuple[str, ...]
    is_whole: bool


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether most of the texts that assert something are code, even if it is broken."""
    is_asked, quoted = is_asked_for(prompt), "".join(request_in(prompt).split())

    def is_code(text: Parsed) -> bool:
        if (reply := _reply(text)) is None:
            return False
        sources = [part.source for part in reply.parts]
        is_explained = any(reply.prose) and all("".join(s.split()) in quoted for s in sources)
        return not (is_explained or is_aside(reply.prose, sum(map(len, sources)), is_asked))

    said = [((text.shown, text.sample.finish), text) for text in texts if text.answer]
    verdicts = {key: is_code(text) for key, text in dict(said).items()}
    return is_most([verdicts[key] for key, _ in said])


def is_asked_for(prompt: Prompt | None) -> bool:
    return asks(_ASKS_FOR_CODE, request_in(prompt))


def parse(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Make each `answer` its code's normal form. Cut-off or invalid code asserts nothing."""
    replies = [_reply(text) if text.answer else None for text in texts]
    languages = Counter(p.language for r in replies if r for p in r.parts if p.language)
    usual = max(languages, key=languages.__getitem__, default="")
    answers = [_answer(reply, usual) if reply else "" for reply in replies]
    known = set(answers)
    for i, text in enumerate(texts):
        # Bare, `ls -la` could be anything. It is code if another sample gives it as code.
        if text.answer and replies[i] is None and not text.sample.is_cut_off:
            form = _normal_form(_Code(usual, text.shown.strip().strip("`")))
            answers[i] = form if form in known else ""
    return [replace(t, answer=a, kind=KIND) for t, a in zip(texts, answers, strict=True)]


def _answer(reply: _Reply, usual: str) -> str:
    if not reply.is_whole:
        return ""
    forms = [_normal_form(_Code(part.language or usual, part.source)) for part in reply.parts]
    return "\n\n".join(forms) if all(forms) else ""


def _normal_form(code: _Code) -> str:
    language, source = code.language, nfc(code.source)
    if language == "python" and len(source) <= python_form.MAX_CHARACTERS:
        if source.startswith(">>>"):
            return spaced_form(source, "")
        return python_form.python_form(_without_usage(source))
    if language == "sql" and len(source) <= MAX_SQL_CHARACTERS:
        start = _SQL_START.match(source)
        # sqlglot knows queries well. What else it cannot read, such as a trigger, may be valid.
        is_query = start and start[1].lower() not in ("create", "alter", "drop", "merge")
        if (form := _sql_form(source)) or is_query:
            return form
    return spaced_form(source, language)


def _without_usage(source: str) -> str:
    """Return the definitions, without the calls after a comment such as "# Example usage"."""
    if not (comment := _USAGE.search(source)):
        return source
    before, after = source[: comment.start()], source[comment.end() :]
    is_usage = _DEFINITION.search(before) and not _DEFINITION.search(after)
    return before if is_usage and python_form.tree_of(before) else source


def _sql_form(source: str) -> str:
    from prudent.text.sql import sql_form  # sqlglot is slow to import

    return sql_form(source) if len(source) <= MAX_SQL_CHARACTERS else ""


def _reply(text: Parsed) -> _Reply | None:
    blocks = fences_in(text.shown)
    if not blocks or len(blocks) > MAX_BLOCKS:
        return None if blocks else _unfenced(text)
    prose = prose_around(text.shown, blocks)
    parts: list[_Code] = []
    is_whole = True
    for block, before in zip(blocks, prose, strict=False):
        source = _tidy(block.content)
        language = _LANGUAGES.get(block.language, block.language) or _language_of(source)
        is_extra = _INSTALLS.fullmatch(source) or (parts and _is_example(before, source))
        is_code = language not in _NOT_CODE if language else _may_be_code(source)
        if source and is_code and (len(blocks) == 1 or not is_extra):
            parts.append(_Code(language, source))
            # A stop string can take the closing fence, so only the reason for ending tells.
            is_whole = block.is_closed or text.sample.finish == "stop"
    return _Reply(tuple(parts), tuple(prose), is_whole) if parts else None


def _is_example(before: str, source: str) -> bool:
    """Return whether a later block only shows how the first is used."""
    defines = _DEFINITION.search(source)
    return bool(_ILLUSTRATES.search(before[-200:])) and not defines and not _is_sql(source)


def _unfenced(text: Parsed) -> _Reply | None:
    whole = text.shown.strip("\r\n")
    lead_in = _LEAD_IN.match(whole)
    remark = _REMARK.search(whole)
    for start in [0, lead_in.end()] if lead_in else [0]:
        ends = [remark.start(), len(whole)] if remark and remark.start() > start else [len(whole)]
        if len(ends) > 1 and python_form.tree_of(_tidy(whole[start:])):
            del ends[0]
        for end in ends:
            source = _tidy(whole[start:end])
            if source.startswith("`") and source.endswith("`"):
                source = source.strip("`")
            if language := _language_of(source):
                prose = (whole[:start].strip(), whole[end:].strip())
                is_whole = end < len(whole) or not text.sample.is_cut_off
                return _Reply((_Code(language, source),), prose, is_whole)
    return None


def _tidy(source: str) -> str:
    return textwrap.dedent(source.replace("\r\n", "\n")).strip()


def _language_of(source: str) -> str:
    """Return the language of unlabelled code, or "" if it could be words or mathematics."""
    if _is_sql(source):
        return "sql"
    if _is_python(source):
        return "python"
    if source.startswith("#!"):
        return "sh"
    lines = [line for line in map(str.strip, source.splitlines()) if line]
    closed = sum(line.endswith((";", "{", "}")) for line in lines)
    is_braced = _BRACES.search(source) and not _LATEX.search(source)
    return BRACED[0] if is_braced and 2 * closed > len(lines) else ""


def _is_sql(source: str) -> bool:
    """Return whether a text is SQL. "Select the file from the menu" parses, but is not."""
    if not (start := _SQL_START.match(source)):
        return False
    bare = _STRING.sub("''", source)
    has_signs, has_clause = _SQL_SIGN.search(bare), _SQL_CLAUSE.search(bare)
    if _ENGLISH.search(bare) and not (has_signs and has_clause and start[1].isupper()):
        return False
    if start[1].isupper() and has_clause:
        return True
    if _SQL_CLAUSE.search(bare.upper()):
        is_likely = has_signs or has_clause or start[1].islower()
    else:  # "Select File > Open" and "Delete notes.txt" parse too
        is_likely = start[1].isupper() and re.search(r"[(;\d]", bare)
    return bool(is_likely and _sql_form(source))


def _is_python(source: str) -> bool:
    """Return whether a text is Python. "Paris (France)" and "x = 5" parse, but are not."""
    if _DEFINES.match(source):
        return True
    if not re.search(r"[(\[:]", source) or (tree := python_form.tree_of(source)) is None:
        return False
    blocks = (ast.ClassDef, ast.While, ast.With, ast.If) if "\n" in source else ()
    has_statement = any(isinstance(node, _STATEMENTS + blocks) for node in ast.walk(tree))
    return has_statement or bool(_CALLS.search(source))


def _may_be_code(source: str) -> bool:
    """Return whether a block with no label looks like code, and not like a poem or a sum."""
    return bool(_SIGN_OF_CODE.search(source)) and not _LATEX.search(source)
