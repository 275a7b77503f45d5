"""Does tuning LaBSE's upper layers, on its cached lower ones, follow MQM 2021 better?

COMET's features go to a small head that predicts errors as a rate times the length, with their
variance. It learns from MQM 2020, first on frozen layers and then together with the upper two.
"""

import logging
import random
from collections import defaultdict

import numpy as np
import torch
from torch import nn
from transformers import AutoModel

from benchmarks.common import fast_dtype, parser, print_table
from benchmarks.data import metric_data as kept
from benchmarks.translation.metric_default import in_part
from benchmarks.translation.metric_methods import reference_pairs
from benchmarks.translation.metric_tries import pps
from prudent.core.settings.defaults import DEFAULT_METRIC_ENCODER
from prudent.core.settings.metric import DEFAULT_DEPTH
from prudent.metric.fitting import heteroscedastic
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.encoders import TextEncoder

TUNED, SOURCES_A_STEP, SCALE = 2, 6, 5
HALF = getattr(torch, fast_dtype())


class Estimator(nn.Module):
    def __init__(self, lower):
        super().__init__()
        self.lower, self.frozen = lower, {}
        layers = AutoModel.from_pretrained(DEFAULT_METRIC_ENCODER).encoder.layer
        self.upper = layers[DEFAULT_DEPTH - TUNED : DEFAULT_DEPTH].eval().requires_grad_(False)
        self.head = nn.Sequential(
            *(nn.BatchNorm1d(6 * 768, affine=False), nn.Dropout(0.3)),
            *(nn.Linear(6 * 768, 128), nn.Tanh(), nn.Linear(128, 2)),
        )

    def pooled(self, texts):
        by_length, found = defaultdict(list), {}
        for text in texts:
            by_length[-(-len(self.lower[text]) // 24)].append(text)
        for own in by_length.values():
            states = nn.utils.rnn.pad_sequence([self.lower[t] for t in own], batch_first=True)
            lengths = torch.tensor([len(self.lower[text]) for text in own])[:, None]
            is_real, states = torch.arange(states.shape[1]) < lengths, states.float()
            with torch.autocast("cpu", HALF, enabled=torch.float32 != HALF):
                for layer in self.upper:
                    states = layer(states, is_real[:, None, None])
            found |= zip(own, (states * is_real[..., None]).sum(1) / lengths, strict=True)
        return found

    def forward(self, rows):
        """Return each row's errors and their log-variance, in units of `SCALE` MQM points."""
        sides = [(row.src, row.mt, row.ref) for row in rows]
        vectors = self.frozen or self.pooled({text for own in sides for text in own})
        s, t, r = (torch.stack([vectors[text] for text in own]) for own in zip(*sides, strict=True))
        rate, spread = self.head(torch.cat([t, r, t * r, (t - r).abs(), t * s, (t - s).abs()], 1)).T
        length = torch.tensor([len(self.lower[row.mt]) / 40 for row in rows])
        return nn.functional.softplus(rate) * length, spread + length.log()


def by_source(rows, luck=None):
    groups = defaultdict(list)
    for row in rows:
        groups[row.src].append(row)
    groups = [*groups.values()]
    groups = luck.sample(groups, len(groups)) if luck else groups
    for start in range(0, len(groups), SOURCES_A_STEP):
        yield [row for own in groups[start : start + SOURCES_A_STEP] for row in own]


def fit(model, rows, epochs, rates):
    optimiser = torch.optim.AdamW(
        [{"params": part.parameters(), "lr": rate} for part, rate in rates.items()], fused=True
    )
    luck = random.Random(0)
    batches = [batch for _ in range(epochs) for batch in by_source(rows, luck)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        errors, log_variance = model(batch)
        truth = torch.tensor([-row.score / SCALE for row in batch])
        heteroscedastic(truth - errors, log_variance).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


@torch.no_grad()
def freeze(model):
    texts = sorted(model.lower, key=lambda text: len(model.lower[text]))
    for start in range(0, len(texts), 16):
        model.frozen |= model.pooled(texts[start : start + 16])


@torch.no_grad()
def figures(model, development, news, references):
    model.head.eval()
    found = []
    for rows in (development, news):
        errors, log_variance = (own.numpy() for own in model(rows))
        found.append(pps(rows, -errors))
    missed = np.abs(errors * SCALE + [row.score for row in news])
    pairs, sigmas = np.array([row.lp for row in news]), np.exp(log_variance / 2)
    found.append(
        np.mean([np.corrcoef(missed[pairs == p], sigmas[pairs == p])[0, 1] for p in {*pairs}])
    )
    better, worse = (model(rows)[1] for rows in references)
    found.append((better < worse).float().mean())
    return [f"{value:.3f}" for value in found]


def main():
    data = parser(__doc__).parse_args().data
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    train, development, news = kept.mqm(data)
    references = reference_pairs(data, in_part(news, "test"))
    every = [row for rows in (train, development, news, *references) for row in rows]
    texts = [*{text: None for row in every for text in (row.src, row.mt, row.ref)}]
    encoder = TextEncoder(Checkpoint(DEFAULT_METRIC_ENCODER), "int8", DEFAULT_DEPTH - TUNED)
    states = encoder.read(texts, lambda own: torch.tensor(own[0], dtype=torch.float16))
    model = Estimator(dict(zip(texts, states, strict=True)))

    def table():
        freeze(model)
        fit(model, train, 3, {model.head: 2e-4})
        yield "Frozen", *figures(model, development, news, references)
        model.frozen = {}
        fit(model, train, 2, {model.upper.requires_grad_(): 3e-5, model.head: 3e-5})
        freeze(model)
        yield "Tuned", *figures(model, development, news, references)

    header = ["PPS, 2020's development rows", "PPS, 2021", "UPS", "The better reference is surer"]
    print_table(["The upper two layers", *header], table())


if __name__ == "__main__":
    main()
