"""Readers that others made: the published checkers in `checkers.toml`, and plugins."""

import json
import math
import re
import threading
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from prudent.beliefs.belief import Passage
from prudent.core.cache import ComparisonCache, default_store
from prudent.core.checks import Registry
from prudent.core.errors import InputError
from prudent.core.stats import Scores
from prudent.models.encoders import LazyModel
from prudent.models.runtimes import require
from prudent.readers.protocol import SUPPORTED, UNSUPPORTED, ClaimVerdict, Reader
from prudent.text import SIGNATURE, detect_language
from prudent.text.normalise import word_count, word_overlap
from prudent.text.sentences import sentence_texts, split_sentences

if TYPE_CHECKING:
    from prudent.models.pytorch.checkers import Classifier

_FRAGMENT_WORDS = 4
_LONGEST_QUESTION = 1000  # characters
_LANGUAGE_SAMPLE = 2000  # characters
_SPARE_TOKENS = 8  # for the special tokens around an input
_INSTEAD = "so the local reader checked them"
_loading = threading.Lock()


class Format(NamedTuple):
    """One entry of `checkers.toml`, which explains the fields."""

    pattern: str
    head: str
    limit: int
    template: str = ""
    unasked: str | None = None
    passage: str = "{text}"
    chat: dict[str, Any] | None = None
    chunk: float = math.inf
    unit: str | None = None


class _Sentence(NamedTuple):
    """A sentence of the documents, with its length in tokens and in its checker's own unit."""

    document: int
    start: int
    end: int
    tokens: int
    size: int


