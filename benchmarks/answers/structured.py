"""Tool calls (BFCL) and SQL (Spider): how often the answer is right, and whether it knows.

Each row's samples come from different systems. Figures are for the test rows, on which nothing
was chosen.
"""

import gzip
import json
import time
from collections import Counter

from sklearn.metrics import roc_auc_score

import prudent
from benchmarks.common import parser, print_table
from prudent.core.stats import digest, is_for_fitting


def rows_of(data, name, development):
    with gzip.open(data / f"structured/{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row for row in rows if is_for_fitting(digest(row["prompt"])) == development]


def as_message(sample, number):
    """OpenAI allows no dot in a tool's name, so most systems were given `math_gcd`."""
    parts = [sample] if isinstance(sample, str) else sample
    functions = [
        {"name": name.replace(".", "_"), "arguments": arguments}
        for part in parts
        if isinstance(part, dict)
        for name, arguments in part.items()
    ]
    calls = [
        {"id": f"call_{number}_{i}", "type": "function", "function": function}
        for i, function in enumerate(functions)
    ]
    words = "".join(part for part in parts if isinstance(part, str))
    return {"role": "assistant", "content": words or None, "tool_calls": calls or None}


def messages_of(row):
    return [as_message(sample, number) for number, sample in enumerate(row["samples"])]


def is_right(row, calls):
    """The label of the sample that the calls come from, which their ids give away."""
    return bool(calls) and row["sample_correct"][int(calls[0]["id"].split("_")[1])]


def vote_on_wording(row):
    """The commonest reply, character for character but for ids: whether it is right, its share."""
    texts = [
        json.dumps([call["function"] for call in message["tool_calls"] or ()] or message["content"])
        for message in messages_of(row)
    ]
    [(text, count)] = Counter(texts).most_common(1)
    return row["sample_correct"][texts.index(text)], count / len(texts)


def figures(outcomes):
    right, confidence = zip(*outcomes, strict=True)
    return f"{sum(right) / len(right):.1%}", f"{roc_auc_score(right, confidence):.3f}"


def tool_calls(rows):
    start = time.process_time()
    answers = prudent.answer([prudent.Belief(row["prompt"], messages_of(row)) for row in rows])
    milliseconds = 1000 * (time.process_time() - start) / len(rows)
    ours = [(is_right(r, a.tool_calls), a.confidence) for r, a in zip(rows, answers, strict=True)]
    systems = list(zip(*(row["sample_correct"] for row in rows), strict=True))
    shares = [sum(labels) / len(rows) for labels in systems]
    print_table(
        [f"BFCL, {len(rows)} rows", "Right", "AUROC", "CPU ms a row"],
        [
            ["`prudent.answer`", *figures(ours), f"{milliseconds:.1f}"],
            ["A vote on wording", *figures(map(vote_on_wording, rows)), ""],
            ["The mean system", f"{sum(shares) / len(shares):.1%}", "", ""],
            ["The best system, in hindsight", f"{max(shares):.1%}", "", ""],
        ],
    )


def sql(rows):
    """The samples have no labels, so two other systems' queries, which were run, are scored."""
    judged = [(row, answer) for row in rows for answer in row["answers"]]
    beliefs = [prudent.Belief(r["prompt"], r["samples"], response=a["text"]) for r, a in judged]
    right = [answer["correct_execution"] for _, answer in judged]
    start = time.process_time()
    ours = [prudent.quantify(belief) for belief in beliefs]
    milliseconds = 1000 * (time.process_time() - start) / len(beliefs)
    raw = [prudent.quantify(belief, extract="none") for belief in beliefs]
    print_table(
        [f"Spider, {len(judged)} queries", "AUROC", "CPU ms a query"],
        [
            ["`prudent.quantify`", f"{roc_auc_score(right, ours):.3f}", f"{milliseconds:.1f}"],
            ['With `extract="none"`', f"{roc_auc_score(right, raw):.3f}", ""],
        ],
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--development", action="store_true", help="score the other rows")
    options = arguments.parse_args()
    tool_calls(rows_of(options.data, "bfcl", options.development))
    sql(rows_of(options.data, "spider", options.development))


if __name__ == "__main__":
    main()
