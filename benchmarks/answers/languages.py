"""How often is a hedge's language the answer's?

English is measured on the questions and short answers of the QA sets, which are full of foreign
names and titles. A reply counts as right if it gets its own language's phrases, or the number
alone where there are none. Rules were chosen on the development part, split by question or text.
"""

import gzip
import json
from collections import defaultdict

from benchmarks.common import parser, print_table
from prudent.core.stats import digest, is_for_fitting
from prudent.hedging.scales import LANGUAGES
from prudent.text import detect_language

ENGLISH = ["nq_open", "popqa", "triviaqa", "sciq", "ambigqa", "squad"]
TRANSLATED = {
    "de": ("mlqe-pe.en-de.train", "mt"),
    "ru": ("da2021-news.ru-en", "src"),
    "zh": ("esa2024.en-zh", "ref"),
    "ja": ("esa2024.en-ja", "ref"),
    "hi": ("esa2024.en-hi", "ref"),
    "cs": ("esa2024.en-cs", "ref"),
    "et": ("mlqe-pe.et-en.train", "src"),
    "ro": ("mlqe-pe.ro-en.train", "src"),
    "ne": ("mlqe-pe.ne-en.train", "src"),
    "mr": ("qe2022-da.en-mr", "mt"),
    "he": ("mqm2023.he-en", "src"),
    "yo": ("qe2022-da.en-yo", "mt"),
}


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def cases(data):
    """Each with its set, language, answer and question."""
    for name in ENGLISH:
        for row in rows_of(data / f"qa/{name}.jsonl"):
            yield "QA, gold answers", "en", row["references"][0], row["prompt"]
    for row in rows_of(data / "qa/judged_evouna_nq.jsonl.gz"):
        for answer in row["answers"]:
            yield "EVOUNA", "en", answer["text"] or "", row["prompt"]
    for row in rows_of(data / "verbose/mushroom.jsonl.gz"):
        yield "Mu-SHROOM", row["lang"].lower(), row["answer"], row["prompt"]
        yield "Mu-SHROOM, a bare name", row["lang"].lower(), "Lima", row["prompt"]
    for language, (name, field) in TRANSLATED.items():
        for text in sorted({row[field] for row in rows_of(data / f"mt/{name}.jsonl.gz")})[::4]:
            yield "MT, no question", language, text, ""


def phrases_for(language):
    return language if language in LANGUAGES else "number"


def main():
    right = defaultdict(lambda: ([], []))
    for name, language, answer, question in cases(parser(__doc__).parse_args().data):
        found = detect_language(answer, question) or "en"
        parts = right[name, language]
        parts[not is_for_fitting(digest(question or answer))].append(
            phrases_for(found) == phrases_for(language)
        )
    print_table(
        ["Set", "Language", "Development", "Test"],
        [[*key, *(f"{sum(p):,} of {len(p):,}" for p in parts)] for key, parts in right.items()],
    )


if __name__ == "__main__":
    main()
