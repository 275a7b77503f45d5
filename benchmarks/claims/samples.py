"""Does a claim's support from samples find false claims, at what cost, and how many stay certified?

A third of WikiBio's passages are for development. Every figure is of the others.
"""

import logging
import time
import tracemalloc
import uuid

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import rows_of, wikibio, with_claims, with_interval
from prudent.api.observing import observed_in
from prudent.core.errors import UnreachableError
from prudent.core.measures import ranking_measures
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL
from prudent.study.claims import ClaimObserver, certify_claims, claims_of

RISK, DELTA, NEW_PASSAGES, SPLITS = 0.25, 0.1, 50, 200
BIOS = ("gpt-3.5-turbo", "gpt-4", "llama-3-70b-instruct")
WAYS = {"Prudent": {}, "`--meaning lexical`": {"meaning": "lexical"}}


def supports_of(beliefs, **settings):
    answers = prudent.hedge(beliefs, claims=True, **settings)
    return np.array([claim.support for answer in answers for claim in answer.claims])


def field_of(beliefs, name):
    return np.array([claim[name] for belief in beliefs for claim in belief.extra["claims"]])


def ranked(beliefs, supports, false, name):
    groups = [belief.id for belief in beliefs for _ in belief.extra["claims"]]
    return with_interval(lambda weights: ranking_measures(supports, false, weights)[name], groups)


def precisions(beliefs, supports):
    false = field_of(beliefs, "label_human") != "accurate"
    return ranked(beliefs, supports, false, "auprc"), ranked(beliefs, -supports, ~false, "auprc")


def detection(options):
    test = wikibio(options.data)[1]
    rows = [(name, *precisions(test, supports_of(test, **way))) for name, way in WAYS.items()]
    print_table([f"WikiBio, {len(test)} passages", "AUC-PR, false", "AUC-PR, true"], rows)


def uncached_nli():
    from prudent.readers.nli import NliClassifier

    model = NliClassifier(DEFAULT_NLI_MODEL)
    model.signature = str(uuid.uuid4())
    model.probabilities([("It is.", "It is not.")])
    return model


def selfcheck_nli():
    """Manakul and others (2023): contradiction against entailment, the whole sample as premise.

    Their package asks one pair at a time. Here a sample's pairs are one batch, which is faster.
    """
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_NLI_MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(DEFAULT_NLI_MODEL).eval()
    columns = [model.config.label2id[label] for label in ("entailment", "contradiction")]

    @torch.inference_mode()
    def entailed(sample, claims):
        cut = {"padding": True, "truncation": True, "max_length": 512, "return_tensors": "pt"}
        logits = model(**tokenizer([sample] * len(claims), claims, **cut)).logits
        return logits[:, columns].softmax(1)[:, 0].numpy()

    def supports(belief):
        claims = field_of([belief], "text").tolist()
        return np.mean([entailed(sample, claims) for sample in belief.texts], axis=0)

    entailed("It is.", ["It is not."])
    return supports


def beside_selfcheck(options):
    development, test = wikibio(options.data)
    part, nli = test[: options.peer_passages], uncached_nli()
    methods = {
        "SelfCheck-NLI": selfcheck_nli(),
        "Prudent": lambda b: supports_of([b], nli_model=nli),
    }
    supports_of(development[:1], nli_model=nli)
    rows = []
    for name, supports in methods.items():
        start = time.process_time()
        found = np.concatenate([*map(supports, part)])
        rows.append(
            (name, f"{(time.process_time() - start) / len(part):.1f}", *precisions(part, found))
        )
    print_table([f"{len(part)} passages", "CPU s a passage", "AUC-PR, false", "AUC-PR, true"], rows)


def certificate(options):
    development, test = wikibio(options.data)
    settings = {"claims": True}
    observed = observed_in(development + test, None, settings, None, None, None, kind=ClaimObserver)
    known, others = np.split(np.arange(len(observed.observations)), [len(development)])
    random, outcomes = np.random.default_rng(0), []
    for _ in range(SPLITS):
        new, more = np.split(random.permutation(others), [NEW_PASSAGES])
        try:
            found = certify_claims([observed.observations[i] for i in (*known, *more)], RISK, DELTA)
        except UnreachableError:
            outcomes.append((0, 0, 0))
            continue
        claims = [claim for i in new for claim in claims_of(observed.observations[i])]
        is_lenient = found.claims.lenient
        kept = [
            c for c in claims if (c.lenient_level if is_lenient else c.level) >= found.threshold
        ]
        outcomes.append(
            (1, len(kept) / len(claims), sum(not c.correct for c in kept) / len(claims))
        )
    passed, kept, false = np.mean(outcomes, axis=0)
    row = (len(known) + len(more), f"{passed:.1%}", f"{kept:.1%}", f"{false / kept:.1%}")
    print_table(
        ["Passages to calibrate on", "Certifies", "New claims kept", "Of those, false"], [row]
    )


def bios(options):
    """The claims that are in the answer and that GPT-4 labelled true or false."""

    def rows():
        for model in BIOS:
            beliefs = []
            for row in rows_of(options.data, f"long/bios_{model}")[: options.bios]:
                own = [
                    c
                    for c in row["claims"]
                    if c["in_answer"] and c["label_llm"] in ("true", "false")
                ]
                beliefs += [with_claims(row, own)] if own else []
            false = field_of(beliefs, "label_llm") == "false"
            found = [supports_of(beliefs, **way) for way in WAYS.values()]
            found.append(
                np.nan_to_num(field_of(beliefs, "verbal_confidence").astype(float), nan=0.5)
            )
            yield model, len(false), *(ranked(beliefs, own, false, "auroc") for own in found)

    print_table(["AUROC", "Claims", *WAYS, "The model's stated confidence"], rows())


def growth(options):
    """Passages are joined end to end, as are their samples, so no sentence repeats."""
    test = wikibio(options.data)[1]

    def joined(beliefs):
        samples = ["\n\n".join(own) for own in zip(*(b.texts[:5] for b in beliefs), strict=True)]
        return prudent.Belief("Who?", samples, response="\n\n".join(b.response for b in beliefs))

    def cost(beliefs, settings, *, traced):
        belief, fresh = joined(beliefs), settings or {"nli_model": uncached_nli()}
        if traced:
            tracemalloc.start()
        start = time.process_time()
        prudent.hedge(belief, claims=True, drop_below=0.3, **fresh)
        spent = tracemalloc.get_traced_memory()[1] if traced else time.process_time() - start
        tracemalloc.stop()
        return spent / len(belief.response)

    rows = []
    for name, way in WAYS.items():
        cost(test[-1:], way, traced=False)
        ratios = [
            10
            * cost(long, way, traced=traced)
            / np.mean([cost(s, way, traced=traced) for s in (short[:3], short[3:])])
            for long, short, traced in (
                (test[:30], test[30:36], False),
                (test[40:70], test[70:76], True),
            )
        ]
        rows.append((name, *(f"{ratio:.1f}x" for ratio in ratios)))
        test = test[::-1]
    print_table(["Ten times the characters", "CPU time", "Peak memory, of Python's"], rows)


PARTS = {part.__name__: part for part in (detection, certificate, beside_selfcheck, bios, growth)}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments.add_argument("--peer-passages", type=int, default=8)
    arguments.add_argument("--bios", type=int, default=30, help="the first rows of each set")
    options = arguments.parse_args()
    logging.getLogger("prudent").setLevel(logging.ERROR)
    for name in options.only:
        PARTS[name](options)


if __name__ == "__main__":
    main()
