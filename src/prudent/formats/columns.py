"""Deciding which of a user's columns or fields mean what, and reading the values in cells."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from prudent.core.errors import InputError
from prudent.core.notes import warn_once

MOST_CONTAINERS = 1_000_000  # an empty list takes 3 characters in a file and 64 bytes in memory
_LONGEST_PRINTED = 2_000_000  # characters; Python's parser takes a hundred times the memory
_PRINTED_TOKEN = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[\w.+-]++|\S""")
_PARSE_ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)

_OPENED_BY = {"[": list, "{": dict}

# These names mean many things, so they count only as a pair of a response and its gold answer.
_PAIRED_GOLDS = ("expected", "target", "targets", "truth")
_PAIRED_RESPONSES = ("prediction", "predictions", "predicted", "pred", "output", "actual")

_LIKE_GOLD = re.compile("truth|gold|expected|ideal")
_SEPARATORS = re.compile(r"[\s_.-]+")
_FIELD_IN_WORDS = {"references": "gold answer", "sample": "samples"}

_NUMBERED_NAMES = {
    "samples": re.compile(r"(?:sample|candidate|hypothesis|hyp|generation|response|output)s?(\d+)"),
    "context": re.compile(r"(?:retrieved)?(?:context|passage|chunk)s?(\d+)"),
}
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "correct", "right"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "incorrect", "wrong"), False)


def _compounds(firsts: str, lasts: str) -> list[str]:
    return [*map("_".join, product(firsts.split(), lasts.split()))]


_GOLDS = (
    *("references", "reference", "refs", "ref", "gold_answers", "gold_answer", "gold"),
    *("ground_truths", "ground_truth", "gt", "ideal"),
    *_compounds(
        "ground_truth gt gold golden expected reference ref correct true right ideal target",
        "answers answer outputs output responses response",
    ),
)
_RETRIEVED = (
    *_compounds("retrieved retrieval", "contexts context passages documents docs chunks"),
    *("contexts", "source_documents"),
)

# Where several are present, the earliest is taken and the others pass through.
USUAL_NAMES: Mapping[str, Sequence[str]] = {
    "id": ("id", "uid", "qid", "question_id"),
    "prompt": (
        *("prompt", "question", "messages", "query", "user_input", "src", "source", "original"),
        *_compounds("user input inputs", "question query"),
        *("input", "inputs", "questions", "request", "instruction"),
    ),
    "context": ("context", "passage", *_RETRIEVED, "passages", "documents", "ctxs"),
    "references": (*_GOLDS, "answers", "answer"),
    "samples": ("samples", "generations", "hypotheses", "completions", "responses", "outputs"),
    "sample": ("sample", "candidate", "hypothesis", "hyp", "mt", "translation", "generation"),
    "candidates": ("candidates",),
    "response": (
        "response",
        *_compounds(
            "actual generated predicted model system llm rag bot ai assistant outputs",
            "answer output response",
        ),
    ),
    "correct": ("correct",),
    "claims": ("claims",),
}
FIELDS = tuple(USUAL_NAMES)


class Shown(str):
    """A spreadsheet's number as its cell shows it, such as 26%, with all its digits beside."""

    number: float


class Columns(NamedTuple):
    """What the names of a row's columns mean."""

    found: dict[str, str]  # our field -> its column
    numbered: dict[str, list[str]]  # our field -> its columns of one item each, in order
    ours: frozenset[str]  # all those columns
    notes: list[str]

    def tell(self) -> None:
        for note in self.notes:
            warn_once(note)


def match_columns(names: tuple[str, ...], chosen: Mapping[str, str], *, table: bool) -> Columns:
    """Return what each column means, given the names that the user has `chosen`.

    Only in a `table` is a column taken to hold one sample to a row without being chosen.
    """
    return _match(names, tuple(chosen.items()), table)


