"""Made-up questions on which a model's agreement with itself says something about being right."""

import random

from prudent import Belief
from prudent.formats.beliefs import belief_to_row
from tests.support.files import write_jsonl


def questions(count, seed=0, n=10, **fields):
    """Each has a favourite answer, which is right more often the more it is favoured."""
    draw = random.Random(seed)
    beliefs = []
    for number in range(count):
        favour = draw.choice([0.2, 0.5, 0.8, 1, 1])
        favourite = "gold" if draw.random() < 0.97 * favour else "lead"
        samples = [
            favourite if draw.random() < favour else draw.choice(["tin", "zinc", "iron", "neon"])
            for _ in range(n)
        ]
        name = f"{seed}-{number}"
        beliefs.append(Belief(f"Question {name}?", samples, id=name, references=["gold"], **fields))
    return beliefs


def write_questions(path, beliefs):
    write_jsonl(path, [belief_to_row(belief) for belief in beliefs])
    return path
