"""A tokenizer.json with the few methods of transformers' tokenizers that Prudent calls.

Importing transformers takes seconds, and imports torch.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import tokenizers

from prudent.models.local import files
from prudent.models.onnx.checkpoints import Checkpoint

_NAMED = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token")
_GENERIC = ("PreTrainedTokenizerFast", "TokenizersBackend")


class Tokenizer:
    """A checkpoint's tokenizer. Only one thread may use it at a time."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        stated = checkpoint.stated("tokenizer_config.json") or {}
        with files.explained(checkpoint.name):
            self._inner = tokenizers.Tokenizer.from_file(str(checkpoint.path("tokenizer.json")))
        self._inner.no_padding()
        self.model_max_length = int(stated.get("model_max_length") or 10**30)
        self._named = {
            name: token["content"] if isinstance(token, dict) else token
            for name in _NAMED
            if (token := stated.get(name))
        }
        is_generic = stated.get("tokenizer_class") in _GENERIC
        self.gives_types = "token_type_ids" in stated.get(
            "model_input_names", () if is_generic else ["token_type_ids"]
        )
        self._templates = stated.get("chat_template")
        self.chat_template: Any = None
        self.added_tokens_decoder = self._inner.get_added_tokens_decoder()
        self.all_special_tokens = [*self._named.values()]
        self.eos_token_id = self._inner.token_to_id(self._named.get("eos_token", ""))

    def read_template(self, checkpoint: Checkpoint) -> None:
        own, stated = checkpoint.path("chat_template.jinja"), self._templates
        if isinstance(stated, list):
            stated = {named["name"]: named["template"] for named in stated}
        self.chat_template = Path(own).read_text("utf-8") if own else stated

    def encodings(self, texts: Sequence[Any], limit: int | None = None, **how: Any) -> list[Any]:
        """Encode texts or pairs. A text that spells a control token is read as characters."""
        self._inner.encode_special_tokens = True
        self._inner.enable_truncation(limit) if limit else self._inner.no_truncation()
        return list(self._inner.encode_batch(texts, **how))

    def __call__(
        self, text: str, *, add_special_tokens: bool, split_special_tokens: bool, verbose: bool
    ) -> dict[str, list[int]]:
        self._inner.encode_special_tokens = split_special_tokens
        self._inner.no_truncation()
        return {"input_ids": self._inner.encode(text, add_special_tokens=add_special_tokens).ids}

    def decode(self, ids: list[int], *, skip_special_tokens: bool = False, **_: Any) -> str:
        return str(self._inner.decode(ids, skip_special_tokens=skip_special_tokens))

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: id for id, token in self.added_tokens_decoder.items()}

    def get_chat_template(self, tools: Any = None) -> str:
        own = self.chat_template
        if isinstance(own, dict):
            own = (tools and own.get("tool_use")) or own.get("default", "")
        return str(own)

    def apply_chat_template(
        self, turns: list[dict[str, Any]], *, chat_template: str, tokenize: bool, **options: Any
    ) -> str:
        given = {"tools": None, "add_generation_prompt": False, **self._named, **options}
        return str(_compiled(chat_template).render(messages=turns, **given))


@lru_cache(maxsize=16)
def _compiled(source: str) -> Any:
    """Compile a chat template with the Jinja settings that transformers uses."""
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def refuse(message: str) -> None:
        raise TemplateError(message)

    def as_json(value: Any, ensure_ascii: bool = False, **how: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **how)

    dialect = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    dialect.filters["tojson"] = as_json
    return dialect.from_string(source, {"raise_exception": refuse})
