"""Quantifiers that read the spectrum of a matrix over the samples."""

from collections.abc import Callable, Sequence

import numpy as np

from prudent.compare.meaning.base import ENTAILMENT
from prudent.compare.meaning.relations import among_samples
from prudent.compare.utilities.encoders import embedder
from prudent.core.belief import Belief
from prudent.core.stats.arrays import Scores
from prudent.models.base import OpenModel
from prudent.quantifiers.base import Score, Values
from prudent.quantifiers.toolkit import Toolkit

_EIGENVALUE_CUT = 0.9
_HEAT = 0.3
_RIDGE = 0.001


def of_graph(
    measure: Callable[[Scores], float],
    beliefs: Sequence[Belief],
    responses: Sequence[str],
    tools: Toolkit,
) -> Values:
    """`measure` is given [premise, hypothesis, 3] over a belief's samples."""
    return [measure(found) for found in tools.compare(among_samples, beliefs)]


def degree(relations: Scores) -> float:
    """One minus the mean weight of an edge (Lin, Trivedi and Sun 2024)."""
    return 1 - float(relations[..., ENTAILMENT].mean())


def eigenvalue(relations: Scores) -> float:
    """A soft count of meanings, from the same paper."""
    return float(np.maximum(0, 1 - np.linalg.eigvalsh(_laplacian(relations))).sum())


def eccentricity(relations: Scores) -> float:
    """How far samples lie from their centre in the graph's spectral embedding, from the same."""
    values, vectors = np.linalg.eigh(_laplacian(relations))
    kept = vectors[:, values < _EIGENVALUE_CUT]
    return float(np.linalg.norm(kept - kept.mean(0)))


def kernel_entropy(relations: Scores) -> float:
    """The von Neumann entropy of the graph's heat kernel (Nikitin and others 2024)."""
    one_way = np.array([1, 0.5, 0])[relations.argmax(-1)]
    edges = one_way + one_way.T
    values, vectors = np.linalg.eigh(np.diag(edges.sum(1)) - edges)
    kernel = (vectors * np.exp(-_HEAT * values)) @ vectors.T
    scale = np.sqrt(len(kernel) * kernel.diagonal())
    spectrum = np.linalg.eigvalsh(kernel / np.outer(scale, scale))
    spectrum = spectrum[spectrum >= 1e-8]
    return float(-spectrum @ np.log(spectrum))


def eigenscore(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """How much room the model's hidden states for the samples take up (Chen and others 2024)."""
    model = tools.generator()
    assert isinstance(model, OpenModel)  # a declared need
    return [log_volume(model.hidden_states(tools.read(belief).belief)) for belief in beliefs]


def embedding_eigenscore(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """The same of sentence embeddings, which needs no access to the model."""
    texts = [text.strip() for belief in tools.narrowed(beliefs) for text in belief.texts]
    model = embedder(tools.scoring.embedding_model, tools.device)
    vectors = model.vectors(texts)
    ends = np.cumsum([len(belief.samples) for belief in beliefs])
    return [
        Score(log_volume(own), next(model.remarks(belief.texts), None))
        for belief, own in zip(tools.narrowed(beliefs), np.split(vectors, ends[:-1]), strict=True)
    ]


def log_volume(states: Scores) -> float:
    centred = states - states.mean(1, keepdims=True)
    spectrum = np.linalg.eigvalsh(centred @ centred.T)
    return float(np.log(np.maximum(spectrum, 0) + _RIDGE).mean())


def _laplacian(relations: Scores) -> Scores:
    weights = (relations[..., ENTAILMENT] + relations[..., ENTAILMENT].T) / 2
    roots = np.sqrt(weights.sum(1))
    laplacian: Scores = np.eye(len(weights)) - weights / np.outer(roots, roots)
    return laplacian
