"""Runs in unbabel-comet's own environment: builds checkpoints, and scores and times with them."""

import json
import sys
import time
from pathlib import Path

import pytorch_lightning
import torch
import yaml
from comet import load_from_checkpoint
from comet.cli.mbr import build_embeddings, mbr_decoding
from comet.models import ReferencelessRegression, RegressionMetric

KINDS = {
    "reference": (RegressionMetric, "sparsemax", False, [3072, 1024], None),
    "reference-free": (ReferencelessRegression, "softmax", True, [2048, 1024], "Sigmoid"),
}


def build(kind, folder, encoder="FacebookAI/xlm-roberta-base"):
    """The head is random, and scaled up so that scores differ by far more than the tolerance."""
    model_class, mix, layer_norm, hidden, final = KINDS[kind]
    torch.manual_seed(0)
    model = model_class(
        pretrained_model=encoder,
        layer_transformation=mix,
        layer_norm=layer_norm,
        hidden_sizes=hidden,
        final_activation=final,
    )
    for weight in model.layerwise_attention.parameters():
        weight.data += 0.3 * torch.randn(1)
    for weight in model.estimator.parameters():
        weight.data *= 4
    trainer = pytorch_lightning.Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(model)
    trainer.save_checkpoint(Path(folder, "checkpoints/model.ckpt"))
    Path(folder, "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams)))


def loaded(folder):
    return load_from_checkpoint(f"{folder}/checkpoints/model.ckpt").eval()


def score(folder, rows):
    model, rows = loaded(folder), json.loads(Path(rows).read_text())
    model.set_embedding_cache()  # as comet-score does
    start = time.perf_counter()
    scores = model.predict(rows, batch_size=16, gpus=0, progress_bar=False, num_workers=0).scores
    return time.perf_counter() - start, scores


def mbr(folder, pool, times_encoding=True):
    """As comet-mbr: each sample's mean score against the others."""
    model, (source, samples) = loaded(folder), json.loads(Path(pool).read_text())
    start = time.perf_counter()
    sources, translations = build_embeddings([source], samples, model, 32)
    start = start if times_encoding else time.perf_counter()
    means = mbr_decoding(sources, translations.reshape(1, len(samples), -1), model)
    return time.perf_counter() - start, means[0].tolist()


def pairs(folder, pool):
    return mbr(folder, pool, times_encoding=False)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
