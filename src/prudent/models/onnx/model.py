"""A Llama, Mistral or Qwen2 on ONNX Runtime, as a `LanguageModel`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace

import numpy as np

from prudent.core.errors import ModelError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import Scores
from prudent.models.identity import base_of_adapter
from prudent.models.local import files
from prudent.models.local.decoding import Decoder, Floats
from prudent.models.local.model import BATCH_MEMORY, InProcessModel, Job, batches
from prudent.models.local.tokens import Tokens
from prudent.models.onnx import choice
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.llama import Network, Prefill, PromptDecoder, why_not_a_decoder
from prudent.models.onnx.tokenizer import Tokenizer

_REMEDY = "the runtime pytorch, of the 'local' extra, runs it in any dtype but int8"
_MOST_ROWS = 128  # more get no cheaper


class OnnxModel(InProcessModel):
    """A model that runs one prompt a batch. It keeps recent prompts' caches for top-ups."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, batch_memory: float | None) -> None:
        tokenizer, config = Tokenizer(checkpoint), SimpleNamespace(**checkpoint.config)
        tokenizer.read_template(checkpoint)
        config.is_encoder_decoder, config.get_text_config = False, lambda: config
        ending = checkpoint.stated("generation_config.json") or checkpoint.config
        generation = SimpleNamespace(
            eos_token_id=ending.get("eos_token_id"), forced_bos_token_id=None
        )
        id = ModelId(checkpoint.name, checkpoint.revision, dtype)
        super().__init__(
            id, Tokens(tokenizer, config, generation), choice, f"ONNX Runtime, in {dtype}"
        )
        with files.explained(checkpoint.name):
            self._network = Network(checkpoint, dtype)
        self._batch_bytes = (BATCH_MEMORY if batch_memory is None else batch_memory) * 1e9
        self._prompts: dict[tuple[int, ...], Prefill] = {}

    def _computing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _batches(self, jobs: Sequence[Job], sampling: Sampling) -> Iterator[tuple[None, list[Job]]]:
        def fits(batch: Sequence[Job]) -> bool:
            rows = len(batch[0].positions)
            tokens = len(batch[0].prompt) + rows * (sampling.max_tokens + batch[0].room)
            is_small = tokens * self._network.bytes_a_token <= self._batch_bytes
            return len(batch) == 1 and rows <= _MOST_ROWS and is_small

        return ((None, batch) for batch in batches(jobs, fits, divisible=not sampling.beam))

    def _decoder(
        self, strategy: None, prompts: Sequence[Sequence[int]], rows: int, tokens: int
    ) -> AbstractContextManager[Decoder]:
        return nullcontext(PromptDecoder(self._network, self._read(prompts[0]), rows, tokens))

    def _response_logits(self, prompt: list[int], response: list[int]) -> Floats:
        return self._along(prompt, response, len(response) - 1).logits

    def _middle_states(self, prompt: list[int], responses: list[list[int]]) -> Scores:
        return np.array([self._along(prompt, own, 1).middle[-1] for own in responses], np.float64)

    def _along(self, prompt: list[int], response: list[int], wanted: int) -> Prefill:
        first = self._read(prompt)
        if len(response) == 1:
            return first
        rest = self._network.read(response[:-1], wanted, first.cache)
        return rest._replace(logits=np.concatenate([first.logits, rest.logits]))

    def _read(self, prompt: Sequence[int]) -> Prefill:
        """Read a prompt, with its earlier turns apart, as other prompts often share them.

        Where a prompt is parted depends on it alone, and so its samples do too.
        """
        ends = self._tokens.turn_ends(prompt)
        return self._kept(tuple(prompt), ends[-2] if len(ends) > 1 else 0)

    def _kept(self, ids: tuple[int, ...], opening: int = 0) -> Prefill:
        kept = self._prompts
        if (found := kept.pop(ids, None)) is None:
            before = self._kept(ids[:opening]).cache if opening else None
            found = self._network.read(ids[opening:], after=before)
        while sum(read.cache.nbytes for read in kept.values()) > self._batch_bytes / 8:
            del kept[next(iter(kept))]
        kept[ids] = found
        return found


def why_not(spec: ModelSpec) -> str | None:
    """Return why ONNX Runtime cannot run this model, or None. This downloads its weights."""
    if spec.device not in (None, "cpu", "auto"):
        return "it runs only on the CPU"
    if spec.dtype not in (None, "float32", "int8"):
        return f"it runs in float32 or int8, and not in {spec.dtype}"
    if base_of_adapter(spec.name):
        return "it is an adapter"
    checkpoint = Checkpoint(spec.name, spec.revision)
    return why_not_a_decoder(checkpoint.config) or checkpoint.why_unreadable()


def load(spec: ModelSpec) -> OnnxModel:
    dtype = identify(spec).dtype or ""
    return OnnxModel(Checkpoint(spec.name, spec.revision), dtype, spec.batch_memory)


def identify(spec: ModelSpec) -> ModelId:
    if why := why_not(spec):
        raise ModelError(f"ONNX Runtime cannot run '{spec.name}': {why}; {_REMEDY}")
    return ModelId(
        spec.name, Checkpoint(spec.name, spec.revision).revision, spec.dtype or "float32"
    )
