"""Quantifiers that read how alike the samples are, pair by pair."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.stats import Scores, number_distinct
from prudent.meaning.clusters import among_samples, assertions
from prudent.models.protocol import OpenModel
from prudent.quantifiers.protocol import Score, Values
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.protocol import ENTAILMENT
from prudent.text.normalise import UNSPACED_LETTERS, normalise
from prudent.utilities.lexical import RougeL
from prudent.utilities.neural import embedder
from prudent.utilities.protocol import row_blocks

_TOKEN = re.compile(rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+|[^\w\s]")
_CLOSED_CLASSES = {
    "determiner": "a an the this that these those some any each every no",
    "pronoun": "i you he she it we they me him her us them my your his its our their there",
    "question": "who whom whose what which when where why how",
    "auxiliary": "am is are was were be been being do does did has have had",
    "modal": "can could may might must shall should will would",
    "preposition": "of in on at to by for from with about as into over under after before between",
    "conjunction": "and or but if because although while so than",
    "negation": "not never",
}
_CLASS_OF = {word: name for name, words in _CLOSED_CLASSES.items() for word in words.split()}
_ENDINGS = ("ing", "ed", "ly")

_EIGENVALUE_CUT = 0.9
_HEAT = 0.3
_RIDGE = 0.001


def self_consistency(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the response's share of the vote (Wang and others 2023). A blank gets no votes."""
    values = []
    answers = tools.answers_in(beliefs, responses)
    for belief, answer in zip(tools.narrowed(beliefs), answers, strict=True):
        votes, own = [*map(normalise, assertions(belief))], normalise(answer)
        values.append(votes.count(own) / len(votes) if own else 0.0)
    return values


def lexical(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the mean ROUGE-L between two samples (Fomicheva and others 2020)."""
    return [_mean_likeness(belief.texts) for belief in tools.narrowed(beliefs)]


def syntactic(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the mean ROUGE-L between two samples, with each word replaced by its class."""
    return [_mean_likeness([*map(skeleton, belief.texts)]) for belief in beliefs]


def skeleton(text: str) -> str:
    """Replace each word by its class, as far as English word lists and its shape can tell."""
    return " ".join(map(_word_class, _TOKEN.findall(text)))


def of_graph(
    measure: Callable[[Scores], float],
    beliefs: Sequence[Belief],
    responses: Sequence[str],
    tools: Toolkit,
) -> Values:
    """Apply `measure` to the relations among each belief's samples, [premise, hypothesis, 3]."""
    return [measure(found) for found in tools.compare(among_samples, beliefs)]


def degree(relations: Scores) -> float:
    """Return one minus the mean weight of an edge (Lin, Trivedi and Sun 2024)."""
    return 1 - float(relations[..., ENTAILMENT].mean())


def eigenvalue(relations: Scores) -> float:
    """Return a soft count of the meanings (Lin, Trivedi and Sun 2024)."""
    return float(np.maximum(0, 1 - np.linalg.eigvalsh(_laplacian(relations))).sum())


def eccentricity(relations: Scores) -> float:
    """Return the samples' spread in the graph's spectral embedding (Lin, Trivedi and Sun 2024)."""
    values, vectors = np.linalg.eigh(_laplacian(relations))
    kept = vectors[:, values < _EIGENVALUE_CUT]
    return float(np.linalg.norm(kept - kept.mean(0)))


def kernel_entropy(relations: Scores) -> float:
    """Return the von Neumann entropy of the graph's heat kernel (Nikitin and others 2024)."""
    one_way = np.array([1, 0.5, 0])[relations.argmax(-1)]
    edges = one_way + one_way.T
    values, vectors = np.linalg.eigh(np.diag(edges.sum(1)) - edges)
    kernel = (vectors * np.exp(-_HEAT * values)) @ vectors.T
    scale = np.sqrt(len(kernel) * kernel.diagonal())
    spectrum = np.linalg.eigvalsh(kernel / np.outer(scale, scale))
    spectrum = spectrum[spectrum >= 1e-8]
    return float(-spectrum @ np.log(spectrum))


def eigenscore(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the log volume of the model's hidden states for the samples (Chen and others 2024)."""
    model = tools.generator()
    assert isinstance(model, OpenModel)  # a declared need
    return [log_volume(model.hidden_states(tools.read(belief).belief)) for belief in beliefs]


def embedding_eigenscore(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """Return the log volume of the samples' embeddings, which needs no access to the model."""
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


def _word_class(token: str) -> str:
    if token.lower() in _CLASS_OF:
        return _CLASS_OF[token.lower()]
    if not token[0].isalpha():
        return "number" if token[0].isdigit() else f"mark{ord(token[0])}"
    if token[0].isupper():
        return "name"
    return next((end for end in _ENDINGS if len(token) > 4 and token.endswith(end)), "word")


def _mean_likeness(texts: Sequence[str]) -> float:
    distinct, places = number_distinct(text.strip() for text in texts)
    counts = np.bincount(places).astype(np.float64)
    total, start = 0.0, 0
    for block in row_blocks(RougeL(), distinct, distinct, None):
        np.fill_diagonal(block[:, start:], 1)  # equal strings are alike, blank ones too
        total += np.einsum("i,ij,j", counts[start : start + len(block)], block, counts)
        start += len(block)
    return (total - len(texts)) / (len(texts) * (len(texts) - 1))


def _laplacian(relations: Scores) -> Scores:
    weights = (relations[..., ENTAILMENT] + relations[..., ENTAILMENT].T) / 2
    roots = np.sqrt(weights.sum(1))
    laplacian: Scores = np.eye(len(weights)) - weights / np.outer(roots, roots)
    return laplacian
