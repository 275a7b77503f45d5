"""The networks of published fact checkers on torch. None runs code from its checkpoint."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
import transformers
from torch import Tensor

from prudent.core import checks
from prudent.core.errors import ModelError
from prudent.models.local.files import require_model, stated
from prudent.models.protocol import LEAST_MASS
from prudent.models.pytorch import hub

_NO_AND_YES = [3, 209]  # the tokens that MiniCheck's Flan-T5 writes
_HHEM_BASE = "google/flan-t5-base"
_VERDICT_TOKENS = 20  # enough for an empty thought and a score between its tags


class Classifier:
    """A classifier of whole texts, whose class 1 is support. The other heads are subclasses."""

    auto_class: Any = transformers.AutoModelForSequenceClassification
    dtype = "float32"

    def __init__(self, name: str, device: str | None, revision: str | None) -> None:
        self._name, self._device = name, hub.pick_device(device)
        config, how = self._loading(name, revision)
        if config.num_labels != 2:
            raise ModelError(f"'{name}' has {config.num_labels} classes, and this checker has 2")
        self._network, self._tokenizer = hub.load_checkpoint(
            self.auto_class, name, config, self._device, revision=revision, dtype=self.dtype, **how
        )
        self.eos: str = self._tokenizer.eos_token or ""
        added = self._tokenizer.added_tokens_decoder.values()
        special = [re.escape(token.content) for token in added if token.special]
        self._special = re.compile("|".join(special) or "(?!)")

    def as_data(self, text: str) -> str:
        """Break up any special token in a user's text, so that the model reads it as text."""
        text = checks.encodable("a text", text)
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def length(self, text: str) -> int:
        return len(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def chat_text(self, arguments: Mapping[str, Any]) -> str:
        with hub.explained(self._name):
            how = {"tokenize": False, "add_generation_prompt": True}
            return str(self._tokenizer.apply_chat_template(**arguments, **how))

    def chances(self, prompts: Sequence[str], claims: Sequence[str]) -> list[list[float]]:
        """Return the chance of support as [prompts, claims], where each prompt is about `claims`.

        NaN means that the model gave no verdict.
        """
        with torch.inference_mode(), hub.memory_explained(f"use a smaller model than {self._name}"):
            return [self._chances(prompt, claims) for prompt in prompts]

    def _loading(self, name: str, revision: str | None) -> tuple[Any, dict[str, Any]]:
        return hub.load_config(name, revision), {}

    def _chances(self, prompt: str, claims: Sequence[str]) -> list[float]:
        return [float(self._logits(self._encoded(prompt)).softmax(0)[1])]

    def _encoded(self, *texts: str, **how: Any) -> Any:
        encoded = self._tokenizer(*texts, return_tensors="pt", verbose=False, **how)
        return encoded.to(self._device)

    def _forward(self, inputs: Any, **more: Tensor) -> Tensor:
        own = {name: inputs[name] for name in ("input_ids", "attention_mask")}
        logits: Tensor = self._network(**own, **more).logits[0]
        return logits

    def _logits(self, inputs: Any) -> Tensor:
        return self._forward(inputs)


class FirstWord(Classifier):
    """An encoder-decoder whose first word is its verdict."""

    auto_class = transformers.AutoModelForSeq2SeqLM

    def _logits(self, inputs: Any) -> Tensor:
        start = torch.zeros((1, 1), dtype=torch.long, device=self._device)
        return self._forward(inputs, decoder_input_ids=start)[0, _NO_AND_YES]


class FirstToken(Classifier):
    """HHEM, which wraps a T5 token classifier in code of its own. This loads the weights alone."""

    auto_class = transformers.T5ForTokenClassification

    def _loading(self, name: str, revision: str | None) -> tuple[Any, dict[str, Any]]:
        require_model(name)
        base = (stated(name, "config.json", revision) or {}).get("foundation", _HHEM_BASE)
        return hub.load_config(base), {"tokenizer_name": base, "key_mapping": {r"^t5\.": ""}}

    def _logits(self, inputs: Any) -> Tensor:
        return self._forward(inputs)[0]


class TokenTagger(Classifier):
    """A tagger of the answer's tokens, whose class 1 is unsupported. The worst token counts."""

    auto_class = transformers.AutoModelForTokenClassification

    def _chances(self, prompt: str, claims: Sequence[str]) -> list[float]:
        inputs = self._encoded(prompt, " ".join(claims), return_offsets_mapping=True)
        supported = self._forward(inputs).softmax(1)[:, 0]
        in_answer = torch.tensor([side == 1 for side in inputs.sequence_ids()], device=self._device)
        # A token's start may include the space before it, so its end says whose it is.
        ends, chances = inputs["offset_mapping"][0, :, 1], []
        for claim, after in zip(claims, accumulate(len(c) + 1 for c in claims), strict=True):
            own = supported[in_answer & (ends >= after - len(claim)) & (ends < after)]
            chances.append(float(own.min()) if len(own) else math.nan)
        return chances


class ChatGuard(Classifier):
    """A chat model that writes "yes" if the claim is unsupported, and otherwise "no"."""

    auto_class = transformers.AutoModelForCausalLM
    dtype = "bfloat16"  # as it is stored; in float32 the 8B models take 32 GB

    @cached_property
    def _verdict_ids(self) -> list[list[int]]:
        words = self._tokenizer.batch_decode([[token] for token in range(len(self._tokenizer))])
        return [[i for i, w in enumerate(words) if w.strip().lower() == v] for v in ("no", "yes")]

    def _chances(self, prompt: str, claims: Sequence[str]) -> list[float]:
        inputs = self._encoded(prompt, add_special_tokens=False, return_token_type_ids=False)
        how = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        with hub.quietly():
            steps = self._network.generate(**inputs, max_new_tokens=_VERDICT_TOKENS, **how).logits
        mass = torch.cat(steps).float().softmax(1).sum(0)
        no, yes = (float(mass[ids].sum()) for ids in self._verdict_ids)
        return [no / (no + yes) if no + yes >= LEAST_MASS else math.nan]


HEADS: dict[str, type[Classifier]] = {
    "sequence": Classifier,
    "decoder": FirstWord,
    "first token": FirstToken,
    "tokens": TokenTagger,
    "chat": ChatGuard,
}
