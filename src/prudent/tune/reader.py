"""Adapting our reader to a user's own labelled replies. Importing needs torch."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from prudent.beliefs.belief import Belief
from prudent.claims.briefing import readings_of
from prudent.claims.cutting import language_of_claims
from prudent.claims.evidence import gather_evidence
from prudent.claims.placing import cut_of
from prudent.core.errors import InputError
from prudent.core.measures import ranking_measures
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.defaults import READER_ENCODER
from prudent.core.settings.tuning import ReaderSettings
from prudent.core.stats import digest
from prudent.formats.documents import TUNED_READER, replacing, require_replaceable
from prudent.formats.fields import claims_in, labels_of_claims, stored, verdict
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.quantifiers.grounded import documents_of
from prudent.readers.learned import SHIPPED, UPDATE, LearnedReader, shipped_reader
from prudent.readers.packing import Reading
from prudent.readers.rules import LEXICAL
from prudent.tune.reader_network import Network
from prudent.tune.reader_training import Example, Label, train
from prudent.tune.stages import Tuned

_HELD_OUT_ONE_IN = 5
_FEWEST_OF_A_KIND = 3
_PACE = 0.3  # of the rates at which the shipped update learned


class _Row(NamedTuple):
    """A reply's claims as the reader sees them. `labels` has each claim's, if the row does."""

    readings: list[Reading]
    is_right: bool
    labels: list[bool | None] | None
    is_held_out: bool


def tune_reader(
    beliefs: Sequence[Belief], folder: Path, how: ReaderSettings, *, overwrite: bool = False
) -> Tuned:
    """Train on four fifths of the questions, and measure on the others."""
    require_replaceable(folder, TUNED_READER[0], overwrite=overwrite)
    rows: list[_Row] = []
    for number, belief in enumerate(beliefs, 1):
        try:
            rows += filter(None, [_row_of(belief, how.label)])
        except InputError as error:
            raise InputError(
                f"row {number if belief.id is None else belief.id}: {error}"
            ) from error
    if len(rows) < len(beliefs):
        warn_once(
            f"{len(beliefs) - len(rows):,} rows are left out, as they have no label, no claims or "
            "no context, or are not in English"
        )
    training = [row for row in rows if not row.is_held_out]
    held_out = [row for row in rows if row.is_held_out]
    right = sum(row.is_right for row in training)
    if min(right, len(training) - right) < _FEWEST_OF_A_KIND:
        raise InputError(
            f"training needs {_FEWEST_OF_A_KIND} right and {_FEWEST_OF_A_KIND} wrong replies "
            f"besides those held out, and there are {right:,} and {len(training) - right:,}"
        )
    shipped = shipped_reader()
    examples = [example for row in training for example in _examples_of(row, shipped)]
    network = Network(Checkpoint(READER_ENCODER), load_file(SHIPPED))
    train(network, examples * how.epochs, _advanced, pace=_PACE)
    record = {"encoder": READER_ENCODER, "trained_on": len(training), "epochs": how.epochs}
    with replacing(folder, *TUNED_READER, record) as draft:
        save_file(network.learned(), draft / UPDATE)
    figures = {}
    if len({row.is_right for row in held_out}) == 2:
        readers = {"auroc_before": shipped, "auroc_after": LearnedReader(folder / UPDATE)}
        figures = {name: _auroc(held_out, reader) for name, reader in readers.items()}
    claims = sum(len(example.labels) for example in examples)
    return Tuned(folder, claims, len(training), figures)


def _row_of(belief: Belief, label: str) -> _Row | None:
    if belief.response is None:
        raise InputError("there is no reply; name its field with `response`")
    labels = labels_of_claims(belief, label)
    if labels and any(own is not None for own in labels):
        is_right: bool | None = False not in labels
    else:
        labels, is_right = None, verdict(label, stored(belief, label))
    documents, question = documents_of(belief), belief.question
    pieces = [own.piece for own in cut_of(belief.response, LEXICAL, claims_in(belief)).claims]
    if is_right is None or not (pieces and documents.has_content):
        return None
    if not language_of_claims(pieces, question) == documents.language == "en":
        return None
    found = gather_evidence(pieces, documents, question, LEXICAL)
    is_held_out = int(digest(question or belief.response), 16) % _HELD_OUT_ONE_IN == 0
    return _Row(readings_of(found, documents, question), is_right, labels, is_held_out)


def _examples_of(row: _Row, reader: LearnedReader) -> list[Example]:
    """Where a wrong reply's claims have no labels, its weakest claim is taken to be the cause."""
    known = row.labels or [True] * sum(len(reading.texts) for reading in row.readings)
    if not (row.labels or row.is_right):
        weakest = reader.chances(row.readings).argmin()
        known = [False if place == weakest else None for place in range(len(known))]
    labels = (Label(bool(holds), weight=holds is not None) for holds in known)
    return [Example(own, [*islice(labels, len(own.texts))]) for own in row.readings]


def _advanced(step: int, steps: int, _loss: float) -> None:
    current_scope().advanced("training", step, steps)


def _auroc(rows: Sequence[_Row], reader: LearnedReader) -> float:
    chances = np.array([reader.chances(row.readings).min() for row in rows])
    is_wrong = np.array([not row.is_right for row in rows])
    return float(ranking_measures(chances, is_wrong, np.ones((1, len(rows))))["auroc"][0])
