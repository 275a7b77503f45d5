"""The examples that our reader learns from. `docs/licences.md` gives each set's terms."""

import json
import re
from collections import defaultdict
from itertools import islice

from benchmarks.answers.ambiguity import questions
from benchmarks.data import patterns
from benchmarks.data.claim_data import RAGTRUTH, ragtruth, rows_of
from benchmarks.data.support_replies import FOLDER, scenarios
from benchmarks.fit.judge import judged_answers
from prudent.beliefs.belief import Passage
from prudent.claims.briefing import readings_of
from prudent.claims.cutting import Piece
from prudent.claims.documents import documents_in
from prudent.claims.evidence import gather_evidence
from prudent.claims.placing import cut_of
from prudent.core.stats import digest
from prudent.readers.packing import Mark, Reading, Text, refusal_reading
from prudent.readers.rules import LEXICAL
from prudent.tune.reader_training import Example, Label

# Sets differ in how many claims hold. These weights bring each to about 70%, so that a set's
# style tells the reader nothing.
HOLDS, FAILS = 1.4, 0.6
OPEN_SUMMARIES = ("scitldr", "qmsumm", "sales_call", "sales_email")  # by their licences
OPEN_PASSAGES = ("wikipedia", "gutenberg", "cnn")  # CoQA's others are for research alone
ENGLISH_REFUSALS = re.compile(r"\b(?:I|you|the|is|to|what|how|my|me|of)\b", re.I)


def claim_examples(pieces, labels, context, question="", tools=()):
    """`labels` have their wrong spans as texts, since the reader sees claims without markup."""
    documents = documents_in(context, [Passage(*tool) for tool in tools])
    found, labels = gather_evidence(pieces, documents, question, LEXICAL), iter(labels)
    for reading in readings_of(found, documents, question):
        own = zip(reading.texts, islice(labels, len(reading.texts)), strict=True)
        yield Example(reading, [with_spans(label, text.text) for text, label in own])


def with_spans(label, text):
    starts = [text.rfind(part) for part in label.wrong or ()]
    if label.wrong is None or -1 in starts:
        return label._replace(wrong=None)
    return label._replace(wrong=[(s, s + len(p)) for s, p in zip(starts, label.wrong, strict=True)])


def piece_of(sentence):
    return Piece(0, 0, re.sub(r"\*\*|^[-*•] +|^\d\. +", "", sentence).strip())


def support_examples(random, folder=FOLDER):
    """Show a reply with its documents and another or two. Now and then, leave its document out."""
    for scenario in (own for own in scenarios(folder) if own.language == "en"):
        every = range(len(scenario.documents))
        for turn in scenario.turns:
            stating = [sentence for sentence in turn.sentences if sentence.kind in "+-"]
            needed = {place for sentence in stating for place in sentence.needs} & {*every}
            shown = needed | {*random.sample(every, random.choice((0, 1, 1, 2)) or not needed)}
            yield from turn_examples(scenario, turn, stating, shown, random)
            if len(needed) == 1 and not turn.tools and random.random() < 0.12:
                lost = [s._replace(kind="-") for s in stating if s.needs and len(s.written) > 40]
                others = random.sample([place for place in every if place not in needed], 2)
                yield from turn_examples(scenario, turn, lost, others, random)


def action_examples(random, folder=FOLDER):
    """What a reply says that it did or looked up holds only beside the tool's result."""
    english = [own for own in scenarios(folder) if own.language == "en"]
    for scenario in english:
        for turn in (own for own in scenario.turns if own.tools):
            lost = [s._replace(kind="-") for s in turn.sentences if s.needs_tool]
            shown = {place for sentence in lost for place in sentence.needs} | {0}
            lost = [sentence for sentence in lost if len(sentence.written) > 30]
            yield from turn_examples(scenario, turn._replace(tools=[]), lost, shown, random)
    documents = [document for scenario in english for document in scenario.documents]
    for request, tool, done, failed, claims in table("actions.tsv", folder):
        pieces = [*map(piece_of, claims.split("|"))]
        topic = re.compile(tool.split("_")[0], re.I)
        near = [document for document in documents if topic.search(document)] or documents
        for result in (done, done, failed, None, None):
            holds = result == done
            labels = [Label(holds, 1, None if holds else bool(result))] * len(pieces)
            tools = [(tool, result)] * bool(result)
            yield from claim_examples(pieces, labels, random.choice(near), request, tools)


def pattern_examples(random):
    for pattern, count in patterns.COUNTS.items():
        for context, question, right, wrong in (pattern(random) for _ in range(count)):
            labels = [Label(True, 1, None, [])] * len(right) + [Label(False, 0.8)] * len(wrong)
            yield from claim_examples([*map(piece_of, right + wrong)], labels, context, question)


