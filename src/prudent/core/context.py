"""What a model is given to answer from: a text, a list of passages, or JSON."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeAlias

from prudent.core import checks

ContextLike: TypeAlias = str | Mapping[str, Any] | list[Any] | tuple[Any, ...]

MOST_CHARACTERS = 5_000_000

_TEXT_KEYS = ("text", "page_content", "content", "passage", "chunk", "snippet", "body")
_EXPECTED = "a text, a list of passages, or JSON"


class Passage(NamedTuple):
    """`name` is its own id, or else its place from 0."""

    name: int | str
    text: str


class Context(str):
    """As a string it is what the model reads. It remembers the value that it was `given` as."""

    given: Any

    def __new__(cls, given: Any) -> Self:
        passages = passages_in(given)
        text = "\n\n".join(p.text for p in passages) if passages is not None else _as_json(given)
        made = super().__new__(cls, checks.text("context", text, MOST_CHARACTERS))
        made.given = given
        return made

    def __getnewargs__(self) -> tuple[Any]:
        return (self.given,)


def context_from(value: object) -> str:
    if isinstance(value, Context):
        return value
    if isinstance(value, str):
        return checks.text("context", value, MOST_CHARACTERS)
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, Mapping | list | tuple):
        checks.refuse("context", _EXPECTED, value)
    plain = dict(value) if isinstance(value, Mapping) else [*map(_plain, value)]
    return Context(json.loads(_as_json(plain)))


def as_given(context: str | None) -> Any:
    return context.given if isinstance(context, Context) else context


def passages_in(given: object) -> list[Passage] | None:
    """None if it is no list of texts or of documents."""
    if not isinstance(given, list):
        return None
    passages = [_passage(place, item) for place, item in enumerate(given)]
    return None if None in passages else [passage for passage in passages if passage]


def _passage(place: int, item: object) -> Passage | None:
    if isinstance(item, str):
        return Passage(place, item)
    if not isinstance(item, dict):
        return None
    text = next((item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str)), None)
    if text is None:
        return None
    name, title = item.get("id"), item.get("title")
    titled = f"{title}\n{text}" if title and isinstance(title, str) else text
    return Passage(name if isinstance(name, str | int) else place, titled)


def _plain(item: Any) -> Any:
    """A LangChain document is its text."""
    if isinstance(text := getattr(item, "page_content", None), str):
        return {"id": item.id, "text": text} if getattr(item, "id", None) else text
    return item


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        checks.refuse("context", _EXPECTED, value)
