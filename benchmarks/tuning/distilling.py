"""How much of MBR's gain one greedy pass keeps after SFT or DPO, on unseen dialogues."""

import numpy as np

import prudent
from benchmarks.common import WORK, fast_dtype, parser, print_table, timed
from benchmarks.data import tuning_data as kept
from prudent.core.stats import interval, resamples

GREEDY = {"n": 1, "temperature": 0, "epsilon": None}
TRAINING = {"freeze_encoder": True, "bf16": fast_dtype() == "bfloat16", "epochs": 2}
RATES = {"sft": 1e-3, "dpo": 2e-4}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=("dev", "test"), default="test")
    asked = arguments.parse_args()
    parts, part = kept.dialogues(asked.data), asked.part
    train, test = kept.drawn("dialogues-train", parts["train"], kept.REPLYING), parts[part]
    runs = {}
    for method in ("base", *RATES):
        model = kept.MODEL if method == "base" else WORK / f"distilled-{method}"
        if method != "base" and not model.exists():
            print(prudent.tune_model(method, train, model, learning_rate=RATES[method], **TRAINING))
        name = f"{part}-{method}-greedy"
        texts = [b.texts[0] for b in kept.drawn(name, test, kept.REPLYING, str(model), **GREEDY)]
        runs[f"Greedy, {method}"] = (texts, kept.seconds_to_draw(name))
    pools = kept.drawn(part, test, kept.REPLYING)
    seconds, decisions = timed(lambda: prudent.decide(pools, utility="chrf"))
    runs["MBR of 32"] = ([d.text for d in decisions], seconds + kept.seconds_to_draw(part))

    def scored(metric, texts):
        utility = prudent.utility(metric)
        pairs = zip(texts, test, strict=True)
        return np.array([utility.matrix([text], b.references).mean() for text, b in pairs])

    weights = np.vstack([np.ones(len(test)), *resamples(range(len(test)))]) / len(test)
    chrf = {name: weights @ scored("chrf", texts) for name, (texts, _) in runs.items()}
    rows = []
    for name, (texts, seconds) in runs.items():
        gain = chrf[name] - chrf["Greedy, base"]
        share = gain / (chrf["MBR of 32"] - chrf["Greedy, base"])
        rows.append(
            [
                name,
                f"{chrf[name][0]:.1f}",
                "{:+.1f} ({:+.1f} to {:+.1f})".format(gain[0], *interval(gain[1:])),
                "{:.0%} ({:.0%} to {:.0%})".format(share[0], *interval(share[1:])),
                f"{scored('rouge-l', texts).mean():.3f}",
                f"{np.mean([len(text.split()) for text in texts]):.1f}",
                f"{seconds / len(test) * 1000:.0f}",
            ]
        )
    print_table(["", "chrF", "Gain", "Share of MBR's", "ROUGE-L", "Words", "ms a prompt"], rows)


if __name__ == "__main__":
    main()
