"""Beyond translation: two small runs, to read. Neither has references, so neither is a score."""

import numpy as np

import prudent
from benchmarks.common import SMALL_MODEL, first_rows, parser
from benchmarks.questions import JUDGE_MODEL
from benchmarks.translations import MODEL

INSTRUCTIONS = [
    "Give one tip for sleeping better.",
    "Say thank you to a neighbour who watered your plants.",
    "Explain in one sentence what a volcano is.",
]


def show(beliefs, decisions):
    for belief, decision in zip(beliefs, decisions, strict=True):
        print(f"{belief.question[:70]!r}\n  first sample: {belief.texts[0]!r}")
        print(f"  pick:         {decision.text!r}")
        figures = (
            decision.score,
            np.mean([decision.scores[place] for place in decision.ranking]),
            decision.win_share,
        )
        print("  utility {:.2f}, against {:.2f} for a sample; wins {:.0%}\n".format(*figures))


def main():
    data = parser(__doc__).parse_args().data
    news = [b for b in first_rows(data / "qa/coqa.jsonl.gz", None) if b.extra["source"] == "cnn"]
    articles = dict.fromkeys(belief.context.partition("\nQ:")[0][:1500] for belief in news)
    prompts = [prudent.Belief(article) for article in list(articles)[:4]]
    how = {"template": "summarize: {prompt}", "n": 16, "epsilon": 0.02, "max_tokens": 80}
    beliefs = prudent.sample(prudent.load_model(MODEL), prompts, **how)
    show(beliefs, prudent.decide(beliefs, utility="0.5*rouge-1 + 0.5*rouge-2", drop="cut-off"))

    how = {"template": "{prompt} Be brief.", "n": 5, "top_p": 0.9, "max_tokens": 40}
    beliefs = prudent.sample(
        prudent.load_model(SMALL_MODEL), [*map(prudent.Belief, INSTRUCTIONS)], **how
    )
    show(beliefs, prudent.decide(beliefs, utility=f"lm:{JUDGE_MODEL}"))


if __name__ == "__main__":
    main()
