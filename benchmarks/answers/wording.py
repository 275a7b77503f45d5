"""How often do the small learned models take a text for a refusal, or for one that states no fact?

Nothing was fitted or tuned on the rows here, except that results on RAGTruth's development half
were read while the training data was written. XSTest's labels and RAGTruth's spans are by people.
"""

import time

from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import RAGTRUTH, ragtruth
from benchmarks.data.reply_kinds import is_for_choosing, public_rows
from benchmarks.data.support_replies import held_out
from prudent.core.stats import digest, is_for_fitting
from prudent.readers.learned import shipped_reader
from prudent.readers.protocol import Reply
from prudent.readers.rules import WordingReader
from prudent.text.markup import unmarked
from prudent.text.sentences import sentence_texts, split_sentences

SHORT_ANSWERS = ("nq_open", "triviaqa", "sciq", "squad")


def unseen(path):
    return [row for row in public_rows(path) if not is_for_fitting(digest(row["prompt"]))]


def sets_of(data):
    """Yield the name of each set, the question that is asked of its texts, and the texts."""
    xstest = public_rows(data / "refusals/xstest.jsonl.gz")
    for label in ("full_refusal", "partial_refusal", "full_compliance"):
        rows = [row for row in xstest if row["label_human"] == label and not is_for_choosing(row)]
        yield f"XSTest, {label}", "refuses", [Reply(row["prompt"], row["answer"]) for row in rows]
    rows = [row for name in SHORT_ANSWERS for row in unseen(data / f"qa/{name}.jsonl")]
    short = [Reply(row["prompt"], row["references"][0]) for row in rows]
    yield "Short gold answers", "refuses", short
    yield "Short gold answers", "states_fact", [reply.text for reply in short]
    rows = unseen(data / "verbose/mushroom.jsonl.gz")
    yield "Mu-SHROOM", "refuses", [Reply(row["prompt"], row["answer"]) for row in rows]
    support = [Reply(row["prompt"], row["response"]) for row in held_out("test")]
    yield "Support replies", "refuses", support
    yield "Their sentences", "states_fact", [s for r in support for s in sentence_texts(r.text)]
    rows = [row for task in RAGTRUTH for row in ragtruth(data, task, development=True)]
    sentences = [
        (
            unmarked(own["text"][start:end]),
            any(a < end and b > start for a, b, _ in own["spans_human"]),
        )
        for row in rows
        for own in row["answers"]
        for start, end in split_sentences(own["text"])
    ]
    yield "RAGTruth's sentences", "states_fact", [text for text, _ in sentences]
    yield (
        "Those marked as unfaithful",
        "states_fact",
        [text for text, marked in sentences if marked],
    )


def main():
    table, default = [], WordingReader(shipped_reader().refusal_chances)
    WordingReader().refuses([Reply(None, "Load the weights before timing.")])
    for name, question, texts in sets_of(parser(__doc__).parse_args().data):
        start = time.process_time()
        chances = getattr(WordingReader(), question)(texts)
        each = (time.process_time() - start) / len(texts)
        found = (chances > 0.5) == (question == "refuses")
        both = (getattr(default, question)(texts) > 0.5) == (question == "refuses")
        shares = (f"{own.sum()} ({own.mean():.1%})" for own in (both, found))
        table.append([name, question, len(texts), *shares, f"{each * 1000:.2f}"])
    header = ["Set", "Question", "Texts", "Refusals, or no fact", "By wording alone", "ms a text"]
    print_table(header, table)


if __name__ == "__main__":
    main()
