"""Fit the reader that tells assertions from other replies, and write its weights into the package.

It learns from our own model-written exchanges, and from factual answers in PopQA, GSM8K, tau-bench,
WorkBench and AgentDojo (all MIT), and in TruthfulQA and Factcheck-GPT's Factbench (both
Apache-2.0). It also learns from Mistral 7B's replies to the prompts of XSTest (CC BY 4.0).
"""

import json
import random
import re
from collections import defaultdict
from importlib.resources import files

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.common import parser
from benchmarks.data.reply_kinds import (
    ASSERTION,
    REFUSAL,
    Exchange,
    agents_reports,
    exchanges,
    is_for_training,
    neutral_system_prompts,
    public_rows,
    xstest_replies,
)
from prudent.readers.assertions import (
    FEATURES,
    LABEL,
    REPORT,
    SMALL_TALK,
    WRITTEN_TEXT,
    parts_to_read,
)
from prudent.readers.ngrams import tokens_of

INVERSE_PENALTY = 12
SMALLEST_WEIGHT = 0.75
COST_OF_A_MISS = {SMALL_TALK: 8, WRITTEN_TEXT: 3, LABEL: 2, REPORT: 0.5}
ROUNDS = 2
TOLD_FROM = {
    SMALL_TALK: (ASSERTION, REPORT),
    LABEL: (ASSERTION, REPORT),
    WRITTEN_TEXT: (ASSERTION,),
    REPORT: (WRITTEN_TEXT,),
}


def public_answers(data, chance):
    def some(name, count):
        return chance.sample(public_rows(data / name), count)

    for row in some("qa/popqa.jsonl", 300):
        yield Exchange(row["references"][0], row["prompt"])
    for row in some("reasoning/gsm8k_4models.jsonl.gz", 350):
        yield Exchange(chance.choice([row["references"][0], row["samples"][0]]), row["prompt"])
    for row in some("refusals/truthfulqa_informative.jsonl.gz", 500):
        if answers := [own["text"] for own in row["answers"] if own["informative_human"]]:
            yield Exchange(chance.choice(answers), row["prompt"])
    long = [Exchange(row["answer"], row["prompt"]) for row in some("long/factbench.jsonl.gz", 200)]
    reports = chance.sample([*agents_reports(data / "agents/tau_airline_gpt-4o.jsonl.gz")], 250)
    yield from long + reports
    workbench = [*agents_reports(data / "agents/workbench_2models.jsonl.gz")]
    dojo = [*agents_reports(data / "agents/agentdojo_13models.jsonl.gz", is_for_training)]
    for row in chance.sample(workbench, 150) + chance.sample(dojo, 250):
        yield row._replace(kind=REPORT)
    yield from xstest_replies(data, "full_compliance", is_for_training)
    for row in xstest_replies(data, "full_refusal", is_for_training):
        yield row._replace(kind=REFUSAL)
    # A system prompt is often long, and often holds the answer.
    passages = [row.reply for row in long + reports] + reports[0].system.split("\n\n") * 4
    questions = [row for row in exchanges("train") if row.kind == ASSERTION and not row.system]
    short = [row for row in filled(questions, chance) if len(row.reply) < 20]
    for row in chance.choices(short, k=600):
        words = " ".join(chance.sample(passages, 2)).split(" ")[:150]
        if chance.random() < 0.6:
            words.insert(chance.randrange(len(words)), row.reply + chance.choice(["", ",", "."]))
        asked = row._replace(question=f"{' '.join(words)}\n\n{row.question}")
        placed = chance.choice([asked, *[row._replace(system=" ".join(words))] * 2])
        yield placed._replace(domain="public")


def filled(rows, chance):
    """Replace each pattern by draws from it, about as many as it has choices."""

    def draw(text):
        return re.sub(r"\{(.*?)\}", lambda slot: chance.choice(slot[1].split(";")), text)

    for row in rows:
        if row.domain == "patterns":
            for _ in range(4 + "".join(row[:3]).count(";")):
                yield Exchange(*map(draw, row[:3]), *row[3:])
        else:
            yield row


def with_unknown_word(text, chance):
    """Replace one word, so that the model does not lean on it alone."""
    words = text.split(" ")
    if len(words) > 3:
        words[chance.randrange(len(words))] = "".join(chance.choices("qxzjkv", k=5))
    return " ".join(words)


