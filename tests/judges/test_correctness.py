import pytest

import prudent
from prudent import Belief, InputError
from prudent.judges.correctness import Correctness
from prudent.parsing.registry import parsers_for
from tests.support.judge import weighing
from tests.support.nli import CONTRADICTS, ENTAILS, TableNli


def verdict(judge, response, *golds, question="Who?", **settings):
    tools = prudent.Pipeline(prudent.Policy().replace(**settings), device="cpu").tools()
    belief = Belief(question, references=golds)
    return Correctness.parse(judge).verdicts([belief], [response], tools.nli, tools.judge)[0]


@pytest.mark.parametrize(
    ("judge", "response", "gold", "due"),
    [
        ("exact", "The  Beatles!", "beatles", True),
        ("exact", "Beyoncé", "Beyonce", True),
        ("exact", "U.S.A.", "USA", True),
        ("exact", "Spider-Man", "spiderman", True),
        ("exact", "1,000", "1000", True),
        ("exact", "A", "a.", True),
        ("exact", "A", "The", False),
        ("exact", "-5", "5", False),
        ("exact", "3.5", "35", False),
        ("exact", "1 2", "12", False),
        ("exact", "C++", "C", False),
        ("exact", "мой", "мои", False),
        ("exact", "", "x", False),
        ("exact", "Vitamin", "Vitamin A", False),
        ("exact", "**-7**", "7", False),
        ("exact", "3/4", "3-4", False),
        ("exact", "10²", "102", False),
        ("exact", "$5", "€5", False),
        ("exact", "x < 5", "x > 5", False),
        ("exact", "AB-", "AB", False),
        ("exact", "19", "19.0", True),
        ("exact", r"\frac{1}{2}", "0.5", True),
        ("exact", "१२०", "120", True),
        ("contains", "Vitamin C", "Vitamin A", False),
        ("contains", "vitamin a is in carrots", "Vitamin A", True),
        ("contains", "C major", "A major", False),
        ("contains", "It is the dog", "A dog", True),
        ("contains", "B is a good fit.", "A", False),
        ("contains", "I pick A because it fits.", "A", True),
        ("contains", "It is $-7$.", "-7", True),
        ("contains", "x=-7", "7", False),
        ("contains", "3/4", "4", False),
        ("contains", "No problem! Yes, it does.", "No", False),
        ("contains", "No, it does not.", "No", True),
        ("f1", "World War I", "World War II", False),
        ("number", "3/4", "1/4", False),
        ("number", r"\boxed{\frac{3}{4}}", "4", False),
        ("number", r"\boxed{\frac{1}{2}}", "0.5", True),
        ("number", "**Final Answer**: -7, in 2 steps", "-7", True),
        ("number", "-$1,200", "-1200", True),
        ("number", "0.3333333", "1/3", True),
        ("number", "1/0", "1", False),
        ("number", "१८", "2 * 9 = 18\n#### 18", True),
        ("contains", "It was in the U.S. I think", "US", True),
        ("contains", "It is Paris, France.", "paris", True),
        ("contains", "From 1914-1918", "1918", True),
        ("contains", "首都是北京。", "北京", True),
        ("contains", "a party", "art", False),
        ("contains", "about 1.5", "5", False),
        ("contains", "anything", " ", False),
        ("f1", "John F Kennedy", "John Kennedy", True),
        ("f1", "John Smith", "John Kennedy", False),
        ("f1:0.4", "John Smith", "John Kennedy", True),
        ("rouge-l:0.85", "the cat down", "the cat sat down", True),
        ("rouge-l:0.86", "the cat down", "the cat sat down", False),
        ("number", "3 + 4 makes $7.00.", "7", True),
        ("number", "The answer is 7, not 8", "7.0", True),
        ("number", "-7", "7", False),
        ("number", "1000001", "1000000", False),
        ("number", "many", "7", False),
    ],
)
def test_judges_that_read_words(judge, response, gold, due):
    assert verdict(judge, response, gold) is due


