"""Fits the built-in metric, labse-align, and writes it into the package.

One output learns three things: direct assessments, MQM scores, and that a damaged translation is
worse than its original. Only the first sets its scale and its variance.
"""

import logging
from dataclasses import replace
from typing import NamedTuple

import safetensors.numpy
import torch
from torch import nn

from benchmarks.common import parser
from benchmarks.data import metric_rows as chosen
from benchmarks.data.metric_data import reopened, segments
from benchmarks.fit.metric_damage import damaged
from prudent import Segment
from prudent.core.identity import INT8
from prudent.core.settings.defaults import DEFAULT_METRIC_ENCODER
from prudent.core.settings.metric import DEFAULT_DEPTH
from prudent.metric import fitting, model
from prudent.metric.encoder import LayerEncoder, dropping_out, seeded
from prudent.metric.fitting import Rows
from prudent.metric.head import Head
from prudent.metric.loading import folder_of
from prudent.metric.model import Metric, usual_among, with_bars
from prudent.metric.predicting import Predictor
from prudent.metric.rows import scale_of
from prudent.metric.shapes import Estimator, Shape
from prudent.metric.storage import sources_file

SHAPE = Shape(
    layers=10, width=768, reference=False, hidden=(64, 32), spread=True, cues=True, aligned=True
)
HEADS = 4


class Recipe(NamedTuple):
    steps: int = 1500
    rate: float = 5e-4
    feature_dropout: float = 0.25
    mqm_weight: float = 0.35
    mqm_unit: float = 4.0  # the MQM points that count as one standard deviation
    damage_weight: float = 2.0
    margin: float = 0.15


class Material(NamedTuple):
    """`places` are among `rows`: of DA, of MQM beside their sets' numbers, and of damaged pairs."""

    rows: list[Segment]
    da: torch.Tensor
    mqm: torch.Tensor
    damage: torch.Tensor

    @classmethod
    def of(cls, da, mqm_sets, damage):
        mqm = [(row, number) for number, rows in enumerate(mqm_sets) for row in rows]
        worse = [Segment(row.src, text, score=0) for row, text in damage]
        rows = [*da, *(row for row, _ in mqm), *worse]
        place = {id(row): number for number, row in enumerate(rows)}
        return cls(
            rows,
            torch.arange(len(da)),
            torch.tensor([(place[id(row)], number) for row, number in mqm]),
            torch.tensor(
                [(place[id(a)], place[id(b)]) for (a, _), b in zip(damage, worse, strict=True)]
            ),
        )


def fitted_head(material, inputs_of, seed, recipe=Recipe()):  # noqa: B008
    """`inputs_of` takes places among the material's rows."""
    scores = torch.tensor([row.score for row in material.rows], dtype=torch.float32)
    with seeded(seed):
        head = Head(SHAPE)
        head.standardise(inputs_of(torch.randperm(len(scores))[:1500]))
        head.gamma.data.fill_(0.4)  # the cues carry over to a new language, and the vectors less
        head.feature_dropout = recipe.feature_dropout
        levels = nn.Parameter(torch.zeros(int(material.mqm[:, 1].max()) + 1))  # raters differ
        fast = [head.layer_weights, levels]
        slow = [w for w in head.parameters() if w is not head.layer_weights]
        optimiser = torch.optim.AdamW([{"params": slow}, {"params": fast}], fused=True)
        rates = [recipe.rate, 30 * recipe.rate]
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, rates, recipe.steps, pct_start=0.1
        )
        with dropping_out(head):
            for _ in range(recipe.steps):
                da, mqm, damage = (
                    own[torch.randint(len(own), [count])]
                    for own, count in zip(material[1:], (64, 32, 24), strict=True)
                )
                mean, log_variance = head(inputs_of(torch.cat([da, mqm[:, 0], *damage.T])))
                of_da, of_mqm, good, bad = mean.split([len(da), len(mqm), *[len(damage)] * 2])
                error = scores[da] - of_da
                spread = fitting.heteroscedastic(error.detach(), log_variance[: len(da)])
                mqm_error = scores[mqm[:, 0]] / recipe.mqm_unit + levels[mqm[:, 1]] - of_mqm
                disorder = nn.functional.softplus((bad - good) / recipe.margin) * recipe.margin
                loss = error.square().mean() + spread.mean() / 2
                loss += recipe.mqm_weight * mqm_error.square().mean()
                loss += recipe.damage_weight * disorder.mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
    head.feature_dropout = 0.0
    return head


def material_in(data):
    held_out = [f"mlqe-pe.{lp}.{part}" for lp in chosen.DA_PAIRS for part in ("dev", "test")]
    barred = {*map(model.source_key, segments(data, *held_out))}
    da = [chosen.da_rows(data, lp) for lp in chosen.DA_PAIRS]
    mqm = [chosen.mqm_rows(data, name) for name in chosen.MQM_SHARES]
    good = [chosen.good_ones(rows) for rows in (*mqm, *da[:-1])]
    damage = [pair for rows in good for pair in damaged(rows, 2)]

    def is_free(row):
        return model.source_key(row) not in barred

    rows = [row for own in da for row in own if is_free(row)]
    return Material.of(rows, mqm, [pair for pair in damage if is_free(pair[0])])


def default_encoder():
    encoder = LayerEncoder.load(DEFAULT_METRIC_ENCODER, "cpu", INT8, depth=DEFAULT_DEPTH)
    encoder.keeps_on_disk = True
    return encoder


def write_usual_sources(data):
    rows = [row for lp in chosen.CALIBRATED_PAIRS for row in segments(data, f"mlqe-pe.{lp}.dev")]
    usual = usual_among(reopened(None), rows)
    safetensors.numpy.save_file(usual.arrays(), sources_file(folder_of(None)))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sources", action="store_true", help="only what `novelty` reads")
    options = arguments.parse_args()
    data = options.data
    logging.disable(logging.WARNING)
    if options.sources:
        write_usual_sources(data)
        return
    material, encoder = material_in(data), default_encoder()
    rows, reading = Rows(material.rows, False), Estimator(encoder, Head(SHAPE))
    rows.freeze(reading)
    members = [
        Estimator(encoder, fitted_head(material, lambda own: rows.inputs(own, reading), seed))
        for seed in range(HEADS)
    ]
    record = {
        "follows_checks": True,
        "by_sentence": True,
        "scale": scale_of(material.rows[: len(material.da)]),
        "rows": dict(zip(("da", "mqm", "damaged"), map(len, material[1:]), strict=True)),
    }
    learned = frozenset(map(model.source_key, material.rows))
    metric = Metric(Predictor(method="hts", members=members), None, learned, record=record)
    development = segments(data, *(f"mlqe-pe.{lp}.dev" for lp in chosen.CALIBRATED_PAIRS))
    metric = with_bars(metric, *model.for_calibrating(development)[::-1], "curve")
    replace(metric, _bars=replace(metric._bars, usual=None)).save(folder_of(None))
    write_usual_sources(data)


if __name__ == "__main__":
    main()