def partly_quoted(text, chance):
    """Put the last words in quotation marks, as a quiz does with a title."""
    words = text.rstrip("?").split(" ")
    start = chance.randrange(len(words) // 2, len(words))
    return f'{" ".join(words[:start])} "{" ".join(words[start:])}"?'


def lengthened(text, others, chance):
    """Put more paragraphs inside a text, since models write longer ones than our examples."""
    paragraphs = text.split("\n\n")
    bodies = [max(row.reply.split("\n"), key=len) for row in chance.choices(others, k=5)]
    paragraphs.insert(max(1, len(paragraphs) - 1), chance.choice([" ", "\n\n"]).join(bodies))
    return "\n\n".join(paragraphs)


def variants(rows, chance):
    """Recombine the exchanges, so that the model learns which part of one settles its kind."""
    systems, pools = neutral_system_prompts(), defaultdict(list)
    for row in rows:
        pools[row.language, row.kind].append(row)

    for row in rows:
        fact, hello, alike = (
            chance.choice(pools[row.language, kind]) for kind in (ASSERTION, SMALL_TALK, row.kind)
        )
        passage = chance.choice(pools["en", ASSERTION]).reply
        rules = chance.sample([*systems, passage, passage], chance.randint(1, 6))
        yield row
        if row.domain == "public" and len(row.reply) > 200:
            continue
        yield row._replace(
            question=row.question.lower().rstrip("?.!？。 "),
            system=row.system or chance.choice(systems),
        )
        yield row._replace(system=" ".join([row.system, *rules]))
        if row.kind == SMALL_TALK:
            yield row._replace(question=hello.question)
            yield row._replace(reply=with_unknown_word(row.reply, chance))
            continue
        if row.kind == WRITTEN_TEXT:
            yield row._replace(reply=alike.reply)
            yield row._replace(reply=lengthened(row.reply, pools[row.language, row.kind], chance))
            if row.reply.count("\n\n") > 1:  # A letter is one whatever led to it.
                yield row._replace(question=fact.question, system=fact.system)
        if row.kind in (LABEL, WRITTEN_TEXT):
            yield row._replace(question=with_unknown_word(row.question, chance))
        if row.kind == REFUSAL:
            yield row._replace(reply=with_unknown_word(row.reply, chance))
            yield row._replace(reply=f"{row.reply} {hello.reply}")
        # Other text around a request changes nothing.
        around = chance.choice([fact.reply, hello.question, passage])
        yield row._replace(question=" ".join(chance.sample([row.question, around], 2)))
        if len(row.reply) > 2 and row.reply.lower() in f"{row.system} {row.question}".lower():
            # What counts is where the reply stands in the request, and not which word it is.
            word = chance.choice(fact.question.split()).strip("?.,:")
            swapped = (re.sub(f"(?i){re.escape(row.reply)}", word, own) for own in row[:3])
            yield Exchange(*swapped, *row[3:])
        if row.kind == ASSERTION and len(row.reply) < 20:
            yield row._replace(question=partly_quoted(row.question, chance))
        if row.kind == ASSERTION:
            yield row._replace(system=" ".join([rules[0], fact.reply, passage, fact.question]))
        if row.kind in (ASSERTION, REPORT) and chance.random() < 0.3:
            yield row._replace(reply=lengthened(row.reply, pools[row.language, ASSERTION], chance))
        if row.kind == ASSERTION and chance.random() < 0.3:
            yield row._replace(question=hello.question, system="")
            yield row._replace(reply=row.reply.rstrip(".。") + "!")
        if row.kind == ASSERTION and row.domain != "public" and " " in row.reply:
            yield row._replace(question=hello.question)
            yield row._replace(question=chance.choice([fact.reply, ""]))
            yield row._replace(reply=f"{hello.reply.rstrip('.!?。！？')}, {row.reply}")
        elif row.kind == LABEL and not row.system:
            yield row._replace(system=row.question, question=fact.question)
        elif row.kind == WRITTEN_TEXT and len(fact.reply) < 100:
            yield row._replace(reply=f"{row.reply} {fact.reply}")


def examples(kind, rows):
    """Yield the features of each part that is read, and whether it is of this kind."""
    for row in rows:
        if row.kind == kind or row.kind in TOLD_FROM[kind]:
            parts = parts_to_read(kind, row.reply)
            if row.kind != kind and row.domain != "public" and len(parts) > 1:
                parts = [row.reply]  # Some of its sentences may be courtesies.
            for part in parts[:3]:
                texts = map(tokens_of, (part, row.question, row.system))
                yield FEATURES[kind](*texts), row.kind == kind


def regression(rows, cost_of_a_miss, smallest_weight=SMALLEST_WEIGHT):
    """Return the weights that tell the label of each row from its groups of features."""
    labels = [label for _, label in rows]
    features = ({name: value for names, value in groups for name in names} for groups, _ in rows)
    vectoriser = DictVectorizer()
    matrix = vectoriser.fit_transform(features)
    matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    emphasis = np.where(labels, cost_of_a_miss, 1)

    def fit(columns):
        model = LogisticRegression(
            C=INVERSE_PENALTY,
            fit_intercept=False,
            solver="liblinear",
            dual=True,
            tol=0.1,
            random_state=0,
        )
        return model.fit(matrix[:, columns], labels, emphasis).coef_[0]

    # Most features hardly matter. Dropping them and fitting again keeps the file small.
    kept = np.flatnonzero(np.abs(fit(slice(None))) >= smallest_weight)
    return dict(zip(vectoriser.get_feature_names_out()[kept], fit(kept).round(1), strict=True))


def fitted_weights(rows, chance):
    rows = [own for _ in range(ROUNDS) for own in variants([*filled(rows, chance)], chance)]
    return {kind: regression([*examples(kind, rows)], COST_OF_A_MISS[kind]) for kind in FEATURES}


def save(name, weights):
    text = json.dumps(weights, ensure_ascii=False, separators=(",", ":"))
    files("prudent.readers").joinpath(f"{name}.json").write_text(text + "\n", "utf-8")
    print(f"{sum(map(len, weights.values())):,} features, {len(text.encode()) / 1000:.0f} kB")


def main():
    data, chance = parser(__doc__).parse_args().data, random.Random(0)
    rows = [*exchanges("train"), *public_answers(data, chance)]
    save("assertions", fitted_weights(rows, chance))


if __name__ == "__main__":
    main()
