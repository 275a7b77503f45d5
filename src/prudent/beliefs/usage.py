"""Counting the requests and tokens spent on each question, and enforcing a budget."""

import json
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from prudent.beliefs.replies import THINKING_PARTS
from prudent.core.errors import ModelError

_BYTES_A_TOKEN = 4  # the usual rule of thumb; only the model knows its tokenizer
_TOKENS_AN_IMAGE = 1000  # about what a photograph costs

RELAYED = object()
"""Stands in for a question when counting what another process has already spent."""


@dataclass(frozen=True)
class Usage:
    """What an answer cost. Saved samples cost nothing, and a local model needs no requests.

    Attributes:
        requests: To endpoints, clients and functions, judges' too, and also those that failed.
        estimated: Whether some reply stated no tokens, so that they were guessed from its length.
    """

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False

    @property
    def total_tokens(self) -> int:
        """The tokens read and written."""
        return self.prompt_tokens + self.completion_tokens


class OverBudgetError(ModelError):
    """The next request would go past what the run may spend."""


class Meter:
    """A count of what is spent within `running`, on every thread that the work spreads to."""

    def __init__(self, most_requests: int | None = None, most_tokens: int | None = None) -> None:
        self._most_requests, self._most_tokens = most_requests, most_tokens
        self._spent: dict[Hashable, Counter[str]] = {}
        self.total: Counter[str] = Counter()
        self.has_refused = False
        self._lock = threading.Lock()

    @property
    def tokens(self) -> int:
        return self.total["prompt_tokens"] + self.total["completion_tokens"]

    @property
    def usage(self) -> Usage:
        return self.shares([RELAYED])[0]

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _meters.set((*_meters.get(), self))
        try:
            yield
        finally:
            _meters.reset(token)

    def add(self, counts: Mapping[str, int], question: Hashable = None) -> None:
        with self._lock:
            if counts.get("requests") and question is not RELAYED and self.is_spent:
                self.has_refused = True
                raise OverBudgetError(
                    f"the budget is spent, after {self.total['requests']:,} requests and "
                    f"{self.tokens:,} tokens"
                )
            self._spent.setdefault(question, Counter()).update(counts)
            self.total.update(counts)

    def shares(self, questions: Sequence[Hashable]) -> list[Usage]:
        """Return each question's usage. Shared work, such as a judge's, is split evenly."""
        places: dict[Hashable, list[int]] = {}
        for place, question in enumerate(questions):
            places.setdefault(question, []).append(place)
        shares: list[Counter[str]] = [Counter() for _ in questions]
        common = self.total.copy()
        for question, own in places.items():
            spent = self._spent.get(question, Counter())
            _split(spent, [shares[place] for place in own])
            common -= spent
        _split(common, shares)
        return [
            Usage(s["requests"], s["prompt_tokens"], s["completion_tokens"], s["estimated"] > 0)
            for s in shares
        ]

    @property
    def is_spent(self) -> bool:
        limits = ((self.total["requests"], self._most_requests), (self.tokens, self._most_tokens))
        return any(most is not None and used >= most for used, most in limits)


_meters: ContextVar[tuple[Meter, ...]] = ContextVar("meters", default=())


def spend(question: Hashable = None, **counts: int) -> None:
    """Add to every running meter. Count a request before sending it, as a budget may refuse."""
    for meter in _meters.get():
        meter.add(counts, question)


def stated_tokens(usage: object) -> tuple[int, int] | None:
    """Return the tokens read and written according to a reply's `usage`, if it states them."""
    if not isinstance(usage, Mapping):
        return None
    counts = Counter({name: count for name, count in usage.items() if isinstance(count, int)})
    if {"prompt_tokens", "completion_tokens"} <= counts.keys():
        read, written = counts["prompt_tokens"], counts["completion_tokens"]
    elif {"input_tokens", "output_tokens"} <= counts.keys():
        cached = counts["cache_creation_input_tokens"] + counts["cache_read_input_tokens"]
        read, written = counts["input_tokens"] + cached, counts["output_tokens"]
    else:
        return None
    return read, max(written, counts["total_tokens"] - read)  # Gemini and xAI count thinking here


def tokens_in_text(text: str) -> int:
    """Estimate the number of tokens in a text."""
    return -(-len(text.encode("utf-8", "replace")) // _BYTES_A_TOKEN)


def tokens_in_chat(messages: Sequence[Mapping[str, Any]], tools: object = None) -> int:
    """Estimate the number of tokens in a chat and its tools."""
    texts, images = [json.dumps(tools)] if tools else [], 0
    for message in messages:
        content = message.get("content") or ""
        parts = content if isinstance(content, list) else [{"text": content}]
        texts += [part["text"] for part in parts if "text" in part]
        texts += [json.dumps(message["tool_calls"])] if message.get("tool_calls") else []
        images += sum(
            "text" not in part and part.get("type") not in THINKING_PARTS for part in parts
        )
    return tokens_in_text("".join(texts)) + images * _TOKENS_AN_IMAGE


def _split(spent: Counter[str], shares: Sequence[Counter[str]]) -> None:
    for name, amount in spent.items():
        for place, share in enumerate(shares):
            is_flag = name == "estimated"
            share[name] += amount if is_flag else (amount + len(shares) - 1 - place) // len(shares)
