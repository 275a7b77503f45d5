"""The tree sampler: each distinct prefix runs once, for all the samples that share it."""

from collections.abc import Sequence

import numpy as np

from prudent.core.belief import Sample
from prudent.core.scope import Scope
from prudent.core.settings.sampling import Sampling
from prudent.models.local.decoding import Chooser, Decoder
from prudent.models.local.tokens import Prefix, Tokens


def sample_tree(
    decoder: Decoder,
    chooser: Chooser,
    streams: Sequence[Sequence[np.random.Generator]],
    sampling: Sampling,
    tokens: Tokens,
    scopes: Sequence[Scope],
    starts: Sequence[Prefix],
    rooms: Sequence[int],
) -> list[list[Sample]]:
    """One sample for each random stream; `streams[i]` belong to the decoder's prompt i.

    A prompt whose scope is abandoned is left where it is, with only the samples that had ended.
    Each prompt has an empty response to start from, and its room to think.
    """
    prompt_of = {stream: place for place, group in enumerate(streams) for stream in group}
    finished: dict[np.random.Generator, Sample] = {}
    rows = [(start, list(group)) for start, group in zip(starts, streams, strict=True)]
    logits = decoder.start()
    while True:
        choices = iter(chooser.choose(logits, [group for _, group in rows], sampling))
        logits = None  # freed before the next pass makes more
        children, parents = [], []
        for parent, (prefix, group) in enumerate(rows):
            branches: dict[tuple[int, float, float], list[np.random.Generator]] = {}
            for stream in group:
                branches.setdefault(next(choices), []).append(stream)
            for choice, branch in branches.items():
                child, prompt = tokens.grown(prefix, *choice), prompt_of[branch[0]]
                if tokens.has_ended(child, sampling, rooms[prompt]):
                    finished.update(dict.fromkeys(branch, tokens.sample(child, sampling.stop)))
                elif not scopes[prompt].is_abandoned:
                    children.append((child, branch))
                    parents.append(parent)
        if not children:
            break
        rows = children
        logits = decoder.step(parents, [prefix.ids[-1] for prefix, _ in rows])
    return [[finished[stream] for stream in group if stream in finished] for group in streams]
