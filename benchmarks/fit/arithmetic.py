"""Fit the chance that a figure was rightly worked out, and write the weights into the package.

It learns from the model-written support replies, in which a sentence has right and wrong figures,
and from sums that are made from templates. It is tested on three folds of the replies' domains.
"""

import json
import random
import zlib
from collections import defaultdict
from importlib.resources import files

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

from benchmarks.common import parser, print_table
from benchmarks.data.reader_examples import piece_of
from benchmarks.data.support_replies import Scenario, Sentence, Turn, scenarios
from prudent.beliefs.belief import Passage
from prudent.claims.arithmetic import LIKELY, OPERATIONS, WORKING, chance_of, puzzles
from prudent.claims.documents import documents_in
from prudent.claims.evidence import gather_evidence
from prudent.claims.terms import terms_of
from prudent.readers.rules import LEXICAL

FOLDS, FEWEST_USES = 3, 8
RIDGE, WORD_RIDGE, EXPLAINING = 0.5, 8, 0.5
RIGHT_SHARE = 0.75  # of the figures that some expression gives, in real replies


# A sentence that shows its working, its result, and the results of slips.
WORKINGS = {
    "{n} {x}s at {a} plus a {y} at {b}": "n*a+b n*(a+b) a+b n*a a+n*b n*a-b",
    "{n} {x}s at {a} each and {m} {y}s at {b} each": "n*a+m*b a+b n*a+b a+m*b m*a+n*b (n+m)*a",
    "{a} for the {x} and {n} {y}s at {b}": "a+n*b n*(a+b) a+b n*b n*a+b",
    "{a} for the {x}, {b} for the {y} and {c} for delivery": "a+b+c a+b a+c a+b-c a+b+b",
    "{n} {x}s at {a}, less your {b} voucher,": "n*a-b n*a+b n*(a-b) n*a a-b",
    "{a} minus the {b} fee": "a-b a+b",
    "{a} plus the {b} fee": "a+b a-b",
    "{n} {x}s at {a} each": "n*a a*(n+1) a*(n-1)",
}
RESULTS = "comes to", "is", "makes", "adds up to", "gives a total of", "works out at"
THINGS = ["ticket", "lesson", "night", "chair", "filter", "pass", "class", "box", "seat", "meal"]


def worked_scenarios(count=160):
    luck = random.Random(0)
    for number in range(count):
        wording, sums = luck.choice([*WORKINGS.items()])
        (n, m), (x, y) = luck.sample(range(2, 7), 2), luck.sample(THINGS, 2)
        prices = {
            "a": luck.randrange(20, 90),
            "b": luck.randrange(7, 20),
            "c": luck.randrange(3, 7),
        }
        right, *slips = (eval(own, prices | {"n": n, "m": m}) for own in sums.split())
        sign = luck.choice("$€£")
        said = {name: f"{sign}{price}" for name, price in prices.items()}
        documents = [f"A {x} costs {said['a']}. A {y} costs {said['b']}. Delivery is {said['c']}."]
        result = f"{luck.choice(RESULTS)} {sign}[[{right}|{luck.choice(slips)}]]."
        reply = Sentence("+", [0], f"{wording.format(n=n, m=m, x=x, y=y, **said)} {result}", False)
        asked = f"What would {n} {x}s and {m} {y}s be?" if number % 2 else "What do I owe?"
        yield Scenario("", "en", documents, [Turn(asked, [], [reply])])


def labelled(scenario, turn):
    """Yield a puzzle for each figure that is not simply stated, with whether it is right."""
    needed = sorted({place for own in turn.sentences for place in own.needs})
    shown = [text for place, text in enumerate(scenario.documents) if place in needed]
    documents = documents_in("\n\n".join(shown), [Passage(*tool) for tool in turn.tools])
    asked, earlier = terms_of(turn.question, documents.language), []
    for sentence in (own for own in turn.sentences if own.kind == "+"):
        pieces = [piece_of(text) for text, *_ in sentence.variants()]
        found = gather_evidence(pieces, documents, turn.question, LEXICAL)
        right = found[0].said.content
        for own in found:
            claim, source = own.said.content, documents.source
            wanted = [
                f for f in claim.figures if not (f.is_among(asked.figures) or source.states(f))
            ]
            wanted = wanted or [*claim.figures[-1:]] * bool(own.match.features.rival)
            has_rival = own.match.against is not None
            for figure, puzzle in puzzles(wanted, claim, earlier, asked, source, has_rival):
                is_right = figure.key in {f.key for f in right.figures}
                if own is found[0] or not is_right:
                    yield puzzle, is_right
        earlier.append(right)


