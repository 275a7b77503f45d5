"""The languages of a model that translates between many: NLLB, M2M100 and mBART."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling

_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")


class Languages:
    """Any other model has no `ids`, and refuses a language."""

    def __init__(self, tokenizer: Any, generation_config: Any) -> None:
        self._tokenizer, self._generation = tokenizer, generation_config
        self.ids: dict[str, int] = {}
        if hasattr(tokenizer, "set_src_lang_special_tokens"):
            added = tokenizer.get_added_vocab().items()
            self.ids = getattr(tokenizer, "lang_code_to_id", None) or {
                code: id for code, id in added if _NLLB_CODE.fullmatch(code)
            }
        # The first mBART starts a response with its language; the others put it second.
        starts_with_it = type(tokenizer).__name__.startswith("MBartTokenizer")
        self._slot = "decoder_start_token_id" if starts_with_it else "forced_bos_token_id"

    @contextmanager
    def reading(self, sampling: Sampling) -> Iterator[None]:
        """Prompts are encoded as in its source language; by default the tokenizer's own."""
        if (code := self._checked("source_language", sampling)) is None:
            yield
            return
        stored, self._tokenizer.src_lang = self._tokenizer.src_lang, code
        try:
            yield
        finally:
            self._tokenizer.src_lang = stored

    @contextmanager
    def writing(self, sampling: Sampling) -> Iterator[None]:
        """Responses begin with its target language."""
        code, stored = (
            self._checked("target_language", sampling),
            getattr(self._generation, self._slot),
        )
        if self.ids and code is None and stored not in self.ids.values():
            raise InputError(
                "this model writes many languages; name one with `target_language`, such as "
                f"{next((c for c in self.ids if c.startswith('de')), min(self.ids))}"
            )
        if code is None:
            yield
            return
        setattr(self._generation, self._slot, self.ids[code])
        try:
            yield
        finally:
            setattr(self._generation, self._slot, stored)

    def _checked(self, name: str, sampling: Sampling) -> str | None:
        if (code := getattr(sampling, name)) is None:
            return None
        if not self.ids:
            raise InputError(
                f"`{name}` applies to NLLB, M2M100 and mBART, and this is none of them"
            )
        return checks.one_of(name.replace("_", " "), code, self.ids)
