"""Converting between text and one model's token ids."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs.belief import Message, Prompt, Sample
from prudent.beliefs.messages import rewritten, without_carried, without_marks
from prudent.beliefs.replies import stop_position
from prudent.core import checks
from prudent.core.errors import InputError, ModelError
from prudent.core.settings.sampling import Sampling
from prudent.models.local import templates
from prudent.models.local.lengths import context_length
from prudent.models.local.templates import OPEN, Thoughts
from prudent.models.protocol import NoRoomError, compose

_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")

# A Unicode noncharacter, reserved for a program's own use. It breaks up control tokens that
# the user's text happens to spell, until the template's real ones have been told apart.
_GUARD = "\ufdd0"
_PART_OF_A_CHARACTER = "\ufffd"
_DECIMALS = 6
THINKING_TOKENS = "thinking_tokens"  # among a sample's `extra`
_CALL_MARKS = ("[TOOL_CALLS]", "<|python_tag|>", "<tool_call>", "<|tool_call|>")

_Numbers: TypeAlias = Sequence[float] | NDArray[np.float32]


class Languages:
    """The language codes of a translation model. Any other model refuses a language."""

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
        """Encode prompts in the source language within the block, if one is set."""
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
        """Begin responses with the target language's token within the block."""
        code = self._checked("target_language", sampling)
        stored = getattr(self._generation, self._slot)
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


class Prefix(NamedTuple):
    """A response so far. `thought` is how many of its tokens are thinking, or `OPEN`."""

    ids: tuple[int, ...] = ()
    logprobs: _Numbers = ()
    entropies: _Numbers = ()
    thought: int = 0


