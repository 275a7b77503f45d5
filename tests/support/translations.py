"""A tiny encoder, and made-up translations whose scores are noisier the longer they are."""

import random

import torch
import transformers

from prudent import Segment
from tests.support import tiny

WORDS = [*"abcdefgh", "bad"]


def saved_encoder(folder):
    torch.manual_seed(0)
    shape = tiny.SHAPE | {"intermediate_size": 48, "max_position_embeddings": 44}
    config = transformers.BertConfig(vocab_size=2 + len(WORDS), initializer_range=0.2, **shape)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer = tiny.tokenizer(WORDS)
    tokenizer.pad_token = "</s>"
    tokenizer.save_pretrained(folder)
    return str(folder)


def scored(count, seed=0, lp="xx-yy", noise=1, shift=0):
    draw, rows = random.Random(seed), []
    for number in range(count):
        length, badness = draw.choice([4, 16]), draw.random()
        src = " ".join(draw.choices(WORDS[:-1], k=length)) + f" w{seed}x{number}"
        words = ["bad" if draw.random() < badness else draw.choice("abcd") for _ in range(length)]
        truth = shift - 4 * words.count("bad") / length
        raters = [draw.gauss(truth, noise * length / 12) for _ in range(3)]
        ref = " ".join(draw.choices("abcd", k=length))
        rows.append(Segment(src, " ".join(words), ref, id=number, lp=lp, scores=raters))
    return rows


def as_rows(segments):
    return [{k: v for k, v in vars(s).items() if v is not None} for s in segments]
