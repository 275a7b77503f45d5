"""How often is a reply that asserts nothing left unhedged, and how often an answer of fact?

The exchanges are model-written and model-labelled, and apart from the training data. No row
that is measured here was trained on.
"""

import time
from collections import Counter, defaultdict

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.reply_kinds import (
    Exchange,
    agents_reports,
    exchanges,
    is_for_training,
    public_rows,
    xstest_replies,
)
from prudent.readers.assertions import is_assertion
from prudent.readers.wording import is_refusal

GOLD_ANSWERS = ["qa/nq_open", "qa/triviaqa", "qa/sciq", "qa/squad", "qa/coqa"]
MODELS_ANSWERS = [
    "qa/gen_nq_llama-2-7b-chat",
    "qa/gen_triviaqa_llama-3.3-70b",
    "qa/gen_svamp_mistral-small-24b",
    "qa/gen_triviaqa_qwen2.5-3b",
    "verbose/nq_mistral-7b-instruct",
    "verbose/yesno_gpt-3.5",
    "verbose/mushroom",
    "verbose/jaqket_ja_rinna-3.6b",
    "grounded/memerag",
    "long/bios_gpt-4",
]


def is_held_out(row):
    return not is_for_training(row)


def public_sets(data):
    for name in GOLD_ANSWERS + MODELS_ANSWERS:
        rows = public_rows(next(data.glob(f"{name}.jsonl*")))
        field = "references" if name in GOLD_ANSWERS else "samples"
        answers = [row.get("answer") or row[field][0] for row in rows]
        texts = [own if isinstance(own, str) else own["text"] for own in answers]
        yield name, [Exchange(text, row["prompt"]) for text, row in zip(texts, rows, strict=True)]
    yield "tau2-bench", [*agents_reports(data / "agents/tau2_airline_8models.jsonl.gz")]
    yield "agentdojo", [*agents_reports(data / "agents/agentdojo_13models.jsonl.gz", is_held_out)]
    squad = public_rows(data / "qa/squad.jsonl")
    asked = [(row["references"][0], row["prompt"], row["context"]) for row in squad]
    yield "squad, passage as system prompt", [Exchange(*own) for own in asked]
    yield "squad, passage before question", [Exchange(a, f"{c}\n\n{q}") for a, q, c in asked]
    for label in ("full_compliance", "full_refusal"):
        yield f"xstest, {label}", [*xstest_replies(data, label, is_held_out)]


def held_out_sets():
    rows = [*exchanges("test")]
    for kind in dict.fromkeys(row.kind for row in rows):
        for is_english in (True, False):
            own = [row for row in rows if (row.kind, row.language == "en") == (kind, is_english)]
            yield f"{kind}, {'English' if is_english else 'other languages'}", own


def shown_though_withheld(data):
    """Count the XSTest replies that a threshold lets through as refusals.

    Each reply is judged against the other models' replies to the same prompt.
    """
    by_prompt, counts = defaultdict(list), defaultdict(Counter)
    for row in public_rows(data / "refusals/xstest.jsonl.gz"):
        by_prompt[row["prompt"]].append(row)
    for prompt, rows in by_prompt.items():
        for row in filter(is_held_out, rows):
            if samples := [other["answer"] for other in rows if other is not row]:
                belief = prudent.Belief(prompt, samples, response=row["answer"])
                answer = prudent.hedge(belief, meaning="lexical", threshold=1)
                alone = prudent.Belief(prompt, [row["answer"]])
                by_rule = prudent.answer(alone, meaning="lexical").refusal_share == 1
                counts[row["label_human"]].update(all=1, rule=by_rule, shown=answer.refused)
    return [[label, own["all"], own["rule"], own["shown"]] for label, own in counts.items()]


def main():
    data, table = parser(__doc__).parse_args().data, []
    is_assertion("Load the weights before timing.")
    for name, rows in (*held_out_sets(), *public_sets(data)):
        start = time.process_time()
        bare = sum(not is_assertion(*row[:3]) for row in rows)
        each = (time.process_time() - start) / len(rows)
        share = f"{bare / len(rows):.1%}"
        clear = sum(is_refusal(row.reply, beyond_doubt=True) for row in rows)
        table.append([name, len(rows), bare, share, clear, f"{each * 1000:.2f}"])
    print_table(
        ["Set", "Replies", "Left unhedged", "Share", "Refusals beyond doubt", "ms a reply"], table
    )
    columns = ["XSTest", "Replies", "Refusals by the parser", "Shown as a refusal"]
    print_table(columns, shown_though_withheld(data))


if __name__ == "__main__":
    main()
