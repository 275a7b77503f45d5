"""Does a larger encoder read claims better? It is trained here, and compared on development rows.

It learns only the claims of one pass, or a share of them, as a step takes three times as long.
"""

import logging
import random
import time
from contextlib import ExitStack
from unittest.mock import patch

from safetensors.numpy import save_file
from sklearn.metrics import roc_auc_score

from benchmarks.claims import grounding
from benchmarks.claims.reader import checked, figures, support_replies
from benchmarks.common import WORK, parser, print_table
from benchmarks.data.claim_data import RAGTRUTH, ragtruth
from benchmarks.data.reader_examples import is_for_calibration
from benchmarks.fit.reader import examples_of
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.readers import learned, network
from prudent.readers.packing import Mark
from prudent.tune import reader_network
from prudent.tune.reader_training import train

ENCODER, FIRST_TUNED_LAYER = "cross-encoder/nli-deberta-v3-large", 12
UPDATE = WORK / "larger-reader.safetensors"


def trained(data, share):
    every = [example for own in examples_of(data, 1).values() for example in own]
    kept = [own for own in every if own.reading.question == Mark.SUPPORT]
    kept = random.Random(0).sample(kept, round(share * len(kept)))
    print(f"{sum(len(example.labels) for example in kept):,} claims", flush=True)
    larger = reader_network.Network(Checkpoint(ENCODER))

    def after_step(step, steps, loss):
        if step % 10 == 0:
            print(f"{step} of {steps}: {loss:.3f}, {time.process_time() / 60:.1f} min", flush=True)

    train(larger, kept, after_step)
    save_file(larger.learned(), UPDATE)


def measured(data):
    rows, start = support_replies("development"), time.process_time()
    found = figures(rows, [checked(row) for row in rows])[1:]
    seconds, aurocs = (time.process_time() - start) / len(rows), []
    for task in RAGTRUTH:
        rows = [row for row in ragtruth(data, task, development=True) if is_for_calibration(row)]
        aurocs.append(roc_auc_score(grounding.unfaithful(rows), -grounding.scored(rows, {})[0]))
    return *found, f"{sum(aurocs) / len(aurocs):.3f}", f"{seconds:.2f}"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--share", type=float, default=0.6)
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    with ExitStack() as changes:
        for module in (network, reader_network):
            changes.enter_context(patch.object(module, "FIRST_TUNED_LAYER", FIRST_TUNED_LAYER))
        changes.enter_context(patch.object(network, "READER_ENCODER", ENCODER))
        changes.enter_context(patch.object(learned, "SHIPPED", UPDATE))
        if not UPDATE.exists():
            trained(options.data, options.share)
        table = [["large", *measured(options.data)]]
    table.append(["base, as shipped", *measured(options.data)])
    header = ["Encoder", "Support replies, AUROC", "Right", "RAGTruth, mean AUROC", "CPU seconds"]
    print_table(header, table)


if __name__ == "__main__":
    main()
