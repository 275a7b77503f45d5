"""SFT and DPO for encoder-decoders, which trl does not train. Importing needs torch.

A row is one prompt with all of its responses, so the encoder reads each prompt once.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from prudent.models.pytorch.language.decoder import decoder_prefix, pad

Ids = tuple[int, ...]


class Row(NamedTuple):
    """`lessons` counts each response to learn, or each (chosen, rejected) pair."""

    prompt: Ids
    lessons: Counter[tuple[Ids, ...]]


class Seq2SeqTuner(transformers.Trainer):
    """With `beta` it is DPO, whose reference is the model as it is on construction."""

    def __init__(self, *, beta: float | None, **arguments: Any) -> None:
        super().__init__(data_collator=lambda rows: {"rows": rows}, **arguments)
        self.model_accepts_loss_kwargs = False
        self.can_return_loss = True
        self._beta = beta
        self._reference: dict[tuple[Ids, Ids], float] = {}
        datasets = (arguments["train_dataset"], arguments["eval_dataset"] or ())
        with torch.no_grad():
            for row in (row for rows in datasets for row in rows) if beta else ():
                found = self._logprobs(self.model, [row])
                self._reference |= {key: float(value) for key, value in found.items()}

    def _prepare_inputs(self, inputs: Any) -> Any:
        return inputs

    def prediction_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        with torch.no_grad():
            return self.compute_loss(model, inputs), None, None

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        rows = [Row(*row) for row in inputs["rows"]]
        logprobs = self._logprobs(model, rows)
        total, size = torch.zeros((), device=model.device), 0
        for prompt, lessons in rows:
            for texts, count in lessons.items():
                own = [logprobs[prompt, text] for text in texts]
                if self._beta is None:
                    total, size = total - count * own[0], size + count * len(texts[0])
                else:
                    before = [self._reference[prompt, text] for text in texts]
                    total, size = (
                        total + count * dpo_loss(own[0], own[1], *before, self._beta),
                        size + count,
                    )
        return total / size

    def _logprobs(self, model: Any, rows: Sequence[Row]) -> dict[tuple[Ids, Ids], Tensor]:
        model.eval()  # dropout would blur the very probabilities that are to be kept or compared
        start = decoder_prefix(model)
        found: dict[tuple[Ids, Ids], Tensor] = {}
        with self.accelerator.autocast():
            for prompt, lessons in rows:
                texts = list(dict.fromkeys(text for own in lessons for text in own))
                read = model.get_encoder()(input_ids=torch.tensor([prompt], device=model.device))
                read.last_hidden_state = read.last_hidden_state.expand(len(texts), -1, -1)
                given, _ = pad([[*start, *text[:-1]] for text in texts], model.device)
                wanted, mask = pad(texts, model.device)
                logits = model(
                    encoder_outputs=read, decoder_input_ids=given, use_cache=False
                ).logits
                losses = torch.nn.functional.cross_entropy(
                    logits[:, len(start) - 1 :].flatten(0, 1).float(),
                    wanted.flatten(),
                    reduction="none",
                )
                sums = -(losses.reshape(mask.shape) * mask).sum(1)
                found |= {(prompt, text): value for text, value in zip(texts, sums, strict=True)}
        return found


def dpo_loss(chosen: Tensor, rejected: Tensor, *rest: float) -> Tensor:
    """Of summed log-probabilities: the model's two, the reference's two, then beta."""
    chosen_before, rejected_before, beta = rest
    return -torch.nn.functional.logsigmoid(
        beta * (chosen - chosen_before - rejected + rejected_before)
    )