class Checker(Reader):
    """Scores each claim against each chunk of the documents, and keeps its best chance."""

    def __init__(self, kind: str, name: str, device: str | None) -> None:
        require("local", f"the reader {name}")
        self._kind, self._name, self._format = kind, name, formats()[kind]
        self._model = LazyModel(name, partial(_load_network, self._format.head, name, device))
        self._cache = ComparisonCache(capacity=1024, store=default_store())

    @property
    def signature(self) -> str:
        return f"{self._kind}-1:{SIGNATURE}:{self._model.signature}"

    def load(self) -> None:
        with self._model.running():
            return

    def verifies(
        self, documents: Sequence[Passage], question: str, claims: Sequence[str]
    ) -> list[ClaimVerdict]:
        texts = [text for _, text in documents]
        samples = (" ".join(side)[:_LANGUAGE_SAMPLE] for side in (claims, texts))
        if any(detect_language(sample, question) not in ("en", None) for sample in samples):
            return [
                ClaimVerdict(
                    note=f"{self._name} reads only English claims and documents, {_INSTEAD}"
                )
            ] * len(claims)
        if not (claims and any(map(str.strip, texts))):
            return [ClaimVerdict(0, UNSUPPORTED)] * len(claims)
        question = question[-_LONGEST_QUESTION:]
        key = json.dumps([texts, question]), json.dumps(list(claims))
        rows = self._cache.compare(
            self.signature, [key], lambda _: self._score(texts, question, claims)
        )
        return [self._verdict(documents, *row) for row in rows.reshape(-1, 4).tolist()]

    def _verdict(self, documents: Sequence[Passage], chance: float, *where: float) -> ClaimVerdict:
        if math.isnan(chance):
            return ClaimVerdict(note=f"{self._name} gave some claims no verdict, {_INSTEAD}")
        place, start, end = map(int, where)
        name, text = documents[place]
        return ClaimVerdict(
            chance, SUPPORTED if chance > 0.5 else UNSUPPORTED, name, text[start:end]
        )

    def _score(self, texts: Sequence[str], question: str, claims: Sequence[str]) -> Scores:
        """Return for each claim its chance, and the document, start and end of its evidence."""
        if self._format.head == "tokens":  # which reads the question and the whole answer at once
            groups = [list(claims)]
        else:
            groups = [[_with_question(claim, question)] for claim in claims]
        rows: list[Sequence[float]] = []
        with self._model.running() as network:
            sentences = [
                sentence
                for place, text in enumerate(texts)
                for span in split_sentences(text, "en")
                for sentence in self._measured(network, place, text, *span)
            ]
            for group in groups:
                rows += self._best(network, texts, sentences, question, group)
        return np.array(rows, dtype=np.float64)

    def _best(
        self,
        network: "Classifier",
        texts: Sequence[str],
        sentences: Sequence[_Sentence],
        question: str,
        claims: Sequence[str],
    ) -> Iterator[Sequence[float]]:
        """Yield the rows of claims that the model reads together."""
        shown = [*map(network.as_data, claims)]
        prompt = partial(self._prompt, network, question, " ".join(shown))
        used = network.length(prompt([])) + _SPARE_TOKENS
        used += network.length(" ".join(shown)) if self._format.head == "tokens" else 0
        if (room := self._format.limit - used) < max(sentence.tokens for sentence in sentences):
            yield from [[math.nan] * 4] * len(claims)
            return
        chunks = list(self._chunks(network, sentences, room))
        prompts = [prompt(_passages_of(chunk, texts)) for chunk in chunks]
        for claim, chances in zip(claims, np.array(network.chances(prompts, shown)).T, strict=True):
            chunk = chunks[int(np.nan_to_num(chances, nan=-1).argmax())]
            nearest = max(chunk, key=lambda s: word_overlap(claim, texts[s[0]][s.start : s.end]))
            yield [np.fmax.reduce(chances), *nearest[:3]]

    def _measured(
        self, network: "Classifier", place: int, text: str, start: int, end: int
    ) -> Iterator[_Sentence]:
        """Yield a sentence, or its parts if it would leave a claim too little of the input."""
        own, unit = network.as_data(text[start:end]), self._format.unit
        if (tokens := network.length(own)) <= self._format.limit // 4:
            size = len(re.findall(unit, own)) if unit else tokens
            yield _Sentence(place, start, end, tokens + 1, size)
            return
        middle = (start + end) // 2
        middle = text.rfind(" ", (start + middle) // 2, middle) + 1 or middle
        yield from self._measured(network, place, text, start, middle)
        yield from self._measured(network, place, text, middle, end)

    def _chunks(
        self, network: "Classifier", sentences: Sequence[_Sentence], room: int
    ) -> Iterator[list[_Sentence]]:
        """Pack sentences into chunks of the checker's own size, none longer than `room` tokens."""
        label = network.length(self._format.passage.format(number=9999, text="") + "\n")
        chunk: list[_Sentence] = []
        size = tokens = 0
        for own in sentences:
            if chunk and (
                size + own.size > self._format.chunk or tokens + own.tokens + label > room
            ):
                yield chunk
                chunk, size, tokens = [], 0, 0
            is_first = not chunk or chunk[-1].document != own.document
            size, tokens = size + own.size, tokens + own.tokens + label * is_first
            chunk.append(own)
        yield chunk

    def _prompt(
        self, network: "Classifier", question: str, claim: str, texts: Sequence[str]
    ) -> str:
        own = self._format
        lines = (own.passage.format(number=n, text=text) for n, text in enumerate(texts, 1))
        slots = {"document": network.as_data("\n".join(lines)), "claim": claim, "eos": network.eos}
        slots |= {"question": network.as_data(question), "count": str(len(texts))}
        if own.chat:
            return network.chat_text(_filled(own.chat, slots))
        return (own.template if question.strip() else own.unasked or own.template).format(**slots)


def _as_reader(plugin: Any) -> Reader:
    reader = plugin if isinstance(plugin, Reader) else plugin()
    if not isinstance(reader, Reader):
        raise TypeError("it is neither a Reader nor a function that returns one")
    return reader


PLUGINS: Registry[Reader] = Registry("reader", "prudent.readers", {}, _as_reader)


def load_outside(name: str, device: str | None) -> Reader:
    """Return the plugin or the checker that a name stands for. `KIND:NAME` states the format."""
    with _loading:
        return PLUGINS[name] if name in PLUGINS else _checker(*kind_of(name), device)


def kind_of(name: str) -> tuple[str, str]:
    """Return the key of a checker's format, and its hub id or folder."""
    kind, _, source = name.partition(":")
    if kind in formats() and source:
        return kind, source
    last = Path(name).name.lower()
    for kind, own in formats().items():
        if re.search(own.pattern, last):
            return kind, name
    names = ", ".join(["auto", "local", "llm", *PLUGINS.names()])
    raise InputError(
        f"unknown reader '{name}'; choose {names}, or a checker's Hugging Face id or folder. If "
        f"its name does not show its kind, write KIND:NAME, with one of: {', '.join(formats())}"
    )


@cache
def formats() -> dict[str, Format]:
    stored = tomllib.loads((files(__package__) / "checkers.toml").read_text("utf-8"))
    return {kind: Format(**fields) for kind, fields in stored.items()}


_checker = cache(Checker)


def _load_network(head: str, name: str, device: str | None, commit: str | None) -> "Classifier":
    from prudent.models.pytorch.checkers import HEADS

    return HEADS[head](name, device, commit)


def _with_question(claim: str, question: str) -> str:
    """Put the question before a reply such as "No." or "Ten days.", which says nothing alone."""
    asking = [sentence for sentence in sentence_texts(question) if sentence.endswith("?")]
    return f"{asking[-1]} {claim}" if asking and word_count(claim) <= _FRAGMENT_WORDS else claim


def _passages_of(chunk: Sequence[_Sentence], texts: Sequence[str]) -> list[str]:
    runs = (list(run) for _, run in groupby(chunk, key=lambda sentence: sentence.document))
    return [texts[run[0].document][run[0].start : run[-1].end] for run in runs]


def _filled(value: Any, slots: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, slots) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, slots) for item in value]
    return value.format(**slots) if isinstance(value, str) else value
