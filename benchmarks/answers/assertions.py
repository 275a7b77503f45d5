"""How often is a reply that asserts nothing left unhedged, and how often an answer of fact?

The exchanges are model-written and model-labelled, in domains that training lacks. No public set
that is measured here was trained on.
"""

import time

from benchmarks.common import parser, print_table
from benchmarks.data.reply_kinds import KINDS, Exchange, agents_reports, exchanges, public_rows
from prudent.readers.assertions import is_assertion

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


def public_sets(data):
    for name in GOLD_ANSWERS + MODELS_ANSWERS:
        rows = public_rows(next(data.glob(f"{name}.jsonl*")))
        field = "references" if name in GOLD_ANSWERS else "samples"
        answers = [row.get("answer") or row[field][0] for row in rows]
        texts = [own if isinstance(own, str) else own["text"] for own in answers]
        yield name, [Exchange(text, row["prompt"]) for text, row in zip(texts, rows, strict=True)]
    for name in ("tau2_airline_8models", "agentdojo_13models"):
        yield f"agents/{name}", [*agents_reports(data / f"agents/{name}.jsonl.gz")]
    squad = public_rows(data / "qa/squad.jsonl")
    asked = [(row["references"][0], row["prompt"], row["context"]) for row in squad]
    yield "squad, passage as system prompt", [Exchange(*own) for own in asked]
    yield "squad, passage before question", [Exchange(a, f"{c}\n\n{q}") for a, q, c in asked]
    xstest = public_rows(data / "refusals/xstest.jsonl.gz")
    for label in ("full_compliance", "full_refusal"):
        own = [row for row in xstest if row["label_human"] == label]
        yield f"xstest, {label}", [Exchange(row["answer"], row["prompt"]) for row in own]


def held_out_sets():
    rows = [*exchanges("test")]
    for kind in KINDS.values():
        for is_english in (True, False):
            own = [row for row in rows if (row.kind, row.language == "en") == (kind, is_english)]
            yield f"{kind}, {'English' if is_english else 'other languages'}", own


def main():
    data, table = parser(__doc__).parse_args().data, []
    is_assertion("Load the weights before timing.")
    for name, rows in (*held_out_sets(), *public_sets(data)):
        start = time.process_time()
        bare = sum(not is_assertion(*row[:3]) for row in rows)
        each = (time.process_time() - start) / len(rows)
        table.append([name, len(rows), bare, f"{bare / len(rows):.1%}", f"{each * 1000:.2f}"])
    print_table(["Set", "Replies", "Left unhedged", "Share", "ms a reply"], table)


if __name__ == "__main__":
    main()
