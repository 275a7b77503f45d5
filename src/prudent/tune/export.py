"""Examples as rows in trl's format, with the prompt as the model saw it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prudent.core.belief import Belief
from prudent.core.chats import without_carried
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.formats.documents import set_aside, write_whole
from prudent.formats.output import layout_for
from prudent.models.base import require_prompt
from prudent.models.prompts import compose
from prudent.tune.examples import Example


def sampling_of(belief: Belief, otherwise: Sampling) -> Sampling:
    return belief.origin.sampling if belief.origin else otherwise


def trl_row(example: Example, belief: Belief, sampling: Sampling, *, chat: bool) -> dict[str, Any]:
    turns = compose(require_prompt(belief), belief.context, sampling_of(belief, sampling).template)
    texts = {"completion": example.response}
    if example.rejected is not None:
        texts = {"chosen": example.response, "rejected": example.rejected}
    if chat:
        replies = {name: [{"role": "assistant", "content": text}] for name, text in texts.items()}
        return {"prompt": [without_carried(turn)._asdict() for turn in turns], **replies}
    if len(turns) > 1:
        raise InputError(f"row {belief.id} is a chat, which needs a model with a chat template")
    return {"prompt": turns[0].content, **texts}


def write_dataset(path: Path, rows: Sequence[dict[str, Any]], *, overwrite: bool) -> None:
    if (layout := layout_for(path, None)).format != "jsonl":
        raise InputError(f"a dataset is written as JSONL; name the file .jsonl, not {path}")
    content = b"".join(layout.render(row, (), first=False) for row in rows)
    if not overwrite and path.is_file() and path.read_bytes() not in (b"", content):
        path, mode = path.resolve(), path.stat().st_mode
        set_aside(path)  # an earlier export looks just like a user's own dataset
        path.touch(mode)
    write_whole(path, [content])