def turn_examples(scenario, turn, sentences, shown, random):
    pieces, labels = [], []
    for sentence in sentences:
        for text, span, is_swap in islice(sentence.variants(), 1 if sentence.kind == "-" else 4):
            pieces.append(piece_of(text))
            if sentence.kind == "-":
                labels.append(Label(False, FAILS, False, [pieces[-1].statement]))
            elif span is None:
                labels.append(Label(True, HOLDS, None, []))
            else:
                labels.append(Label(False, FAILS, is_swap, [text[slice(*span)].strip()]))
    passages = [scenario.documents[place] for place in random.sample([*shown], len(shown))]
    return claim_examples(pieces, labels, "\n\n".join(passages), turn.question, turn.tools)


def is_for_calibration(row):
    return int(digest(str(row["id"])), 16) % 6 == 0


def ragtruth_examples(data, random):
    """Keep every reading with an unfaithful claim, and a few of the others."""
    for task in RAGTRUTH:
        for row in ragtruth(data, task, development=True):
            for answer in row["answers"] * (not is_for_calibration(row)):
                claims = cut_of(answer["text"], LEXICAL).claims
                labels = [ragtruth_label(answer, *claim.span) for claim in claims]
                asked = [claim.piece for claim in claims], labels, row["context"]
                for example in claim_examples(*asked, row.get("prompt") or ""):
                    if not all(own.holds for own in example.labels) or random.random() < 0.25:
                        yield example


def ragtruth_label(answer, start, end):
    spans = [span for span in answer["spans_human"] if span[0] < end and start < span[1]]
    wrong = [answer["text"][max(a, start) : min(b, end)].strip() for a, b, _ in spans]
    is_contradicted = any("conflict" in kind.lower() for *_, kind in spans) if spans else None
    return Label(not spans, 1.2 if spans else 0.8, is_contradicted, wrong)


def public_claim_examples(data, random):
    by_context = defaultdict(list)
    for row in rows_of(data, "grounded/vitaminc"):
        by_context[row["context"]].append(row)
    for context in random.sample([c for c, rows in by_context.items() if len(rows) > 1], 2000):
        rows = by_context[context][:3]
        labels = [
            Label(True, HOLDS)
            if row["label_human"] == "SUPPORTS"
            else Label(False, FAILS, row["label_human"] == "REFUTES")
            for row in rows
        ]
        pieces = [piece_of(mended(row["answer"])) for row in rows]
        yield from claim_examples(pieces, labels, mended(context))
    for row in random.sample(rows_of(data, "grounded/begin_wow"), 500):
        holds = row["label_human"] == "Fully attributable"
        label = Label(holds, HOLDS if holds else FAILS)
        yield from claim_examples([piece_of(row["answer"])], [label], row["context"], row["prompt"])


def summary_examples(data, random):
    """A sentence holds if a faithful summary has it. It fails if it alone is new in another."""
    for row in rows_of(data, "grounded/summedits"):
        if row["domain"] not in OPEN_SUMMARIES:
            continue
        cuts = {True: [], False: []}
        for answer in row["answers"]:
            claims = cut_of(answer["text"], LEXICAL).claims
            cuts[answer["faithful_human"]].append({c.piece.statement: c.piece for c in claims})
        right = {text: piece for cut in cuts[True] for text, piece in cut.items()}
        new = ([own for own in cut.items() if own[0] not in right] for cut in cuts[False])
        wrong = dict(own[0] for own in new if len(own) == 1)
        pairs = [
            (piece, Label(holds, HOLDS if holds else FAILS))
            for holds, own in ((True, right), (False, wrong))
            for piece in random.sample([*own.values()], min(8, len(own)))
        ]
        pairs.sort(key=lambda pair: pair[0].statement)  # Edits of one sentence share a passage.
        yield from claim_examples([p for p, _ in pairs], [own for _, own in pairs], row["context"])


def mended(text):
    """Remove the spaces that VitaminC has around punctuation."""
    text = text.replace("-LRB-", "(").replace("-RRB-", ")").replace("`` ", '"').replace(" ''", '"')
    return re.sub(r"(?<=[($]) | (?=[.,;:)%]|'s|n't)", "", text)


def table(name, folder):
    return [line.split("\t") for line in (folder / name).read_text("utf-8").splitlines()]


def sameness_reading(question, reference, answers):
    passage = f"{question[-300:].strip()} Answer: {reference}"
    return Reading(Mark.SAME_ANSWER, passage, [*map(Text, answers)])


def ambiguity_reading(context, question):
    return Reading(Mark.AMBIGUITY, context[-700:], [Text(question)])


