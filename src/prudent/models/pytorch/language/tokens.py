"""Between text and one model's token ids: chat templates, limits, and where a response ends."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from jinja2 import TemplateError

from prudent.core import checks
from prudent.core.belief import Message, Prompt, Sample
from prudent.core.errors import InputError, ModelError
from prudent.core.settings.sampling import Sampling
from prudent.models.prompts import compose
from prudent.models.pytorch.batches import context_length

# A Unicode noncharacter, reserved for a program's own use. It breaks up control tokens that
# the user's text happens to spell, until the template's real ones have been told apart.
_GUARD = "\ufdd0"
_DECIMALS = 6


class Tokens:
    """One model's tokenizer, with the facts about the model that go with it."""

    def __init__(self, tokenizer: Any, config: Any, generation_config: Any) -> None:
        self._tokenizer = tokenizer
        self._is_encoder_decoder = bool(config.is_encoder_decoder)
        self._context_length = context_length(config.get_text_config(), tokenizer)
        ends = generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_ids: list[int] = [end for end in dict.fromkeys(ends) if end is not None]
        added = tokenizer.added_tokens_decoder.values()
        controls = {*tokenizer.all_special_tokens, *(t.content for t in added if t.special)}
        longest_first = sorted((c for c in controls if len(c) > 1), key=len, reverse=True)
        self._piece = cache(self._spell)
        self._control = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def prompt(self, prompt: Prompt, context: str | None, sampling: Sampling) -> list[int]:
        """The ids that the model reads before it responds."""
        guarded: Prompt = (
            self._guard(prompt)
            if isinstance(prompt, str)
            else tuple(Message(self._guard(role), self._guard(text)) for role, text in prompt)
        )
        chat = compose(guarded, context and self._guard(context), sampling.template)
        if sampling.chat and self._tokenizer.chat_template:
            # The template writes its own start token; adding one would make two.
            ids = self._encode(self._apply_chat_template(chat), add_special_tokens=False)
        elif len(chat) == 1:
            ids = self._encode(chat[0].content, add_special_tokens=True)
        else:
            raise InputError(
                f"the prompt has {len(chat)} chat messages, which needs a model with a chat "
                "template, switched on; give the prompt as one string"
            )
        if not ids:
            raise InputError("the prompt has no tokens that this model knows")
        return ids

    def response(self, text: str) -> list[int]:
        """The ids of `text` as a finished response."""
        return self._encode(self._guard(text), add_special_tokens=False) + self.end_ids[:1]

    def spells_control(self, text: str) -> bool:
        return bool(self._control.search(text))

    def require_room(self, prompt_length: int, response_length: int) -> None:
        limit = self._context_length
        lengths = (prompt_length, response_length)
        if limit and (max(lengths) if self._is_encoder_decoder else sum(lengths)) > limit:
            remedy = "shorten the prompt" if prompt_length >= limit else "lower max_tokens"
            raise InputError(
                f"the prompt has {prompt_length:,} tokens and the response up to "
                f"{response_length:,}, but the model's context holds {limit:,}; {remedy}"
            )

    def has_ended(self, ids: Sequence[int], stop: Sequence[str]) -> bool:
        if ids[-1] in self.end_ids:
            return True
        return bool(stop) and _stop_position(self._decode(ids), stop) is not None

    def sample(
        self,
        ids: Sequence[int],
        logprobs: Sequence[float],
        entropies: Sequence[float],
        stop: Sequence[str],
    ) -> Sample:
        ended = bool(ids) and ids[-1] in self.end_ids
        text = self._decode(ids[:-1] if ended else ids)
        cut = _stop_position(text, stop)
        return Sample(
            text[:cut],
            logprob=round(sum(logprobs), _DECIMALS),
            token_logprobs=tuple(round(value, _DECIMALS) for value in logprobs),
            token_entropies=tuple(round(value, _DECIMALS) for value in entropies),
            tokens=(*self._pieces(ids[:-1] if ended else ids, text), *[""] * ended),
            token_ids=tuple(ids),
            logprob_kind="raw",
            finish="stop" if ended or cut is not None else "length",
        )

    def first_ids(self, options: Sequence[str]) -> list[list[int]]:
        """The tokens that begin each option, in any case or spacing, and begin no other."""
        found = [
            {
                ids[0]
                for spelling in (option, option.lower(), option.upper())
                for space in ("", " ")
                if (ids := self._encode(space + spelling, add_special_tokens=False))
                and self._decode(ids[:1]).strip()
            }
            for option in options
        ]
        own = [sorted(i for i in ids if sum(i in other for other in found) == 1) for ids in found]
        if not all(own):
            raise ModelError(f"this model's tokens cannot tell {' from '.join(options)}")
        return own

    def _pieces(self, ids: Sequence[int], text: str) -> list[str]:
        """`text` cut at its tokens. A character that spans several goes to the last of them."""
        pieces = [self._piece(token) for token in ids]
        if pieces and not text.startswith(" "):
            pieces[0] = pieces[0].removeprefix(" ")
        if "".join(pieces) == text:
            return pieces
        prefixes = (self._decode(ids[:end]) for end in range(1, len(ids) + 1))
        ends = list(accumulate((_shared_length(prefix, text) for prefix in prefixes), max))
        return [text[start:end] for start, end in pairwise([0, *ends])]

    def _spell(self, token: int) -> str:
        # Decoded alone, a token may lose the space that it brings after another.
        return self._decode([token, token])[len(self._decode([token])) :]

    def _decode(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(
            list(ids), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return text

    def _guard(self, text: str) -> str:
        if _GUARD in checks.encodable("the text", text):
            raise InputError("the text holds U+FDD0, which is not a character; remove it")
        return self._control.sub(lambda control: _GUARD.join(control[0]), text)

    def _apply_chat_template(self, chat: Sequence[Message]) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                [turn._asdict() for turn in chat], tokenize=False, add_generation_prompt=True
            )
        except TemplateError as error:
            raise InputError(f"the model's chat template refuses this chat: {error}") from error
        return text

    def _encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        def encode(piece: str, *, frame: bool, as_text: bool) -> list[int]:
            ids: list[int] = self._tokenizer.encode(
                piece, add_special_tokens=frame, split_special_tokens=as_text, verbose=False
            )
            return ids

        if _GUARD not in text:
            return encode(text, frame=add_special_tokens, as_text=False)
        # Odd pieces are the template's own control tokens; the rest is text, whatever it spells.
        ids = [
            token
            for place, piece in enumerate(self._control.split(text))
            for token in encode(piece.replace(_GUARD, ""), frame=False, as_text=place % 2 == 0)
        ]
        if not add_special_tokens:
            return ids
        framed = encode("a", frame=True, as_text=True)
        bare = encode("a", frame=False, as_text=True)
        before = framed.index(bare[0])
        return framed[:before] + ids + framed[before + len(bare) :]


def _shared_length(prefix: str, text: str) -> int:
    while not text.startswith(prefix):  # it ends in part of a character
        prefix = prefix[:-1]
    return len(prefix)


def _stop_position(text: str, stop: Sequence[str]) -> int | None:
    return min((found for string in stop if (found := text.find(string)) >= 0), default=None)
