"""Training an embedder that groups texts by their structure. Importing needs torch."""

import json
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from prudent.core.errors import InputError, ModelError
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.tuning import StructureSettings
from prudent.core.stats import digest
from prudent.formats.documents import replacing, require_replaceable
from prudent.formats.files import Example
from prudent.models.pytorch import hub
from prudent.models.pytorch.encoders import SentenceEncoder
from prudent.models.pytorch.hub import padded_batches
from prudent.tune.stages import Tuned
from prudent.utilities.neural import STRUCTURE_VERSION

_MARGIN = 0.5  # in cosine
_HELD_OUT_ONE_IN = 10
_MOST_FOR_CENTRES = 1000


def train_embedder(
    examples: Sequence[Example], folder: Path, tuning: StructureSettings, *, overwrite: bool = False
) -> Tuned:
    """Train by a triplet loss on the labels (Eikema and others 2025), holding out a tenth."""
    require_replaceable(folder, "structure", overwrite=overwrite)
    is_held = {e.row: int(digest(str(e.row)), 16) % _HELD_OUT_ONE_IN == 0 for e in examples}
    training = [example for example in examples if not is_held[example.row]]
    held_out = [example for example in examples if is_held[example.row]]
    counts = Counter(example.label for example in training)
    if sum(count > 1 for count in counts.values()) < 2:
        raise InputError("training needs at least two labels with several examples each")
    model = SentenceEncoder(tuning.model, tuning.device)
    if cut := model.encoder.count_cut([example.text for example in examples]):
        warn_once(
            f"{cut:,} texts are cut at the {model.encoder.limit:,} tokens that the model reads"
        )
    before = _accuracy(model, _label_centres(model, training), held_out)
    with torch.random.fork_rng(), hub.memory_explained("lower `batch_size`"):
        torch.manual_seed(tuning.seed)
        _train(model, training, tuning)
    centres = _label_centres(model, training)
    figures = {"accuracy_before": before, "accuracy_after": _accuracy(model, centres, held_out)}
    record = {"labels": dict(counts), "settings": asdict(tuning), "trained_on": len(training)}
    record |= {"held_out": len(held_out), **figures, "centres": centres}
    with replacing(folder, "structure", STRUCTURE_VERSION, record) as draft:
        _save(model, draft)
    known = {name: value for name, value in figures.items() if value is not None}
    return Tuned(folder, len(training), len({example.row for example in training}), known)


def triplet_loss(vectors: Tensor, labels: Tensor) -> Tensor:
    """Return the mean loss over all triplets of a text, one of its kind and one of another."""
    cosines, same = vectors @ vectors.T, labels[:, None] == labels
    partners = same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    losses = (_MARGIN + cosines[:, None] - cosines[..., None]).relu()
    valid = partners[..., None] & ~same[:, None]
    return (losses * valid).sum() / valid.sum().clamp(min=1)


def _train(model: SentenceEncoder, examples: Sequence[Example], tuning: StructureSettings) -> None:
    encoder, network = model.encoder, model.encoder.network
    # Most rows of the vocabulary never occur, and updating them would be most of the work.
    network.get_input_embeddings().requires_grad_(False)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, tuning.learning_rate, fused=True)
    steps = tuning.epochs * math.ceil(len(examples) / tuning.batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.1 * steps), 1 - step / steps)
    )
    numbers = {label: number for number, label in enumerate({e.label: 0 for e in examples})}
    network.train()
    for step, batch in enumerate(_batches(examples, tuning), 1):
        encoded = encoder.encoded([example.text for example in batch])
        parts = list(padded_batches(encoder.tokenizer, encoded, encoder.device, share=0.25))
        vectors = [
            model.pool(network(**i).last_hidden_state, i["attention_mask"]) for _, i in parts
        ]
        labels = [numbers[batch[place].label] for places, _ in parts for place in places]
        loss = triplet_loss(torch.cat(vectors), torch.tensor(labels, device=encoder.device))
        if not loss.isfinite():
            raise ModelError(f"the loss is not a number at step {step}; lower `learning_rate`")
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        current_scope().advanced("training", step, steps)
    network.eval()


def _batches(examples: Sequence[Example], tuning: StructureSettings) -> Iterator[list[Example]]:
    shuffler = random.Random(tuning.seed)
    for _ in range(tuning.epochs):
        order = shuffler.sample(examples, len(examples))
        for start in range(0, len(order), tuning.batch_size):
            yield order[start : start + tuning.batch_size]


def _label_centres(model: SentenceEncoder, training: Sequence[Example]) -> dict[str, list[float]]:
    """Return each label's mean vector at length 1, so that the nearest has the top cosine."""
    some = random.Random(0).sample(training, min(len(training), _MOST_FOR_CENTRES))
    vectors = np.array(model.encode([example.text for example in some]))
    labels = sorted({example.label for example in some})
    means = {label: vectors[[e.label == label for e in some]].mean(0) for label in labels}
    return {label: (mean / np.linalg.norm(mean)).tolist() for label, mean in means.items()}


def _accuracy(
    model: SentenceEncoder, centres: dict[str, list[float]], held_out: Sequence[Example]
) -> float | None:
    if not held_out:
        return None
    vectors = np.array(model.encode([example.text for example in held_out]))
    nearest = np.array([*centres])[(vectors @ np.array([*centres.values()]).T).argmax(1)]
    return float(np.mean(nearest == [example.label for example in held_out]))


def _save(model: SentenceEncoder, folder: Path) -> None:
    """Save the model so that both transformers and sentence-transformers load it."""
    with hub.quietly():
        model.encoder.network.save_pretrained(folder)
        model.encoder.tokenizer.save_pretrained(folder)
    modules = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for n, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    pooling = {
        "word_embedding_dimension": model.encoder.network.config.hidden_size,
        "pooling_mode_cls_token": model.pooling == "cls",
        "pooling_mode_mean_tokens": model.pooling == "mean",
    }
    (folder / "1_Pooling").mkdir()
    for name, content in {
        "modules.json": modules,
        "1_Pooling/config.json": pooling,
        "sentence_bert_config.json": {"max_seq_length": model.encoder.limit},
    }.items():
        (folder / name).write_text(json.dumps(content, indent=2), encoding="utf-8")