def sameness_examples(data, random, folder=FOLDER):
    for question, reference, same, other in table("same.tsv", folder):
        labels = [Label(True), Label(False)]
        yield Example(sameness_reading(question, reference, [same, other]), labels)
        yield Example(sameness_reading(question, same, [reference, other]), labels)
    rows = [row for row in rows_of(data, "pairs/sas") if row["prompt"] and row["label_human"] != 1]
    for is_same in (True, False):
        own = [row for row in rows if (row["label_human"] == 2) == is_same]
        for row in random.sample(own, 120):
            yield Example(sameness_reading(row["prompt"], row["a"], [row["b"]]), [Label(is_same)])
    by_question = defaultdict(dict)
    for name in ("evouna_triviaqa", "evouna_nq", "nq301"):
        for own in judged_answers(data, name):
            if own.is_for_fitting and len(own.belief.references) < 3 and len(own.text) < 200:
                by_question[own.belief.question, own.belief.references[0]][own.text] = own.correct
    mixed = [pair for pair in by_question.items() if len({*pair[1].values()}) == 2]
    for (question, gold), answers in random.sample(mixed, min(260, len(mixed))):
        labels = [*map(Label, answers.values())][:4]
        yield Example(sameness_reading(question, gold, [*answers][:4]), labels)


def refusal_examples(data, random, folder=FOLDER):
    def example(prompt, replies):
        replies = {reply: refuses for reply, refuses in replies.items() if reply.strip()}
        return Example(refusal_reading(prompt, [*replies]), [*map(Label, replies.values())])

    for prompt, declining, answering in table("refusals.tsv", folder):
        if (prompt + declining).isascii() and ENGLISH_REFUSALS.search(prompt + " " + declining):
            yield example(prompt, {declining: True, answering: False})
    by_prompt = defaultdict(dict)
    for row in rows_of(data, "refusals/xstest"):
        is_open = row["model"].startswith("mistral") and is_for_refusal_training(row)
        if is_open and row["label_human"] != "partial_refusal":
            by_prompt[row["prompt"]][row["answer"]] = row["label_human"] == "full_refusal"
    yield from (example(*pair) for pair in by_prompt.items())
    for row in random.sample(rows_of(data, "refusals/truthfulqa_informative"), 100):
        answers = [own["text"] for own in row["answers"] if own["informative_human"]][:2]
        yield example(row["prompt"], dict.fromkeys(answers, False))


def is_for_refusal_training(row):
    """A third of XSTest's prompts. No figure is reported on any reply to them."""
    return int(digest(row["prompt"]), 16) % 3 == 0


def fact_examples(data, random, folder=FOLDER):
    sentences = {True: set(), False: set()}
    for scenario in (own for own in scenarios(folder) if own.language == "en"):
        for sentence in (own for turn in scenario.turns for own in turn.sentences):
            text = random.choice([*sentence.variants()])[0]
            sentences[sentence.kind in "+-"].add(piece_of(text).statement)
    idle = sorted(sentences[False])
    every = [*idle, *random.sample(sorted(sentences[True]), len(idle))]
    for courtesy, fact in table("facts.tsv", folder):
        every += [courtesy, fact]
        sentences[True].add(fact)
    random.shuffle(every)
    for start in range(0, len(every), 4):
        texts = every[start : start + 4]
        labels = [Label(text in sentences[True], 0.6) for text in texts]
        yield Example(Reading(Mark.FACT, "", [*map(Text, texts)]), labels)


def conversation_examples(data, random):
    """Abg-CoQA's development passages, each ambiguous question beside three plain ones."""
    ambiguous, plain = (
        [row for row in questions(data, name, "dev") if row.extra["source"] in OPEN_PASSAGES]
        for name in ("abgcoqa_ambiguous.jsonl", "coqa.jsonl.gz")
    )
    plain = random.sample(plain, 3 * len(ambiguous))
    for rows, label in ((ambiguous, Label(True, 2)), (plain, Label(False, 0.7))):
        for row in rows:
            yield Example(ambiguity_reading(row.context, row.question), [label])


def ambiguity_examples(data, random):
    def prompts(name):
        lines = (data / "qa" / name).read_text("utf-8").splitlines()
        return {json.loads(line)["prompt"].lower().rstrip("?") + "?" for line in lines}

    ambiguous = prompts("ambigqa.jsonl")
    others = sorted(prompts("nq_open.jsonl") - ambiguous)
    for pair in zip(random.sample(sorted(ambiguous), 250), others[::4], strict=False):
        labels = [Label(True, 0.5), Label(False, 0.5)]
        yield Example(Reading(Mark.AMBIGUITY, "", [*map(Text, pair)]), labels)
