"""What kind of response each text is: by stored labels, a classifier or an embedder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prudent.compare.utilities.encoders import embedder, text_classifier
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_EMBEDDING_MODEL
from prudent.core.stats.arrays import Scores
from prudent.core.text import number_distinct
from prudent.formats.fields import labels_of_samples
from prudent.rules.pool import Places


class Kinds(NamedTuple):
    """For some texts: a label each, or else a vector each."""

    labels: Places | None
    vectors: Scores | None
    notes: list[str]


def structure_signature(source: str | None, device: str | None) -> str:
    kind, _, name = (source or "").partition(":")
    if kind == "field":
        return f"field:{name}"
    if kind == "classifier":
        return f"classifier:{text_classifier(name, device).signature}"
    return embedder(source or DEFAULT_EMBEDDING_MODEL, device).signature


def kinds_of(belief: Belief, texts: Sequence[str], source: str | None, device: str | None) -> Kinds:
    kind, _, name = (source or "").partition(":")
    if kind == "field":
        return Kinds(stored_kinds(belief, texts, name), None, [])
    if kind == "classifier":
        return Kinds(text_classifier(name, device).labels(texts), None, [])
    if source is None:
        warn_once(
            "an untuned embedder groups by topic more than by structure; train one with "
            "`prudent tune structure`, and give it as --structure"
        )
    model = embedder(source or DEFAULT_EMBEDDING_MODEL, device)
    return Kinds(None, model.vectors(texts), list(model.remarks(list(dict.fromkeys(texts)))))


def stored_kinds(belief: Belief, texts: Sequence[str], field: str) -> Places:
    """A text has the label of its first sample."""
    known = dict(zip(belief.texts[::-1], labels_of_samples(belief, field)[::-1], strict=True))
    if not known.keys() >= set(texts):
        raise InputError(f"{field} labels the samples, and some candidates are none of them")
    return np.array(number_distinct(known[text] for text in texts)[1])