def fitted(examples):
    """A right figure should get much of the weight, and that share should tell right from wrong."""
    examples = [own for own in examples if any(fits for _, fits in own[0].expressions)]
    found, right = zip(*examples, strict=True)
    right = np.array(right)
    owners = np.repeat(np.arange(len(found)), [len(own.expressions) for own in found])
    listed, fits = zip(*(pair for own in found for pair in own.expressions), strict=True)
    (names, features), fits = counted(listed), np.array(fits)
    (words, hints), (others, traits) = (
        counted([getattr(own, part) for own in found], FEWEST_USES) for part in ("words", "traits")
    )
    operations = features[:, [*map(names.index, OPERATIONS)]].toarray()
    hinted = [f"{name} with {word}" for word in words for name in OPERATIONS]
    every, edges = (
        [*names, *hinted, *others, "power", "power with working"],
        np.cumsum([*map(len, (names, hinted, others))]),
    )
    ridge = np.array([WORD_RIDGE if n in hinted or "says " in n else RIDGE for n in every])
    worth = np.where(right, RIGHT_SHARE / right.mean(), (1 - RIGHT_SHARE) / (1 - right.mean()))
    has_working = np.array([WORKING in own.traits for own in found], int)
    summed = csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))

    def loss(weights):
        plain, by_word, prior, powers = np.split(weights, edges)
        power = powers[has_working]
        leaning = hints @ by_word.reshape(len(words), -1)
        mass = np.exp(features @ plain + np.einsum("eo,eo->e", operations, leaning[owners]))
        own, total = summed @ (mass * fits), summed @ mass
        shares = np.log(own / total)
        logits = traits @ prior + power * shares
        value = (
            worth @ np.logaddexp(0, np.where(right, -logits, logits)) - EXPLAINING * right @ shares
        )
        by_logit = worth * (expit(logits) - right)
        by_share = by_logit * power - EXPLAINING * right
        by_score = by_share[owners] * mass * (fits / own[owners] - 1 / total[owners])
        by_leaning = hints.T @ (summed @ (operations * by_score[:, None]))
        slopes = (
            features.T @ by_score,
            by_leaning.ravel(),
            traits.T @ by_logit,
            np.bincount(has_working, by_logit * shares),
        )
        return value + ridge @ weights**2, np.hstack(slopes) + 2 * ridge * weights

    best = minimize(
        loss, np.zeros(len(every)), jac=True, method="L-BFGS-B", options={"maxiter": 60}
    )
    rounded = zip(every, best.x.round(2).tolist(), strict=True)
    return {name: weight for name, weight in rounded if abs(weight) > 0.04 or name not in hinted}


def counted(lists, fewest=1):
    """Return the names that enough of the lists have, and how often each list has each."""
    counter = CountVectorizer(analyzer=list, min_df=fewest, dtype=float)
    counts = counter.fit_transform(lists)
    return counter.get_feature_names_out().tolist(), counts


def examples_in(scenario):
    return [example for turn in scenario.turns for example in labelled(scenario, turn)]


def main():
    parser(__doc__, data=False).parse_args()
    folds, found = defaultdict(list), []
    for scenario in scenarios():
        folds[zlib.crc32(scenario.domain.encode()) % FOLDS] += examples_in(scenario)
    worked = [example for scenario in worked_scenarios() for example in examples_in(scenario)]
    for fold, held in folds.items():
        weights = fitted(worked + [e for other in folds if other != fold for e in folds[other]])
        found += [(chance_of(puzzle, weights), is_right) for puzzle, is_right in held]
    chances, right = map(np.array, zip(*found, strict=True))
    print(f"AUROC {roc_auc_score(right, chances):.3f}")
    print_table(
        ["Figures", "Count", "Some expression gives it", f"Over {LIKELY}", "Over 0.7"],
        (
            [name, own.sum(), *(f"{np.mean(chances[own] > bar):.0%}" for bar in (0, LIKELY, 0.7))]
            for name, own in (("Right", right), ("Wrong", ~right))
        ),
    )
    text = json.dumps(fitted(worked + [e for own in folds.values() for e in own]), indent=0)
    (files("prudent.claims") / "arithmetic.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
