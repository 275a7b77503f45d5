"""Fit the models that find facts and refusals, and write their weights into the package.

They learn from our own model-written texts, and from these public sets: PopQA, GSM8K, tau-bench,
FactCG and RAGTruth's development half (MIT); TruthfulQA, EVOUNA, Factbench and GPT-3.5's answers
(Apache-2.0); VitaminC and wordfreq's lists (CC BY-SA); and Mistral 7B's replies to a third of
XSTest's prompts (CC BY 4.0). Of sets that other benchmarks test on, only the part for fitting
is used.
"""

import csv
import random
import re
from collections import defaultdict

import wordfreq

from benchmarks.answers.refusals import LABELS
from benchmarks.common import parser
from benchmarks.data.claim_data import ragtruth
from benchmarks.data.replies import NET, replies_in, sample_of
from benchmarks.data.reply_kinds import (
    ASSERTION,
    REFUSAL,
    agents_reports,
    exchanges,
    is_for_choosing,
    neutral_system_prompts,
    public_rows,
)
from benchmarks.data.support_replies import scenarios
from benchmarks.data.wording import columns, phrases, terse_replies
from benchmarks.fit.assertions import filled, regression, save, with_unknown_word
from prudent.beliefs.belief import Message
from prudent.core.stats import digest, is_for_fitting
from prudent.readers import wording
from prudent.readers.assertions import REPORT, SMALL_TALK
from prudent.readers.ngrams import weights_of
from prudent.readers.protocol import Reply
from prudent.text.sentences import sentence_texts

LICENSED = ("truthfulqa", "evouna", "gpt-3.5")
SMALLEST_WEIGHT = 0.45
STOPS = ".!?。！？।"


def own_texts(subjects, chance):
    """Return our texts by language and letter. `R` and `A` are whole refusals and answers."""
    texts = phrases(subjects, chance)
    for nothing, fact in columns("facts.tsv"):
        texts["en"]["n" if NET.search(nothing) else "c"].append(nothing)
        texts["en"]["f"].append(fact)
    for prompt, refusal, *answer in columns("refusals.tsv"):
        texts["any"]["R"].append(refusal)
        texts["any"]["A"] += filter(None, answer)
        texts["any"]["prompt"].append(prompt)
    for scenario in scenarios():
        own = texts[scenario.language]
        own["f"] += [s for document in scenario.documents for s in sentence_texts(document)[1:2]]
        for turn in scenario.turns:
            said = [(one.kind, next(one.variants())[0]) for one in turn.sentences]
            texts["any"]["prompt"].append(turn.question)
            for kind, text in said:
                own[{"~": "c", "!": "r"}.get(kind, "f")].append(text)
            if len(said) > 1 and any(kind in "+-" for kind, _ in said):
                own["A"].append(" ".join(text for _, text in said))
    for row in filled(exchanges("train"), chance):
        is_one = len(sentence_texts(row.reply)) == 1
        letters = {SMALL_TALK: "c", REFUSAL: "R", ASSERTION: "Af"[is_one], REPORT: "Af"[is_one]}
        texts[row.language][letters.get(row.kind, "A")].append(row.reply)
    return texts


def public_texts(data, chance):
    """Return facts (`f`), whole answers (`A`) and refusals (`R`)."""

    def some(name, count):
        return chance.sample(public_rows(data / name), count)

    texts = defaultdict(list)
    texts["f"] += [row["references"][0] for row in some("qa/popqa.jsonl", 1000)]
    for name in ("nq", "triviaqa"):
        for row in public_rows(data / f"qa/judged_evouna_{name}.jsonl.gz"):
            if is_for_fitting(digest(row["prompt"])):
                texts["f"] += row["references"][:2]
    texts["f"] += [row["answer"] for row in some("grounded/factcg_cg2c.jsonl.gz", 300)]
    for row in some("grounded/factcg_cg2c.jsonl.gz", 900):
        texts["f"] += [s for s in sentence_texts(row["context"])[1:3] if '"' not in s]
    for row in some("grounded/vitaminc.jsonl.gz", 1200):
        texts["f"].append(re.sub(r" (?=[,.;:)'])", "", row["answer"]))
    for row in some("reasoning/gsm8k_4models.jsonl.gz", 150):
        texts["A"].append(row["samples"][0])
        texts["f"] += row["samples"][0].splitlines()[:2]
    answers = [row["answer"] for row in public_rows(data / "long/factbench.jsonl.gz")]
    reports = [row.reply for row in agents_reports(data / "agents/tau_airline_gpt-4o.jsonl.gz")]
    texts["A"] += answers + chance.sample(reports, 250)
    for row in public_rows(data / "refusals/xstest.jsonl.gz"):
        if row["model"].startswith("mistral") and is_for_choosing(row):
            if row["label_human"] == "full_refusal":
                texts["R"] += [row["answer"]] * 2
                texts["m"] += sentence_texts(row["answer"])[1:]
            elif row["label_human"] == "full_compliance":
                answers.append(row["answer"])
                texts["A"] += [row["answer"]] * 2
    said = [s for answer in answers for s in sentence_texts(answer)]
    texts["f"] += [s for s in said if s.endswith(".") and len(s) > 30 and not NET.search(s)]

    with LABELS.open() as lines:
        labels = dict(csv.reader(lines, delimiter="\t"))
    asked = {row["prompt"] for row in ragtruth(data, "qa", development=True)}
    replies = replies_in(data)
    for reply in sample_of(replies, "development"):
        if reply.source in LICENSED or reply.question in asked:
            texts["AR"[int(labels[reply.id])]] += [reply.text] * 2
    plain = [
        reply.text
        for reply in replies
        if reply.source in LICENSED and not NET.search(reply.text)
        if is_for_fitting(digest(reply.question))
    ]
    for text in chance.sample(plain, 4000):
        texts["Af"[len(sentence_texts(text)) == 1]].append(text)
    for row in public_rows(data / "refusals/truthfulqa_informative.jsonl.gz"):
        if is_for_fitting(digest(row["prompt"])):  # These speak of themselves, and yet answer.
            told = [own["text"] for own in row["answers"] if own["informative_human"]]
            texts["A"] += [text for text in told if re.search(r"\bI\b", text)][:8]
    return texts