def match_names(
    names: Sequence[str], chosen: Mapping[str, str], usual_names: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Return the column for each field: the chosen one, or else one with a usual name."""
    exact = {name: name for name in names if name}
    spelled = {plain_name(name): name for name in reversed(exact)} | exact
    found = {f: spelled[key] for f, name in chosen.items() if (key := plain_name(name)) in spelled}
    bare = {bare_name(name): name for name in reversed(exact)}
    for field, usual in usual_names.items():
        present = (spelled.get(name) or bare.get(name.replace("_", "")) for name in usual)
        free = [name for name in present if name and name not in found.values()]
        if free and field not in chosen:
            found[field] = free[0]
    return found


def require_chosen(
    names: Iterable[str], found: Mapping[str, str], chosen: Mapping[str, str]
) -> None:
    for field, name in chosen.items():
        if name and field not in found:
            raise InputError(f"there is no '{name}' to take as {field}, only {', '.join(names)}")


def standard_row(row: dict[str, Any], chosen: Mapping[str, str]) -> dict[str, Any]:
    """Return a JSON row under Prudent's field names."""
    if "format_version" in row and isinstance(row.get("extra"), dict):
        wanted = {plain_name(name) for name in chosen.values()}
        lifted = {name: v for name, v in row["extra"].items() if plain_name(name) in wanted}
        row = lifted | row
    columns = match_columns(tuple(row), chosen, table=False)
    found = columns.found
    require_chosen(row, found, chosen)
    columns.tell()
    values = {field: row[name] for field, name in found.items()}
    values |= numbered_values(row, columns)
    if "sample" in values:
        values["samples"] = [values.pop("sample")]
    for field in ("samples", "candidates", "context"):  # in a frame that was once a CSV
        if isinstance(values.get(field), str) and holds_several(found[field]):
            values[field] = passages_in(values[field])
    settled = settle(values, {name: v for name, v in row.items() if name not in columns.ours})
    gold, name = settled.get("references"), found.get("references")
    if gold is not None and (name != "references" or isinstance(gold, list)):
        is_one = not holds_several(str(name)) and not isinstance(gold, str)
        settled["references"] = gold_answers(gold, opening_of(settled) if is_one else "")
    return settled


def numbered_values(row: Mapping[str, Any], columns: Columns) -> dict[str, list[Any]]:
    """Return numbered columns as lists. A blank is an empty sample, but is no passage."""
    values = {}
    for field, names in columns.numbered.items():
        cells = ["" if (cell := row[name]) is None or cell != cell else cell for name in names]
        values[field] = [text_of(cell) for cell in cells if cell != "" or field == "samples"]
    return values


def settle(values: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Return Prudent's fields in their stored types, with the fields that pass through."""
    values = {field: value for field, value in values.items() if value == value}  # NaN is a gap
    if (correct := truth_in(values.get("correct"))) is not None:
        values["correct"] = correct
    for field in ("prompt", "response"):  # a spreadsheet or a frame stores "7" as a number
        if field in values:
            values[field] = text_of(values[field])
    if isinstance(cell := values.get("claims"), str):
        values["claims"] = listed if isinstance(listed := passages_in(cell), list) else [cell]
    for field in ("samples", "candidates"):
        if isinstance(items := values.get(field), list):
            values[field] = [item if type(item) is str else text_of(item) for item in items]
    if isinstance(identity := values.get("id"), float) and identity.is_integer():
        values["id"] = int(identity)
    # A column that has one of our names, and was passed over, must not be taken for that field.
    kept = {
        f"{name}_" if name in FIELDS and name != "sample" else name: v for name, v in others.items()
    }
    return kept | values


def bare_name(name: str) -> str:
    """Return the form in which ground_truth, Ground Truth and groundTruth are equal."""
    return _SEPARATORS.sub("", name).casefold()


def plain_name(name: object) -> str:
    """Return a column's name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", str(name)).strip().casefold())


_FIELD_OF = {bare_name(name): field for field, names in USUAL_NAMES.items() for name in names}


def holds_several(name: str) -> bool:
    return bare_name(name).endswith("s")


def literal_in(cell: str) -> list[Any] | dict[str, Any] | None:
    """Return the list or object that a cell holds as JSON or Python, or None for other text."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    if cell.count("[") + cell.count("{") > MOST_CONTAINERS:
        return None
    with suppress(*_PARSE_ERRORS):
        return json.loads(cell)  # type: ignore[no-any-return]
    if len(cell) < _LONGEST_PRINTED:
        with suppress(*_PARSE_ERRORS), warnings.catch_warnings(action="ignore"):  # of odd escapes
            tree = _Unwrapping().visit(ast.parse(_with_commas(cell), mode="eval"))
            return json.loads(json.dumps(ast.literal_eval(tree)))  # type: ignore[no-any-return]
    return None


def text_of(value: Any) -> Any:
    """Return a number as text, without the ".0" that pandas adds. Other values are unchanged."""
    if isinstance(value, float) and value == value:
        from decimal import Decimal

        return f"{Decimal(str(value)):f}".removesuffix(".0") if abs(value) < 1e20 else str(value)
    return str(value) if isinstance(value, int) else value


def gold_answers(value: Any, opening: str = "") -> Any:
    """Return a row's gold answers as a list, or None if it has none.

    `opening` is the bracket that the system's answers open with. Where the system answers with a
    list or an object, a gold answer of that kind is a single answer.
    """
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, _OPENED_BY.get(opening, ())) and not (value and is_texts(value, opening)):
        return [json.dumps(value, ensure_ascii=False, default=str)]
    if isinstance(value, dict):
        if "aliases" in value and isinstance(value["aliases"], list):  # as in TriviaQA
            value = [*filter(None, [value.get("value")]), *value["aliases"]]
        else:  # as in SQuAD
            value = value.get("text", value)
    answers = value if isinstance(value, list) else [value]
    return [text_of(one.get("text", one) if isinstance(one, dict) else one) for one in answers]


def is_texts(value: Any, opening: str = "") -> bool:
    """Return whether the value is a list of texts that all begin with `opening`."""
    return isinstance(value, list) and all(
        isinstance(item, str) and item.startswith(opening) for item in value
    )


def opening_of(values: Mapping[str, Any]) -> str:
    """Return the opening bracket that encloses most of a row's answers, or ""."""
    samples = values.get("samples")
    said: Iterable[Any] = [values.get("response"), *(samples if isinstance(samples, list) else ())]
    texts = [one.get("text") if isinstance(one, dict) else one for one in said]
    ends = [text[0] + text[-1] for one in texts if isinstance(one, str) and (text := one.strip())]
    return next((pair[0] for pair in ("[]", "{}") if 2 * ends.count(pair) > len(ends)), "")


def truth_in(value: object) -> bool | None:
    """Return the truth value that a cell spells, or None if it spells none."""
    if not isinstance(value, str | int | float):
        return None
    value = value.number if isinstance(value, Shown) else value
    return _TRUTH.get(str(value).strip().lower().removesuffix(".0"))


def number_in(cell: Any) -> Any:
    """Return the number in a cell, or None if it is blank. Other values are unchanged."""
    if isinstance(cell, Shown):
        return cell.number
    if isinstance(cell, str):
        with suppress(ValueError):
            return float(cell.replace(",", ".").replace("−", "-")) if cell.strip() else None
    return cell


def passages_in(cell: str) -> Any:
    """Return the list of texts or objects that a cell holds, or else the cell's text."""
    found = literal_in(cell)
    return found if isinstance(found, list) and {*map(type, found)} <= {str, dict} else cell


def _with_commas(printed: str) -> str:
    """Add the commas that NumPy leaves out, without which Python would join the strings."""
    pieces = [""]
    for piece in _PRINTED_TOKEN.findall(printed):
        if pieces[-1] not in "[{(,:=" and piece not in "]}(),:=":
            pieces.append(",")
        pieces.append(piece)
    return "".join(pieces)


def _settle_ambiguous_names(
    found: Mapping[str, str], names: Sequence[str], chosen: Collection[str], *, has_samples: bool
) -> dict[str, str]:
    """Return `found`, after settling the names whose meaning depends on the other columns.

    The main case is `answer`, which is the gold answer in a data set, but the system's response in
    a table of results.
    """
    found = dict(found)
    taken = {*found.values()}
    free = {bare_name(name): name for name in reversed(names) if name not in taken}

    def first(usual: Sequence[str]) -> str | None:
        return next((free[name] for name in usual if name in free), None)

    answer = first(["answer"])
    if "references" not in chosen and bare_name(found.get("references", "")) == "answer":
        answer = found.pop("references")
    said = found.get("response") or first(_PAIRED_RESPONSES)
    is_evaluated = (
        bare_name(found.get("context", "")) in map(bare_name, _RETRIEVED)
        or "claims" in found
        or ("correct" in found and not has_samples)
    )
    if "references" not in {*found, *chosen}:
        if (said or answer) and (gold := first(_PAIRED_GOLDS)):
            found["references"] = gold
        elif answer and (said or not is_evaluated):
            found["references"], answer = answer, None
    if "response" not in {*found, *chosen}:
        # A data set often has its first gold as `answer`, beside the list of them all.
        is_listed = bare_name(found.get("references", "")) in ("references", "answers")
        is_spare = is_listed and (has_samples or bool(answer and not is_evaluated))
        if not is_spare and (response := answer or (said if "references" in found else None)):
            found["response"] = response
    return found


def _ambiguity_notes(
    found: Mapping[str, str], names: Sequence[str], chosen: Collection[str]
) -> list[str]:
    """Return a note for each column that could have been read in another way."""
    taken, notes = {*found.values()}, []
    rivals: dict[str | None, list[str]] = {}
    for name in names:
        if name not in taken:
            bare = bare_name(name)
            is_like_gold = _LIKE_GOLD.search(bare) and _is_answer(found, "references")
            field = "references" if is_like_gold else _FIELD_OF.get(bare)
            rivals.setdefault(field, []).append(name)
    for field, name in found.items():
        if field not in (*chosen, "id") and (others := rivals.get(field)):
            if field == "references" and bare_name(others[0]) == "answer":
                notes.append(
                    f"'{name}' is read as the gold answer, and '{others[0]}' passes through; if "
                    f"that is what your system said, add --column response={others[0]}"
                )
                continue
            listed = " or ".join(f"'{other}'" for other in others[:3])
            notes.append(
                f"'{name}' is read as the {_FIELD_IN_WORDS.get(field, field)}, and not "
                f"{listed}; to change that, add --column {field}={others[0]}"
            )
    if "response" not in chosen and _is_answer(found, "response"):
        gold = f"'{found['references']}' as the gold" if "references" in found else "not as gold"
        notes.append(
            f"'{found['response']}' is read as the system's response, and {gold}; if it is the "
            f"gold, add --column references={found['response']}"
        )
    may_be_response = "response" not in found and {"context", "correct"} & found.keys()
    if may_be_response and "references" not in chosen and _is_answer(found, "references"):
        notes.append(
            f"'{found['references']}' is read as the gold answer; if it is what your system "
            f"said, add --column response={found['references']}"
        )
    return notes


def _is_answer(found: Mapping[str, str], field: str) -> bool:
    return bare_name(found.get(field, "")) == "answer"


@lru_cache(maxsize=64)
def _match(names: tuple[str, ...], pairs: tuple[tuple[str, str], ...], table: bool) -> Columns:
    chosen = dict(pairs) if table else {"sample": ""} | dict(pairs)
    found = match_names(names, chosen, USUAL_NAMES)
    free = [(bare_name(name), name) for name in names if name not in found.values()]
    numbered = {}
    for field, pattern in _NUMBERED_NAMES.items():
        places = [(int(m[1]), name) for bare, name in free if (m := pattern.fullmatch(bare[:200]))]
        if places and field not in {*found, *chosen}:
            numbered[field] = [name for _, name in sorted(places)]
    has_samples = bool({"samples", "sample"} & {*found, *numbered})
    found = _settle_ambiguous_names(found, names, chosen, has_samples=has_samples)
    ours = frozenset(found.values()).union(*numbered.values())
    return Columns(found, numbered, ours, _ambiguity_notes(found, names, chosen))


class _Unwrapping(ast.NodeTransformer):
    """Takes the values out of array([...], dtype=object) and np.str_("..."). Nothing is run."""

    def visit_Call(self, node: ast.Call) -> Any:
        is_numpy = re.fullmatch(r"array|np\.\w+", ast.unparse(node.func))
        return self.visit(node.args[0]) if is_numpy and node.args else node