class Tokens:
    """One model's tokenizer, with the facts about the model that go with it."""

    def __init__(
        self, tokenizer: Any, config: Any, generation_config: Any, longest: int | None = None
    ) -> None:
        """`longest` is the runtime's own limit on the context, which replaces the model's."""
        self._tokenizer = tokenizer
        self._is_encoder_decoder = bool(config.is_encoder_decoder)
        self._context_length = longest or context_length(config.get_text_config(), tokenizer)
        self.spare = self._context_length // 4 if self._context_length else None  # for a response
        ends = generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        added, ids = tokenizer.added_tokens_decoder.values(), tokenizer.get_added_vocab()
        after = templates.after_reply(tokenizer) if tokenizer.chat_template else ""
        ends_turn = [t.content for t in added if t.special and after.startswith(t.content)]
        self._turn_end = [ids[max(ends_turn, key=len)]] if ends_turn else []
        ends += self._turn_end
        self.end_ids: list[int] = [end for end in dict.fromkeys(ends) if end is not None]
        self._call_ids = {ids[t.content] for t in added if t.special and t.content in _CALL_MARKS}
        self.reads_chats = bool(tokenizer.chat_template)
        self.switches_thinking = bool(templates.thinking_switches(tokenizer))
        self._thoughts = Thoughts(tokenizer)
        self.languages = Languages(tokenizer, generation_config)
        controls = {*tokenizer.all_special_tokens, *(t.content for t in added if t.special)}
        longest_first = sorted((c for c in controls if len(c) > 1), key=len, reverse=True)
        self._piece, self._letters = cache(self._spell), cache(self._letters_of)
        self._control = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def prompt(
        self,
        prompt: Prompt,
        context: str | None,
        sampling: Sampling,
        tools: Mapping[str, Any] | None = None,
    ) -> list[int]:
        """Return the ids that the model reads before it responds."""
        turns = [Message("user", prompt)] if isinstance(prompt, str) else prompt
        turns = [*map(without_carried, turns)]
        is_chat = sampling.chat and bool(self._tokenizer.chat_template)
        tools = templates.require_taken(turns, without_marks(tools or {}), has_template=is_chat)
        guarded = tuple(rewritten(turn, self._guard) for turn in turns)
        chat = compose(guarded, context and self._guard(context), sampling.template)
        if is_chat:
            text = templates.chat_text(self._tokenizer, chat, sampling, tools, self._guard)
            # The template writes its own start token; adding one would make two.
            ids = self._encode(text, add_special_tokens=False)
        elif sampling.thinks is not None or sampling.extra_body:
            raise InputError(
                "`thinking` and `extra_body` need a model with a chat template, switched on"
            )
        elif len(chat) == 1:
            with self.languages.reading(sampling):
                ids = self._encode(chat[0].content, add_special_tokens=True)
        else:
            raise InputError(
                f"the prompt has {len(chat)} chat messages, which needs a model with a chat "
                "template, switched on; give the prompt as one string"
            )
        if not ids:
            raise InputError("the prompt has no tokens that this model knows")
        return ids

    def response(self, text: str, *, chat: bool = True) -> list[int]:
        """Return the ids of `text` as a finished response, which in a chat ends the turn."""
        ids = self._encode(self._guard(text), add_special_tokens=False, as_target=True)
        return ids + ((chat and self._turn_end) or self.end_ids[:1])

    def turn_ends(self, prompt: Sequence[int]) -> list[int]:
        return [place + 1 for place, token in enumerate(prompt) if token in self.end_ids]

    def spells_control(self, text: str) -> bool:
        return bool(self._control.search(text))

    def require_room(self, prompt_length: int, response_length: int) -> None:
        limit = self._context_length
        lengths = (prompt_length, response_length)
        if limit and (max(lengths) if self._is_encoder_decoder else sum(lengths)) > limit:
            remedy = "shorten the prompt" if prompt_length >= limit else "lower max_tokens"
            left = limit - prompt_length
            raise NoRoomError(
                f"the prompt has {prompt_length:,} tokens and the response up to "
                f"{response_length:,}, but the model's context holds {limit:,}; {remedy}",
                limit if self._is_encoder_decoder and left >= 0 else left,
            )

    def room_to_think(self, prompt_length: int, sampling: Sampling) -> int:
        """Return the tokens allowed for thinking, as far as the model's context holds them."""
        limit, room = self._context_length, sampling.room_to_think
        return min(room, limit - prompt_length - sampling.max_tokens) if limit else room

    def start(self, prompt: Sequence[int]) -> Prefix:
        return Prefix(thought=self._thoughts.at_start(prompt))

    def grown(self, prefix: Prefix, token: int, logprob: float, entropy: float) -> Prefix:
        ids = (*prefix.ids, token)
        thought = self.thought_after(ids, prefix.thought)
        return Prefix(ids, (*prefix.logprobs, logprob), (*prefix.entropies, entropy), thought)

    def thought_after(self, ids: Sequence[int], before: int) -> int:
        return before if ids[-1] in self.end_ids else self._thoughts.after(ids, before)

    def may_turn(
        self,
        latest: NDArray[np.intp],
        length: int,
        thoughts: NDArray[np.intp],
        rooms: NDArray[np.intp],
        sampling: Sampling,
    ) -> NDArray[np.bool_]:
        """Return the responses for which `thought_after` or `has_ended` may have something new.

        `latest` is their last two tokens, as [tokens, responses]. Only a token with the last
        character of a stop string or a mark can complete it, and a space may show a token late.
        """
        due: NDArray[np.bool_] = (latest[-1, :, None] == self.end_ids).any(1)
        spare = length - sampling.max_tokens
        due |= (rooms == spare) | (thoughts == spare)
        due |= (thoughts > 0) & (thoughts == length - 1)  # blanks after a thought belong to it
        if watched := (*sampling.stop, *self._thoughts.marks):
            lacks = {_PART_OF_A_CHARACTER, *(string[-1] for string in watched)}.isdisjoint
            for tokens in latest.tolist():
                due |= ~np.fromiter(map(lacks, map(self._letters, tokens)), bool, len(tokens))
        return due

    def has_ended(self, prefix: Prefix, sampling: Sampling, room: int = 0) -> bool:
        """Return whether a response is over. Limits apply to the answer, and `room` to thinking."""
        ids, thought = prefix.ids, prefix.thought
        if ids[-1] in self.end_ids or len(ids) == sampling.max_tokens + room:
            return True
        if thought == OPEN:
            return False
        if len(ids) - thought == sampling.max_tokens:
            return True
        stop = sampling.stop
        return bool(stop) and stop_position(self._decode(ids[thought:]), stop) is not None

    def sample(self, prefix: Prefix, stop: Sequence[str]) -> Sample:
        """Return the sample for a prefix. A thought that never ends leaves its text blank."""
        ids, logprobs, entropies, thought = prefix
        if not thought:
            return self._answer(ids, logprobs, entropies, stop)
        ended = ids[-1] in self.end_ids
        if thought in (OPEN, len(ids)):
            calls, thought = self._thoughts.call_in(ids[:-1]) if ended else (), len(ids)
            sample = Sample("", tool_calls=calls, finish="stop" if ended else "length")
        else:
            sample = self._answer(ids[thought:], logprobs[thought:], entropies[thought:], stop)
        thinking = self._thoughts.text(ids[: min(thought, len(ids) - ended)]) or None
        return replace(sample, thinking=thinking, extra={THINKING_TOKENS: thought})

    def _answer(
        self,
        ids: Sequence[int],
        logprobs: _Numbers,
        entropies: _Numbers,
        stop: Sequence[str],
    ) -> Sample:
        ended = bool(ids) and ids[-1] in self.end_ids
        text = self._decode(ids[:-1] if ended else ids)
        cut = stop_position(text, stop)
        exact = np.array([logprobs, entropies], np.float64)
        rounded = exact.round(_DECIMALS).tolist()
        return Sample(
            text[:cut],
            logprob=round(sum(exact[0].tolist()), _DECIMALS),
            token_logprobs=tuple(rounded[0]),
            token_entropies=tuple(rounded[1]),
            tokens=(*self._pieces(ids[:-1] if ended else ids, text), *[""] * ended),
            token_ids=tuple(ids),
            logprob_kind="raw",
            finish="stop" if ended or cut is not None else "length",
        )

    def first_ids(self, options: Sequence[str]) -> list[list[int]]:
        """Return the tokens that begin each option, in any case or spacing, and begin no other."""
        found = [
            {
                ids[0]
                for spelling in (option, option.lower(), option.upper())
                for space in ("", " ")
                if (ids := self._encode(space + spelling, add_special_tokens=False, as_target=True))
                and self._decode(ids[:1]).strip()
            }
            for option in options
        ]
        own = [sorted(i for i in ids if sum(i in other for other in found) == 1) for ids in found]
        if not all(own):
            raise ModelError(f"this model's tokens cannot tell {' from '.join(options)}")
        return own

    def _pieces(self, ids: Sequence[int], text: str) -> list[str]:
        """Cut `text` at its tokens. A character that spans several tokens goes to the last."""
        pieces = [*map(self._piece, ids)]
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

    def _letters_of(self, token: int) -> str:
        """Return all that a token can add to a text. Where that is not plain, it is U+FFFD."""
        spelled = "" if token in self._call_ids else self._thoughts.spelled([token, token])
        return spelled or _PART_OF_A_CHARACTER

    def _decode(self, ids: Sequence[int]) -> str:
        is_plain = self._call_ids.isdisjoint(ids)  # a parser knows a tool call by its marks
        text: str = self._tokenizer.decode(
            list(ids), skip_special_tokens=is_plain, clean_up_tokenization_spaces=False
        )
        return text

    def _guard(self, text: str) -> str:
        if _GUARD in checks.encodable("the text", text):
            raise InputError("the text holds U+FDD0, which is not a character; remove it")
        return self._control.sub(lambda control: _GUARD.join(control[0]), text)

    def _encode(self, text: str, *, add_special_tokens: bool, as_target: bool = False) -> list[int]:
        # Marian cuts its targets by a SentencePiece model of their own.
        has_two = as_target and self._is_encoder_decoder and not self.languages.ids
        side = "text_target" if has_two else "text"

        def encode(piece: str, *, frame: bool, as_text: bool) -> list[int]:
            ids: list[int] = self._tokenizer(
                **{side: piece},
                add_special_tokens=frame,
                split_special_tokens=as_text,
                verbose=False,
            )["input_ids"]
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
