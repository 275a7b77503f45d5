"""Runs beside unbabel-comet and mbrs: builds small models with random weights, and scores rows."""

import json
import os
import sys
from pathlib import Path

import pytorch_lightning
import torch
import transformers
import yaml
from comet import load_from_checkpoint
from comet.models import UnifiedMetric, XCOMETMetric
from mbrs.metrics.metricx import MetricMetricX, MT5ForRegression

SMALL = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
UNIFIED = {
    "cometkiwi": (UnifiedMetric, {"input_segments": ["mt", "src"], "layer_norm": True}),
    "unite": (UnifiedMetric, {"layer_transformation": "softmax", "layer_norm": False}),
    "xcomet": (XCOMETMetric, {"encoder_model": "XLM-RoBERTa-XL"}),
}


def small_encoder(is_xl):
    base, folder = "FacebookAI/xlm-roberta-base", Path(f"encoder-{is_xl}").absolute()
    kind = transformers.XLMRobertaXLConfig if is_xl else transformers.XLMRobertaConfig
    sizes = {"vocab_size": 250_002, "max_position_embeddings": 514, "type_vocab_size": 1}
    kind(**SMALL, **sizes, intermediate_size=48, initializer_range=0.2).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained(folder)
    return str(folder)


def comet(name, rows):
    model_class, settings = UNIFIED[name]
    model = model_class(
        pretrained_model=small_encoder(name == "xcomet"),
        load_pretrained_weights=False,
        hidden_sizes=[24, 8],
        word_layer=2,
        **settings,
    )
    for weight in model.layerwise_attention.parameters():
        weight.data += 0.3 * torch.randn(1)
    for weight in model.estimator.parameters():
        weight.data *= 3
    if name == "xcomet":  # so that a row has a few spans, and not the most that count
        model.hidden2tag.bias.data[0] += 0.7
    trainer = pytorch_lightning.Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(model)
    trainer.save_checkpoint(path := Path(name, "checkpoints/model.ckpt"))
    Path(name, "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams)))
    model = load_from_checkpoint(str(path)).eval()
    return model.predict(rows, batch_size=4, gpus=0, progress_bar=False, num_workers=0).scores


def metricx(name, rows):
    """Folders here, named as on the hub, stand in for the model and for mT5's tokenizer."""
    tokenizer = transformers.T5Tokenizer.from_pretrained("google-t5/t5-small", legacy=False)
    tokenizer.save_pretrained("google/mt5-xl")
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 2, "num_heads": 2}
    model = MT5ForRegression(transformers.MT5Config(**sizes, tie_word_embeddings=False))
    model.save_pretrained(name, safe_serialization=False)
    read = [[row.get(side) for row in rows] for side in ("mt", "ref", "src")]
    read[1] = read[1] if "ref" in rows[0] else None
    metric = MetricMetricX(MetricMetricX.Config(model=name, cpu=True))
    # The score's weights are turned towards the rows' states, or most would be clipped to 0.
    states = []
    hook = metric.scorer.lm_head.register_forward_pre_hook(lambda _, given: states.append(given[0]))
    metric.scores(*read)
    hook.remove()
    usual = torch.cat(states).mean((0, 1))
    metric.scorer.lm_head.weight[250_089] += 10 * usual / usual.square().sum()
    Path(name, "pytorch_model.bin").unlink()  # the weights in memory are mapped from it
    metric.scorer.save_pretrained(name, safe_serialization=False)
    return (-metric.scores(*read)).tolist()


if __name__ == "__main__":
    home, found = Path.cwd(), []
    for folder, name, rows in json.loads(Path(sys.argv[1]).read_text()):
        (home / folder).mkdir(exist_ok=True)
        os.chdir(home / folder)
        torch.manual_seed(0)
        found.append((comet if name in UNIFIED else metricx)(name, rows))
    print(json.dumps(found))