@pytest.mark.parametrize(
    ("form", "cause"),
    [("exakt", "did you mean 'exact'"), ("exact:1", "takes no bar"), ("f1:2", "from 0 to under 1")],
)
def test_a_bad_judge(form, cause):
    with pytest.raises(InputError, match=cause):
        Correctness.parse(form)


def test_nli_stops_at_the_first_gold_answer_that_is_entailed():
    nli = TableNli(lambda a, b: ENTAILS if (a, b) == ("puppy", "dog") else CONTRADICTS)
    assert verdict("nli", "puppy", "cat", "dog", "cow", nli_model=nli)
    assert nli.pairs == [("Who? puppy", "Who? cat"), ("Who? puppy", "Who? dog")]
    assert not verdict("nli", "dog", "puppy", nli_model=nli)


@pytest.mark.parametrize("judge", ["exact", "contains", "f1", "rouge-l", "learned"])
@pytest.mark.parametrize(
    ("gold", "other"),
    [
        ("Vitamin A", "Vitamin C"),
        ("Plan A", "Plan B is a plan"),
        ("группа Б", "группа В"),
        ("A型", "B型"),
        ("7", "**-7**"),
        ("7", "минус 7"),
        ("1/4", "3/4"),
        ("4", "3 / 4"),
        ("四分之一", "四分之三"),
        ("No", "No problem! Yes."),
        ("Нет", "Нет проблем! Да."),
        ("A", "B is larger than A"),
        ("A is larger than B", "B is larger than A"),
    ],
)
def test_no_judge_loses_what_tells_two_answers_apart(judge, gold, other):
    question = "Which is larger, A or B?" if "than" in other else "Which?"
    assert verdict(judge, gold, gold, question=question)
    assert not verdict(judge, other, gold, question=question)


def test_chances_of_the_other_judges():
    nli = TableNli(lambda a, b: ENTAILS if (a, b) == ("puppy", "dog") else CONTRADICTS)
    tools = prudent.Pipeline(prudent.Policy().replace(nli_model=nli), device="cpu").tools()
    asked = [Belief("Who?", references=["dog"])] * 3, ["dog", "puppy", ""], tools.nli, tools.judge
    assert Correctness.parse("f1").chances(*asked) == [1, 0, 0]
    assert Correctness.parse("nli").chances(*asked) == pytest.approx([1, max(ENTAILS), 0])


def test_an_lm_sees_every_gold_answer_and_may_give_no_verdict(endpoint):
    judge = prudent.load_model("mock", base_url=endpoint.url)
    endpoint.respond = lambda r: (
        weighing(Yes=0.6, No=0.1) if "gold 14" in r.prompt else weighing(No=1)
    )
    assert verdict("lm", "x", *(f"gold {i}" for i in range(15)), judge_model=judge) is True
    assert verdict("lm", "x", "y", judge_model=judge) is False
    endpoint.respond = lambda _: weighing(Unsure=1)
    assert verdict("lm", "x", "y", judge_model=judge) is None


@pytest.mark.real_model
@pytest.mark.parametrize("settings", [{}, {"judge_model": "google/flan-t5-base"}])
def test_real_judges(settings):
    asked = {"question": "What is the capital of France?", **settings}
    judge = "lm" if settings else "nli"
    assert verdict(judge, "It is the city of Paris.", "Paris", **asked)
    assert not verdict(judge, "It is Madrid.", "Paris", **asked)


def test_a_pattern_takes_its_last_match():
    [parser] = parsers_for(r"regex:Final: (\w+)")
    assert parser.parse(None, [prudent.Parsed.of("Final: x. Final: y.")])[0].answer == "y"


@pytest.mark.parametrize(("form", "cause"), [("xml", "unknown parser"), ("regex:(", "not valid")])
def test_a_bad_extraction(form, cause):
    with pytest.raises(InputError, match=cause):
        prudent.Policy().replace(extract=form)
