"""A transformers network as a `LanguageModel`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from prudent.beliefs.belief import Sample
from prudent.core.errors import MissingExtraError, ModelError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.scope import Scope
from prudent.core.settings.sampling import Sampling
from prudent.models.identity import base_of_adapter, revision_of
from prudent.models.local.decoding import Decoder
from prudent.models.local.lengths import like_lengths
from prudent.models.local.model import BATCH_MEMORY, InProcessModel, Job, batches
from prudent.models.local.tokens import Tokens
from prudent.models.pytorch import choice, hub
from prudent.models.pytorch.decoder import middle_states, response_logits
from prudent.models.pytorch.strategy import Strategies, Strategy

# Past about this many rows a pass gets no cheaper for each, so more would only cost memory.
_MOST_ROWS = 1024
_MOST_ROWS_LAUNCHED = 8192  # on a GPU whose kernels Python launches one by one


class LocalModel(InProcessModel):
    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        name: str,
        *,
        revision: str | None = None,
        batch_memory: float | None = None,
    ) -> None:
        id = ModelId(name, revision, str(network.dtype).removeprefix("torch."))
        tokens = Tokens(tokenizer, network.config, network.generation_config)
        super().__init__(id, tokens, choice, str(network.device))
        self._network = network
        if batch_memory is None:  # half of a GPU's memory is left for the reader and other models
            is_cuda = network.device.type == "cuda"
            batch_memory = hub.free_bytes(network.device) / 2e9 if is_cuda else BATCH_MEMORY
        self._batch_bytes = batch_memory * 1e9
        self._strategies = Strategies(network, name, self._batch_bytes)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        remedy = (
            f"lower `batch_memory`, which is {self._batch_bytes / 1e9:.3g} GB, and the same run "
            "resumes; if one sample does not fit, shorten the prompt or use a smaller model"
        )
        with torch.inference_mode(), hub.memory_explained(remedy):
            yield

    def _decoder(
        self, strategy: Strategy, prompts: Sequence[Sequence[int]], rows: int, tokens: int
    ) -> AbstractContextManager[Decoder]:
        ends = self._tokens.turn_ends(prompts[0])
        system_prompt = ends[0] if len(ends) > 1 else 0
        return self._strategies.decoder(strategy, prompts, rows, tokens, system_prompt)

    def _fill(
        self, slots: Sequence[tuple[list[Sample], Scope]], jobs: Sequence[Job], sampling: Sampling
    ) -> None:
        """Draw the jobs, and draw them again in a plainer way if a new CUDA graph fails."""
        while True:
            try:
                return super()._fill(slots, jobs, sampling)
            except NotImplementedError as failure:
                self._strategies.step_down(failure)
            for job in jobs:
                slots[job.request][0].clear()

    def _response_logits(self, prompt: list[int], response: list[int]) -> torch.Tensor:
        return response_logits(self._network, prompt, response)

    def _middle_states(self, prompt: list[int], responses: list[list[int]]) -> NDArray[np.float64]:
        states = np.empty((len(responses), self._network.config.get_text_config().hidden_size))
        lengths = [len(prompt) + len(response) for response in responses]
        for batch in like_lengths(lengths, hub.token_budget(self._network.device)):
            found = middle_states(self._network, prompt, [responses[i] for i in batch])
            states[batch] = found.float().cpu().numpy()
        return states

    def _batches(
        self, jobs: Sequence[Job], sampling: Sampling
    ) -> Iterator[tuple[Strategy, list[Job]]]:
        groups: dict[Strategy, list[Job]] = {}
        for job in jobs:
            tokens = sampling.max_tokens + job.room
            strategy = self._strategies.for_length(len(job.prompt) + tokens, has_steps=tokens > 1)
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
        budget = hub.token_budget(self._network.device)
        if is_one_pass and len(batch) > 1 and len(batch) * longest > budget:
            return False  # the encoder is then all of the work, and padding would double it
        tokens = sampling.max_tokens + max(job.room for job in batch)
        size = self._strategies.bytes_needed(strategy, len(batch), longest, rows, tokens)
        is_tight = self._network.device.type == "cpu" or strategy is Strategy.GRAPH
        return (
            rows <= (_MOST_ROWS if is_tight else _MOST_ROWS_LAUNCHED) and size <= self._batch_bytes
        )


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


def config_of(spec: ModelSpec) -> Any:
    base = base_of_adapter(spec.name)
    return hub.load_config(*base) if base else hub.load_config(spec.name, spec.revision)


def load_network(spec: ModelSpec) -> tuple[Any, Any]:
    """Return a language model's network and its tokenizer."""
    if base := base_of_adapter(spec.name):
        return _merged(spec.name, replace(spec, name=base[0], revision=base[1]))
    place, config = hub.pick_device(spec.device), config_of(spec)
    spread = {"device_map": "auto"} if spec.device == hub.AUTO and place.type != "cpu" else {}
    if spread and not find_spec("accelerate"):
        raise MissingExtraError("`device` auto", "tune")
    auto_class = _auto_class(spec.name, config)
    return hub.load_checkpoint(
        auto_class, spec.name, config, place, revision=spec.revision, dtype=spec.dtype, **spread
    )


def _auto_class(name: str, config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:  # it is given only text
        return transformers.AutoModelForImageTextToText
    raise ModelError(f"'{name}' is a {config.model_type} model, which cannot write text")


def _merged(folder: str, base: ModelSpec) -> tuple[Any, Any]:
    if not find_spec("peft"):
        raise MissingExtraError(f"the adapter in '{folder}'", "tune")
    import peft

    network, tokenizer = load_network(base)
    with hub.explained(folder):
        if Path(folder, "tokenizer_config.json").is_file():
            tokenizer = hub.load_tokenizer(folder)
        return peft.PeftModel.from_pretrained(network, folder).merge_and_unload().eval(), tokenizer
