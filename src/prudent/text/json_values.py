"""Reading JSON with exact numbers, writing it in one form, and checking it against a schema."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import count
from typing import Any, NamedTuple, NoReturn

MAX_DEPTH = 64
MAX_VALUES = 20_000
MAX_PATH_CHARACTERS = 4_000_000  # of all paths together: one long key repeats in each below it
MAX_DIGITS = 1_000
ROOT = "$"

_PLAIN_KEY = re.compile(r"[^\s.\[\]\"$](?:[^.\[\]\"\n]*[^\s.\[\]\"])?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_ZEROS = 20

_MOST_STEPS = 200_000
_PATTERN_SECONDS = 0.1
_steps: ContextVar[Iterator[int]] = ContextVar("steps")


class Number(NamedTuple):
    """A number kept as text, since floats would merge two long ids or close decimals."""

    written: str
    by_value: str


def decode(text: str, start: int = 0) -> tuple[Any, int]:
    """Return the value at `start` and its end. Raises `ValueError` if invalid or too large."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_object, parse_float=_number, parse_int=_number, parse_constant=_refuse
    )
    try:
        value, end = decoder.raw_decode(text, start)
    except (RecursionError, ArithmeticError) as error:
        raise ValueError("too deep or too large") from error
    _require_small(value)
    return value, end


def load(text: str) -> Any:
    """Return the value that a text consists of. Raises `ValueError` as `decode` does."""
    value, end = decode(text := text.strip())
    if end < len(text):
        raise ValueError("more follows the value")
    return value


def canonical(value: Any) -> str:
    """Return JSON that is equal for equal values: sorted keys, plain numbers and NFC strings."""
    if isinstance(value, dict):
        members = sorted(f"{canonical(key)}: {canonical(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(canonical, value)) + "]"
    if isinstance(value, Number):
        return value.by_value
    return written(nfc(value) if isinstance(value, str) else value)


def written(value: Any) -> str:
    """Return JSON with the keys and numbers as the model wrote them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{written(k)}: {written(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(written, value)) + "]"
    if isinstance(value, Number):
        return value.written
    return json.dumps(value, ensure_ascii=isinstance(value, str) and bool(_SURROGATE.search(value)))


def plain(value: Any) -> Any:
    """Return a value as `json.loads` would. A number too large for a float stays text."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not isinstance(value, Number):
        return value
    number = json.loads(value.written)
    return value.written if isinstance(number, float) and math.isinf(number) else number


def with_sorted_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_sorted_lists(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(with_sorted_lists, value), key=canonical)
    return value


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def path_to(parent: str, step: str | int) -> str:
    """Return a child's path. A key that could be misread is quoted: `a["b.c"]` is not `a.b.c`."""
    if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) and step.isprintable():
        return f"{parent}.{step}" if parent else step
    return f"{parent}[{written(step)}]"


def children(value: Any) -> dict[Any, Any]:
    """Return an object's items by their keys in NFC, or a list's items by position."""
    if isinstance(value, dict):
        return {nfc(key): item for key, item in value.items()}
    return dict(enumerate(value)) if isinstance(value, list) else {}


def flatten(value: Any) -> dict[str, str]:
    """Return each scalar and empty container in canonical form, by its path."""
    return dict(_leaves(value, ""))


def passes(schema: Mapping[str, Any], value: Any) -> bool | None:
    """Return whether a value fits a schema, or None if that is invalid, remote or too slow."""
    try:
        _steps.set(count())
        return bool(_validator(json.dumps(schema)).is_valid(plain(value)))
    except Exception:  # a faulty schema can make the library raise nearly anything
        return None


def why_invalid(schema: Mapping[str, Any], value: Any) -> str | None:
    """Return one way in which a value fails a schema, or None unless it is known to fail."""
    if passes(schema, value) is not False:
        return None
    _steps.set(count())
    error = next(_validator(json.dumps(schema)).iter_errors(plain(value)))
    path = reduce(path_to, error.absolute_path, "")
    return f"{path}: {error.message}" if path else str(error.message)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if not (below := children(value)):
        yield path or ROOT, canonical(value)
    for step, item in below.items():
        yield from _leaves(item, path_to(path, step))


def _require_small(value: Any) -> None:
    waiting = [(value, 0, 0)]
    count = characters = 0
    while waiting:
        item, depth, length = waiting.pop()
        count, characters = count + 1, characters + length
        if depth > MAX_DEPTH or count > MAX_VALUES or characters > MAX_PATH_CHARACTERS:
            raise ValueError("too deep or too large")
        if isinstance(item, dict):
            waiting += [(child, depth + 1, length + len(key)) for key, child in item.items()]
        elif isinstance(item, list):
            waiting += [(child, depth + 1, length) for child in item]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object, refusing a key with two values, as JSON readers differ on which counts."""
    seen: dict[str, Any] = {}
    for key, item in pairs:
        if seen.setdefault(nfc(key), item) != item:
            raise ValueError("a key has two values")
    return dict(pairs)


def _number(literal: str) -> Number:
    if len(literal) > MAX_DIGITS:
        raise ValueError("too many digits")
    sign, digits, exponent = Decimal(literal).as_tuple()
    kept = "".join(map(str, digits)).rstrip("0")
    if not kept:
        return Number(literal, "0")
    power = int(exponent) + len(digits) - len(kept)
    by_value = f"{'-' * sign}{kept}e{power}"
    is_moderate = -_MOST_ZEROS - len(kept) <= power <= _MOST_ZEROS
    return Number(literal, f"{Decimal(by_value):f}" if is_moderate else by_value)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


@lru_cache(maxsize=32)
def _validator(written: str) -> Any:
    """Return a schema's validator, which is cached as it takes longer to build than to use."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(written)
    draft = validators.validator_for(schema, default=Draft202012Validator)
    schema = _bounded(schema)
    draft.check_schema(schema)
    keywords = {**draft.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique_items}
    keywords = {name: _counted(check) for name, check in keywords.items()}
    bounded = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    # An empty registry has no way to retrieve, whereas the default one opens URLs.
    return bounded(schema, registry=Registry())


def _counted(check: Callable[..., Any]) -> Callable[..., Any]:
    def step(*arguments: Any) -> Any:
        if next(_steps.get()) > _MOST_STEPS:
            raise TimeoutError
        return check(*arguments)

    return step


def _bounded(schema: Any) -> Any:
    """Remove `$schema`, at which the library would go back to its own unbounded keywords."""
    if isinstance(schema, list):
        return [_bounded(item) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    if "patternProperties" in schema:
        raise TimeoutError("several keywords match these patterns, with no time limit")
    return {k: _bounded(v) for k, v in schema.items() if not (k == "$schema" and type(v) is str)}


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[Exception]:
    import regex
    from jsonschema import ValidationError

    if isinstance(instance, str) and not regex.search(pattern, instance, timeout=_PATTERN_SECONDS):
        yield ValidationError("it does not match the pattern")


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[Exception]:
    """Check `uniqueItems` in linear time. The library compares every pair of objects."""
    from jsonschema import ValidationError

    if wanted and isinstance(instance, list):
        distinct = {canonical(load(json.dumps(item))) for item in instance}
        if len(distinct) < len(instance):
            yield ValidationError("it repeats an item")