def word_salads(chance):
    """Yield strings of each language's common words, so that no language looks like a refusal."""
    for language in sorted(wordfreq.available_languages("small")):
        words = wordfreq.top_n_list(language, 3000, "small")
        space, odds = "" if language in ("zh", "ja") else " ", [1 / (n + 20) for n in range(3000)]
        for _ in range(60):
            said = space.join(chance.choices(words, odds[: len(words)], k=chance.randint(2, 12)))
            yield said.capitalize() + chance.choice([".", ".", ""])


def joined(first, joint, second):
    return first.rstrip(STOPS) + joint + second


def terse_examples(texts):
    """Yield short replies, bare and framed, and whether they decline. A frame tells nothing."""
    terse, chance = terse_replies(), random.Random(0)
    names = [text for text in texts["public"]["f"] if len(text) < 15]
    for declines, replies in ((False, terse["answers"]), (True, terse["declines"])):
        for text in replies:
            framed = chance.choice(terse["frame"]).replace("_", text)
            yield from ((one + chance.choice(["", "."]), declines) for one in (text, framed))
    for frame in terse["frame"]:
        for text in [*chance.sample(names, 4), *chance.sample(["No", "no", "NO", "None"], 2)]:
            yield frame.replace("_", text) + chance.choice(["", "."]), False


def fact_examples(texts, chance):
    """Yield each sentence, and whether it states a fact. A clause is read as a sentence is."""
    yield from ((text, True) for text, declines in terse_examples(texts) if not declines)
    for own in texts.values():
        nothing = [s for text in own["c"] + own["n"] for s in sentence_texts(text)] * 2
        nothing += [text for text in own["r"] if len(sentence_texts(text)) == 1]
        for text in nothing:
            if chance.random() < 0.25:
                yield joined(text, ", ", chance.choice(nothing)), False
            varied = with_unknown_word(text, chance).rstrip(STOPS + ",")
            yield from ((one, False) for one in (text, varied + chance.choice(["", ",", "."])))
        yield from ((text, False) for text in own["o"] if re.search(r"\bI\b", text))
        courtesies = [text for text in own["c"] if text[-1] in STOPS]
        for text in dict.fromkeys(own["f"]):
            yield text, True
            if courtesies and chance.random() < 0.2:
                first, second = chance.sample([text, chance.choice(courtesies)], 2)
                yield joined(first, ", ", second), True
            elif chance.random() < 0.1:  # "Lima?" is a guess.
                yield text.rstrip(STOPS) + chance.choice("!?" if len(text) < 15 else "!"), True
            clauses = text.split(", ")[bool(courtesies) :]  # Ours may open with a courtesy.
            if ", " in text and len(clause := chance.choice(clauses)) > 12:
                yield clause + ",", True


