"""Features of how well a translation's tokens match its source's, which a mean vector hides.

Each token takes the most similar one on the other side, as in BERTScore. A dropped word leaves a
source token with no match, and a made-up word leaves one in the translation.

A stored metric's weights depend on these cues, in this order. A change needs a new format version.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from prudent.core.cache import Pair
from prudent.core.stats import Scores

_DEPTHS = (1 / 4, 1 / 2, 2 / 3, 5 / 6, 1)  # of the encoder
_POOR = np.array([0.35, 0.5, 0.65])  # cosines
_SOFTNESS = 0.05
_STRETCH = 3  # tokens
_BYTES_A_GROUP = 100_000  # of text, whose tokens' vectors are held together
_CUES_A_SIDE = 20 + len(_POOR)

ALIGNMENT_COUNT = len(_DEPTHS) * (2 * _CUES_A_SIDE + 2) + 3


def aligned_layers(layers: int) -> list[int]:
    """Return the layers that are aligned, of `layers` that include the embeddings."""
    return [round(depth * (layers - 1)) for depth in _DEPTHS]


def alignment_cues(alike: Scores) -> Scores:
    """Return the cues from cosines [layers, source, translation], with special tokens."""
    rows, columns = (slice(1, -1) if size > 2 else slice(None) for size in alike.shape[1:])
    alike = alike[:, rows, columns]
    level = alike.mean((1, 2), keepdims=True)
    # Some tokens are like all others, and some like none.
    centred = alike - alike.mean(1, keepdims=True) - alike.mean(2, keepdims=True) + level
    weights = np.exp(alike / _SOFTNESS)
    shared = weights / np.sqrt(weights.sum(1, keepdims=True) * weights.sum(2, keepdims=True))
    in_twos = (alike[:, 1:, 1:] + alike[:, :-1, :-1]) / 2 if min(alike.shape[1:]) > 1 else alike
    by_layer = [level.ravel(), alike.std((1, 2))]
    for side, other in ((alike, 2), (alike.transpose(0, 2, 1), 1)):
        covered, stands_out = shared.sum(other).clip(max=1), centred.max(other)
        pairs = in_twos.max(other)
        by_layer += _match_statistics(side)
        by_layer += [covered.mean(1), _mean_of_worst(covered), np.log1p((1 - covered).sum(1))]
        by_layer += [
            stands_out.mean(1),
            stands_out.std(1),
            stands_out.min(1),
            _mean_of_worst(stands_out),
        ]
        by_layer += [pairs.mean(1), pairs.min(1)]
    source, translation = np.log(alike.shape[1:])
    return np.concatenate([*by_layer, [source, translation, translation - source]])


def in_groups(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    """Group pairs by length and by source, so that each source is encoded once."""
    group: list[Pair] = []
    size = 0
    for source, translation in sorted(pairs, key=lambda pair: (len(pair[0]), pair)):
        is_new = not group or group[-1][0] != source
        size += len((source * is_new + translation).encode(errors="replace")) + 8
        group.append((source, translation))
        if size > _BYTES_A_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group


def _match_statistics(alike: Scores) -> list[Scores]:
    """Return statistics of each row's best column, for each layer."""
    best, chosen, count = alike.max(2), alike.argmax(2), alike.shape[1]
    reach = min(_STRETCH, count)
    stretches = sum(best[:, start : count - reach + start + 1] for start in range(reach)) / reach
    is_mutual = np.take_along_axis(alike.argmax(1), chosen, 1) == np.arange(count)
    steps = np.diff(chosen, prepend=-1)
    poor = 1 / (1 + np.exp((best - _POOR[:, None, None]) / _SOFTNESS))
    return [
        best.mean(1),
        best.std(1),
        best.min(1),
        _mean_of_worst(best),
        np.min(stretches, 1),
        (best - alike.mean(2)).mean(1),
        (best * is_mutual).mean(1),
        np.log1p((~is_mutual * (1 - best)).sum(1)),
        ((steps == 0) | (steps == 1)).mean(1),
        np.abs(steps - 1).clip(max=6).mean(1),
        (best > 0.9).mean(1),
        *np.log1p(poor.sum(2)),
    ]


def _mean_of_worst(values: Scores) -> Scores:
    found: Scores = np.sort(values)[:, :_STRETCH].mean(1)
    return found
