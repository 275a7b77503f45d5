"""Train our reader, and write what it learned into the package. It takes 70 minutes on one core."""

import random
import time

from safetensors.numpy import load_file, save_file

from benchmarks.common import parser
from benchmarks.data import reader_examples as sets
from prudent.core.settings.defaults import READER_ENCODER
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.readers.learned import SHIPPED
from prudent.tune.reader_network import Network
from prudent.tune.reader_training import train

PACES = (1, 0.7)  # of each pass


def examples_of(data, number):
    """Each pass draws its own examples. The second adds those that the first left weakest."""
    seeded = random.Random(number)
    found = {
        "support replies": [*sets.support_examples(seeded), *sets.support_examples(seeded)],
        "RAGTruth": [e for _ in range(2) for e in sets.ragtruth_examples(data, seeded)],
        "SummEdits": [*sets.summary_examples(data, seeded)],
        "VitaminC and BEGIN": [*sets.public_claim_examples(data, seeded)],
        "same answers": [*sets.sameness_examples(data, seeded)],
        "refusals": [*sets.refusal_examples(data, seeded)],
        "facts": [*sets.fact_examples(data, seeded)],
        "ambiguity": [*sets.ambiguity_examples(data, seeded)],
    }
    if number:
        found["actions"] = [e for _ in range(2) for e in sets.action_examples(seeded)]
        found["conversations"] = [
            e for _ in range(2) for e in sets.conversation_examples(data, seeded)
        ]
        found["patterns"] = [*sets.pattern_examples(seeded)]
        found["same answers"] += sets.sameness_examples(data, seeded)
        found["refusals"] += sets.refusal_examples(data, seeded)
    return found


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--out", default=SHIPPED)
    arguments.add_argument("--start", help="the result of the first pass, which is then left out")
    options = arguments.parse_args()
    network = Network(Checkpoint(READER_ENCODER), options.start and load_file(options.start))
    losses, started = [], time.process_time()

    def after_step(step, steps, loss):
        losses.append(loss)
        if step % 50 == 0 or step == steps:
            minutes = (time.process_time() - started) / 60
            print(
                f"{step} of {steps}: loss {sum(losses[-50:]) / 50:.3f}, {minutes:.0f} CPU minutes",
                flush=True,
            )
            save_file(network.learned(), options.out)

    for number, pace in [*enumerate(PACES)][bool(options.start) :]:
        examples = examples_of(options.data, number)
        for name, own in examples.items():
            print(f"{name}: {sum(len(example.labels) for example in own):,} texts", flush=True)
        train(network, [e for own in examples.values() for e in own], after_step, pace=pace)


if __name__ == "__main__":
    main()
