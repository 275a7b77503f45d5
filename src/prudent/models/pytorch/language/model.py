"""A transformers network as a `LanguageModel`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from prudent.core.identity import ModelId, ModelSpec
from prudent.core.settings.sampling import Sampling
from prudent.models.identity import revision_of
from prudent.models.local.batches import Job, batches
from prudent.models.local.decoding import Decoder
from prudent.models.local.lengths import like_lengths
from prudent.models.local.model import InProcessModel
from prudent.models.local.tokens import Tokens
from prudent.models.pytorch import hub
from prudent.models.pytorch.batches import token_budget
from prudent.models.pytorch.language import choice
from prudent.models.pytorch.language.decoder import middle_states, response_logits
from prudent.models.pytorch.language.networks import config_of, load_network
from prudent.models.pytorch.language.strategy import Strategies, Strategy

# Past about this many rows a pass gets no cheaper for each, so more would only cost memory.
_MOST_ROWS_ON_CPU = 1024
_MOST_ROWS_ON_GPU = 8192


class LocalModel(InProcessModel):
    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        name: str,
        *,
        revision: str | None = None,
        batch_memory: float = ModelSpec.batch_memory,
    ) -> None:
        id = ModelId(name, revision, str(network.dtype).removeprefix("torch."))
        tokens = Tokens(tokenizer, network.config, network.generation_config)
        super().__init__(id, tokens, choice, str(network.device))
        self._network = network
        self._batch_bytes = batch_memory * 1e9
        self._strategies = Strategies(network, name)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        remedy = "lower batch_memory or max_tokens, or use a smaller model"
        with torch.inference_mode(), hub.memory_explained(remedy):
            yield

    def _decoder(
        self, strategy: Strategy, prompts: Sequence[Sequence[int]], rows: int, tokens: int
    ) -> AbstractContextManager[Decoder]:
        return self._strategies.decoder(strategy, prompts, rows, tokens)

    def _response_logits(self, prompt: list[int], response: list[int]) -> torch.Tensor:
        return response_logits(self._network, prompt, response)

    def _middle_states(self, prompt: list[int], responses: list[list[int]]) -> NDArray[np.float64]:
        states = np.empty((len(responses), self._network.config.get_text_config().hidden_size))
        lengths = [len(prompt) + len(response) for response in responses]
        for batch in like_lengths(lengths, token_budget(self._network.device)):
            found = middle_states(self._network, prompt, [responses[i] for i in batch])
            states[batch] = found.float().cpu().numpy()
        return states

    def _batches(
        self, jobs: Sequence[Job], sampling: Sampling
    ) -> Iterator[tuple[Strategy, list[Job]]]:
        groups: dict[Strategy, list[Job]] = {}
        for job in jobs:
            strategy = self._strategies.for_length(len(job.prompt) + sampling.max_tokens + job.room)
            groups.setdefault(strategy, []).append(job)
        for strategy, group in groups.items():
            fits = partial(self._fits, strategy, sampling)
            for batch in batches(group, fits, divisible=not sampling.beam):
                yield strategy, batch

    def _fits(self, strategy: Strategy, sampling: Sampling, batch: Sequence[Job]) -> bool:
        if len(batch) > 1 and not self._strategies.mixes_prompts(strategy):
            return False
        rows = sum(len(job.positions) for job in batch)
        longest = max(len(job.prompt) for job in batch)
        is_one_pass = sampling.max_tokens == 1 and self._network.config.is_encoder_decoder
        if (
            is_one_pass
            and len(batch) > 1
            and len(batch) * longest > token_budget(self._network.device)
        ):
            return False  # the encoder is then all of the work, and padding would double it
        tokens = sampling.max_tokens + max(job.room for job in batch)
        size = self._strategies.bytes_needed(strategy, len(batch), longest, rows, tokens)
        most_rows = _MOST_ROWS_ON_CPU if self._network.device.type == "cpu" else _MOST_ROWS_ON_GPU
        return rows <= most_rows and size <= self._batch_bytes


def load(spec: ModelSpec) -> LocalModel:
    network, tokenizer = load_network(spec)
    revision = revision_of(spec.name, spec.revision)
    return LocalModel(
        network, tokenizer, spec.name, revision=revision, batch_memory=spec.batch_memory
    )


def identify(spec: ModelSpec) -> ModelId:
    device, config = hub.pick_device(spec.device), config_of(spec)
    dtype = spec.dtype or hub.usual_dtype(config, device)
    return ModelId(spec.name, revision_of(spec.name, spec.revision), dtype)
