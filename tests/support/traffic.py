"""Made-up traffic that is quick to calibrate on: a model is either sure, or has no idea."""

import random
from dataclasses import replace

import prudent
from prudent import Belief

QUICK = {"meaning": "lexical", "extract": "none", "rule": "majority"}
FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]
SURE, ASTRAY, LOST = ["gold"] * 3, ["lead"] * 3, ["tin", "zinc", "iron"]


def traffic(count, seed=0, wrong=0.03, lost=0.3, origin=None, **extra):
    """`wrong` of the sure answers are wrong, and `lost` of the questions have no sure one."""
    draw = random.Random(seed)
    return [
        Belief(
            f"Question {seed}x{number}?",
            LOST if draw.random() < lost else ASTRAY if draw.random() < wrong else SURE,
            id=f"{seed}-{number}",
            references=["gold"],
            origin=origin,
            extra=extra,
        )
        for number in range(count)
    ]


def asked_often(count, samples=ASTRAY):
    return [Belief("The usual?", samples, id=n, references=["gold"]) for n in range(count)]


def under(system, beliefs):
    def chat(belief):
        said = system.format(belief.id)
        return [{"role": "system", "content": said}, {"role": "user", "content": belief.prompt}]

    return [replace(belief, prompt=chat(belief)) for belief in beliefs]


def calibrate(beliefs, risk=0.2, **settings):
    labels = {} if {"label", "marks"} & settings.keys() else {"judge": "exact"}
    return prudent.calibrate(beliefs, "self-consistency", risk=risk, **QUICK | labels | settings)
