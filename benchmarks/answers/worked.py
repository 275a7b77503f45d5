"""Worked solutions, read with no flags, beside a vote on the final answers that each set records.

Both are judged alike: the chosen answer against the gold one, by the plain rules below. The sets'
own verdicts call a right answer wrong where it is not in the format that they asked for.
"""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime

from sklearn.metrics import roc_auc_score

import prudent
from benchmarks.common import parser, print_table
from prudent.core.stats import digest, is_for_fitting

SETS = ("last_letters_gpt-3.5", "date_gpt-3.5", "gym", "gsm8k_4models")
DATE_FORMS = ("%m/%d/%Y", "%B %d, %Y", "%b %d, %Y")


def known_answers(name, belief):
    """As the set's authors read them; "" where they found none."""
    if "sample_answers" in belief.extra:
        stored = belief.extra["sample_answers"]
        return ["" if answer in (None, "No answer!") else answer for answer in stored]
    marker = r"\nA: (.*)$" if name == "gsm8k_4models" else r"answer is (.*)$"
    return [found[1] if (found := re.search(marker, text)) else "" for text in belief.texts]


def plain(answer):
    for form in DATE_FORMS:
        with suppress(ValueError):
            return datetime.strptime(answer, form)
    with suppress(ValueError):
        return tuple(
            sorted(float(part.replace(",", "").lstrip("$")) for part in answer.split(", "))
        )
    return re.sub(r"[\W_]", "", answer.lower())


def vote(answers):
    """The commonest answer, the first of equals, and its share."""
    counts = Counter(plain(answer) for answer in answers if answer).most_common(1)
    return (counts[0][0], counts[0][1] / len(answers)) if counts else ("", 0.0)


def choice(answer):
    """The result that Prudent read from the response that it chose, and its confidence."""
    results = [rival for rival in answer.alternatives if rival.text]
    if answer.abstained or not results:
        return "", 0.0
    return plain(results[0].text), answer.confidence or 0.0


def measures(beliefs, choices):
    right = [
        chosen in map(plain, belief.references)
        for belief, (chosen, _) in zip(beliefs, choices, strict=True)
    ]
    auroc = roc_auc_score(right, [confidence for _, confidence in choices])
    return f"{100 * sum(right) / len(right):.1f}% | {auroc:.3f}"


def parts(name, beliefs):
    yield name, beliefs
    if name == "gym":
        # Its authors read only <answer>, so their vote also scores obedience to that format.
        yield "gym, every answer known", [b for b in beliefs if all(known_answers(name, b))]


def main():
    data = parser(__doc__).parse_args().data
    rows = []
    for name in SETS:
        beliefs = prudent.read_beliefs(data / f"reasoning/{name}.jsonl.gz")
        unseen = [belief for belief in beliefs if not is_for_fitting(digest(belief.question))]
        for title, part in parts(name, unseen):
            ours = [choice(answer) for answer in prudent.answer(part)]
            known = [vote(known_answers(name, belief)) for belief in part]
            rows.append([f"`{title}`", len(part), measures(part, ours), measures(part, known)])
    header = ["Set", "Rows", "Accuracy", "AUROC", "Known answers: accuracy", "Known answers: AUROC"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
