"""Splitting texts into tokens as each metric defines them, and packing them into arrays.

BLEU's `13a` and `zh` give what sacreBLEU's give. They are written here because its own would
take longer than the whole matrix. The rarer ones are sacreBLEU's.
"""

import re
import string
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats import number_distinct
from prudent.text.normalise import UNSPACED_LETTERS

Splitter: TypeAlias = Callable[[str], list[str]]

_SYMBOL = re.compile(f"""([{re.escape("".join(sorted(set(string.punctuation) - set("'-.,"))))}])""")
_STOP_AFTER_NON_DIGIT = re.compile(r"([^0-9])([.,])")
_STOP_BEFORE_NON_DIGIT = re.compile(r"([.,])([^0-9])")
_STOP_BEFORE_DIGIT = re.compile(r"[.,][0-9]")
_HYPHEN_AFTER_DIGIT = re.compile(r"-(?<=[0-9]-)")
_ENTITIES = (("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">"))
# What sacreBLEU 2.6 treats as Chinese. The first range is its reading of CJK Extension B.
_CHINESE = re.compile(
    "([\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5"
    "\u4e00-\u9fbb\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef])"
)
UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]{{4}}")

Numbers: TypeAlias = NDArray[np.int32]

MAX_POOL_CHARACTERS = 10_000_000


def bleu_splitter(name: str) -> Splitter:
    ours: dict[str, Splitter] = {
        "13a": _split_13a,
        "zh": lambda text: _split_punctuation(" ".join(_CHINESE.split(text.strip()))),
        "char": lambda text: list("".join(text.split())),
        "none": str.split,
    }
    checks.one_of("tokenizer", name, [*ours, "intl", "ja-mecab", "ko-mecab"])
    return ours.get(name) or _from_sacrebleu(name)


def chrf_words(text: str) -> list[str]:
    """Split words for chrF++, which detaches one punctuation mark, from the end if it can."""
    words: list[str] = []
    for word in text.split():
        if len(word) > 1 and word[-1] in string.punctuation:
            words += (word[:-1], word[-1])
        elif len(word) > 1 and word[0] in string.punctuation:
            words += (word[0], word[1:])
        else:
            words.append(word)
    return words


def rouge_words(text: str) -> list[str]:
    """Return lower-cased runs of letters and digits, or single characters in unspaced scripts."""
    words: list[str] = _rouge_pattern().findall(text.lower())
    return words


class Stream(NamedTuple):
    """The tokens of several texts. Text i is `tokens[offsets[i] : offsets[i + 1]]`."""

    tokens: Numbers
    offsets: Numbers

    @property
    def lengths(self) -> Numbers:
        return self.offsets[1:] - self.offsets[:-1]


class TextPool(NamedTuple):
    """The distinct texts of a matrix, and which of them each row and each column is."""

    texts: list[str]
    rows: Numbers
    columns: Numbers

    @property
    def is_square(self) -> bool:
        return self.rows.tobytes() == self.columns.tobytes()


def pool_of(candidates: Sequence[str], samples: Sequence[str]) -> TextPool:
    texts, places = number_distinct(chain(candidates, samples))
    if (size := sum(map(len, texts))) > MAX_POOL_CHARACTERS:
        raise InputError(
            f"the pool's distinct texts hold {size:,} characters; the limit is "
            f"{MAX_POOL_CHARACTERS:,}"
        )
    numbers = np.array(places, dtype=np.int32)
    return TextPool(texts, numbers[: len(candidates)], numbers[len(candidates) :])


def character_stream(texts: Sequence[str]) -> Stream:
    """Return the texts' code points, without whitespace."""
    # Replacing is far quicker than splitting, and printable text has no whitespace but spaces.
    dense = [text.replace(" ", "") for text in texts]
    dense = [text if text.isprintable() else "".join(text.split()) for text in dense]
    encoded = "".join(dense).encode("utf-32-le", "surrogatepass")
    return Stream(np.frombuffer(encoded, dtype="<i4").astype(np.int32), _offsets(dense))


def word_stream(texts: Sequence[str], split: Callable[[str], list[str]]) -> Stream:
    """Return the texts' words, numbered from 0 without gaps."""
    words = [split(text) for text in texts]
    _, numbers = number_distinct(chain.from_iterable(words))
    return Stream(np.array(numbers, dtype=np.int32), _offsets(words))


@cache
def _rouge_pattern() -> Any:
    import regex

    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    letter = r"[\p{L}\p{N}]"
    return regex.compile(
        rf"(?V1)[{letter}&&{unspaced}]\p{{M}}*|(?:[{letter}--{unspaced}]\p{{M}}*)+"
    )


def _split_13a(text: str) -> list[str]:
    text = text.rstrip().replace("<skipped>", "").replace("-\n", "")
    if "&" in text:
        for entity, character in _ENTITIES:
            text = text.replace(entity, character)
    return _split_punctuation(f" {text} ")


def _split_punctuation(text: str) -> list[str]:
    text = " ".join(_SYMBOL.split(text))
    if _STOP_BEFORE_DIGIT.search(text) or text[-1:] in (".", ","):
        text = _STOP_AFTER_NON_DIGIT.sub(r"\1 \2 ", text)
        text = _STOP_BEFORE_NON_DIGIT.sub(r" \1 \2", text)
    else:  # every period and comma has a non-digit after it, so all of them stand alone
        text = text.replace(".", " . ").replace(",", " , ")
    return _HYPHEN_AFTER_DIGIT.sub(" - ", text).split()


def _from_sacrebleu(name: str) -> Splitter:
    from sacrebleu.metrics import BLEU

    try:
        tokenize = BLEU(tokenize=name).tokenizer
    except RuntimeError as error:
        raise InputError(
            f'the tokenizer {name} needs MeCab; run: pip install "sacrebleu[{name[:2]}]"'
        ) from error
    return lambda text: list(tokenize(text.rstrip()).split())


def _offsets(texts: Sequence[Sequence[str]]) -> Numbers:
    return np.array([0, *accumulate(map(len, texts))], dtype=np.int32)
