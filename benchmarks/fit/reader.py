"""Train our reader, and write what it learned into the package. It takes an hour on one core."""

import random
import time

from safetensors.numpy import save_file

from benchmarks.common import parser
from benchmarks.data import reader_examples as sets
from prudent.core.settings.defaults import READER_ENCODER
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.readers.learned import SHIPPED
from prudent.tune.reader_network import Network
from prudent.tune.reader_training import train


def examples_of(data):
    seeded = random.Random(0)
    return {
        "support replies": [*sets.support_examples(seeded), *sets.support_examples(seeded)],
        "RAGTruth": [e for _ in range(2) for e in sets.ragtruth_examples(data, seeded)],
        "SummEdits": [*sets.summary_examples(data, seeded)],
        "VitaminC and BEGIN": [*sets.public_claim_examples(data, seeded)],
        "same answers": [*sets.sameness_examples(data, seeded)],
        "refusals": [*sets.refusal_examples(data, seeded)],
        "facts": [*sets.fact_examples(data, seeded)],
        "ambiguity": [*sets.ambiguity_examples(data, seeded)],
    }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--out", default=SHIPPED)
    options = arguments.parse_args()
    checkpoint = Checkpoint(READER_ENCODER)
    network, losses, started = Network(checkpoint), [], time.process_time()
    examples = examples_of(options.data)
    for name, own in examples.items():
        print(f"{name}: {sum(len(example.labels) for example in own):,} texts", flush=True)

    def after_step(step, steps, loss):
        losses.append(loss)
        if step % 50 == 0 or step == steps:
            minutes = (time.process_time() - started) / 60
            print(
                f"{step} of {steps}: loss {sum(losses[-50:]) / 50:.3f}, {minutes:.0f} CPU minutes",
                flush=True,
            )
            save_file(network.learned(), options.out)

    train(network, [e for own in examples.values() for e in own], after_step)


if __name__ == "__main__":
    main()