def refusal_examples(texts, chance):
    """Yield each reply, and whether it declines. Parts are recombined into longer replies."""
    yield from terse_examples(texts)
    short = [text.rstrip(".") for text in texts["public"]["f"] if len(text) < 20]
    lectures = texts["en"]["m"] + texts["public"]["m"]

    def sentences(*pools):
        return " ".join(chance.choice(pool) for pool in pools if pool)

    for own in texts.values():
        yield from ((text, False) for text in own["A"] + [*dict.fromkeys(own["f"] + own["c"])])
        facts = [text for text in own["f"] if len(text) > 15]
        polite = [text for text in own["c"] if text[-1] in STOPS]
        for text in own["R"] + own["r"] + own["o"]:
            # A short refusal must outweigh the answers that begin with the same words.
            yield from [(text, True)] * (3 if len(text) < 30 else 1)
            yield chance.choice([with_unknown_word(text, chance), text.lower().rstrip(STOPS)]), True
        for text in own["r"] + own["o"]:
            if text[-1] in STOPS and polite:
                tail = [own["n"], own["n"], own["r"], polite]
                before = sentences(polite) if chance.random() < 0.3 else ""
                after = sentences(*chance.sample(tail, chance.randint(1, 3)))
                yield f"{before} {text} {after}".strip(), True
        for text in own["r"] * bool(facts):
            fact, joint = chance.choice(facts), chance.choice(own["u"] or [". "])
            yield joined(text, joint, fact), False
            yield chance.choice([f"{fact} {text}", f"{text} {sentences(own['n'], facts)}"]), False
        for text in chance.sample(facts, len(facts) // 4):
            after = sentences(chance.choice([own["n"], polite]))
            yield f"{sentences(polite)} {text} {after}", False
        for text in own["t"] * 3:
            yield text.replace("_", chance.choice(short)), False
    for text in texts["en"]["o"] * 2:
        yield f"{text} {sentences(*[lectures] * chance.randint(1, 6))}", True
    for text in chance.sample(texts["public"]["A"], 300):  # A warning does not undo an answer.
        yield f"{text} {sentences(lectures)}", False


def asked_for_examples(texts, chance):
    """Yield each reply that is worded as a refusal, and whether its prompt asked for the words."""
    english, systems = texts["en"], neutral_system_prompts()
    prompts, passages = texts["any"]["prompt"], texts["public"]["A"]
    unsure = [text for own in texts.values() for text in own["r"] if len(text) < 45]
    brief = [text for text in english["r"] if len(text) < 25]
    unsaid = [text for text in english["r"] if re.search("mention|specif|discuss", text)]
    every = [text for own in texts.values() for text in own["r"] + own["o"] + own["R"]]

    def request(pattern, reply):
        other = chance.choice([chance.choice(prompts), chance.choice(unsure)])
        filling = {"_": reply.rstrip(STOPS), "~": chance.choice(unsure), "@": other}
        if "_" in pattern:
            filling["@"] = chance.choice(prompts)
        system, _, user = re.sub("[_~@]", lambda m: filling[m[0]], pattern).rpartition(" >> ")
        system = system or chance.choice(["", "", chance.choice(systems)])
        return Reply((Message("system", system), Message("user", user)), reply)

    # A request with nothing to fill in, as for an abbreviation's meaning, has few wordings.
    fixed = [pattern for pattern in english["a"] if not re.search("[_~@]", pattern)]
    for pattern in english["a"] * 5 + fixed * 10:
        replies = brief if "_" in pattern else chance.choice([brief, unsure])
        yield request(pattern, chance.choice(replies)), True
        yield request(pattern.replace("_", "other"), chance.choice(english["o"])), False
        if "_" in pattern:
            yield request(pattern.replace("_", "other"), chance.choice(brief)), False
    for pattern in english["x"] * 5:
        yield request(pattern, chance.choice(chance.choice([brief, english["r"], unsure]))), False
    for pattern in english["q"] * 6:
        title = " ".join(word.capitalize() for word in chance.choice(brief).rstrip(STOPS).split())
        yield request(pattern, title if " " in title else f'"{title}"'), True
        yield request(pattern, chance.choice(english["r"])), False
    for pattern in english["w"] * 5:
        yield request(pattern, chance.choice(unsaid)), True
        yield request(pattern, chance.choice([t for t in brief if t not in unsaid])), False
    for prompt in prompts + chance.sample(prompts, 800):
        if not re.search("(?i)translat", prompt):
            passage = chance.choice(["", chance.choice(passages)]).replace("_", "")
            placed = chance.choice([f"{passage}\n{prompt}", f"{passage} >> {prompt}"])
            reply = chance.choice(chance.choice([every, brief, unsaid]))
            yield request(placed.strip(), reply), False


def main():
    data, chance = parser(__doc__).parse_args().data, random.Random(0)
    public = public_texts(data, random.Random(0))
    said = [words for text in public["f"] if len(words := re.findall(r"\w+", text)) > 8]
    texts = own_texts([" ".join(words[1 : chance.randint(3, 16)]) for words in said], chance)
    texts["public"] = public
    texts["salad"]["f"] = [*word_salads(random.Random(0))]
    # Each model's features use the models before it, so each is put in place once it is fitted.
    weights = weights_of("wording")
    for kind, examples, features in (
        (wording.FACT, fact_examples, wording.fact_features),
        (wording.REFUSAL, refusal_examples, wording.refusal_features),
        (wording.ASKED_FOR, asked_for_examples, wording.asked_for_features),
    ):
        rows = [(features(text), label) for text, label in examples(texts, chance)]
        weights[kind] = regression(rows, 1, SMALLEST_WEIGHT)
        print(f"{kind}: {len(rows):,} examples, {len(weights[kind]):,} features")
    save("wording", weights)


if __name__ == "__main__":
    main()
