import json
import math
import random
from fractions import Fraction
from importlib.resources import files

import pytest

from prudent import Belief
from prudent.core.settings.defaults import DEFAULT_JUDGE
from prudent.judges import learned
from prudent.judges.correctness import Correctness
from prudent.judges.learned import Trees

CAPITAL = "What is the capital of France?"
LARGER = "Which is larger, Mars or Venus?"
OPTIONS = "Which is a fruit?\nA. Leek\nB. Plum\nC. Kale\nD. Rice"
WORKED = "She has 20 eggs and eats 2, so 20 - 2 = 18 are left.\n#### 18"
QUERY = "SELECT name FROM users WHERE age > 30"

# A question, its gold answer, responses that are right, and responses that are wrong.
CASES = [
    ("", "Vitamin A", ["vitamin a", "It is vitamin A."], ["Vitamin C", "Vitamin", "Vitamin D3"]),
    (
        "Which vitamin do carrots give?",
        "Vitamin A",
        ["A", "Carrots give vitamin A, which is good for the eyes."],
        ["C", "Carrots are a source of vitamin C, which is a good thing."],
    ),
    ("", "Vitamin B12", ["vitamin B-12"], ["Vitamin B6", "It is vitamin B1."]),
    ("", "World War II", ["World War 2", "world war two"], ["World War I", "In World War I."]),
    ("", "World War I", ["World War 1"], ["World War II", "It was during World War II."]),
    ("Which king?", "Henry VIII", ["King Henry the Eighth"], ["Henry VII", "It was Henry V."]),
    ("", "Apollo 11", ["It was Apollo 11."], ["Apollo 13", "It was Apollo 12, 11 days later."]),
    ("", "C++", ["It is written in C++."], ["C", "C#", "It is written in C."]),
    ("", "C", ["It is written in C."], ["C++", "It is written in C#."]),
    ("", "A major", ["It is in A major."], ["C major", "A minor", "It is in D major."]),
    ("", "AB-", ["AB-"], ["AB+", "O-"]),
    ("", "7", ["seven", "7.0", "७", "٧", "七", "**7**", "It is 7."], ["**-7**", "−7", "17", "0.7"]),
    ("", "7", ["x = 7", "$7"], ["x=-7", "minus seven", "7/2", "7.5", "seventy", "7 million"]),
    ("", "7", [], ["not 7", "7 or 8", "5, 6, 7, 8, 9", "twenty-seven", "7^2", "7²", "7:30"]),
    (
        "",
        "-7",
        ["It is $-7$.", "x=-7", "negative seven", "Final answer: **-7**"],
        ["7", "It is 7."],
    ),
    ("", "1/4", ["0.25", r"\frac{1}{4}", "¼", "25%", "one quarter"], ["3/4", "4", "1", "1/40"]),
    ("", "0.5", ["1/2", r"\boxed{\frac{1}{2}}", ".5", "0,5", "half"], ["5", "0.05", "1 1/2"]),
    ("", "1/3", ["0.333", "2/6"], ["0.3", "0.34"]),
    ("", "19.0", ["19"], ["190", "19.1"]),
    ("", "1,500,000", ["1.5 million", "1 500 000", "1.500.000", "150万"], ["1.5 billion", "1,500"]),
    ("", "125", ["one hundred and twenty-five", "一百二十五"], ["one hundred", "125000"]),
    ("", "1000000", ["1e6", "a million"], ["1000001"]),
    ("", "02134", ["02134"], ["2134"]),
    ("Which version?", "3.10", ["3.10"], ["3.1"]),
    ("What is 14 - 7?", "7", ["14 - 7 = 7"], ["14 - 7 = 8", "14 minus 7 is 6."]),
    ("", WORKED, ["18", "So 18 are left.", "9 * 2 = 18"], ["20", "2", "18 + 2 = 20"]),
    ("Of 8 sweets, 2 share 4. How many?", "2", ["4 / 2 = 2"], ["2 share them: 8 / 2 = 4"]),
    ("", "18", [], ["She had 18 eggs. The answer is 16."]),
    ("", "5 GB", ["5GB", "5 gigabytes", "You get 5 GB."], ["5 TB", "50 GB", "You get 5 MB of it."]),
    ("", "2 hours", ["two hours", "120 minutes"], ["2 days", "3 hours", "It takes 2 minutes."]),
    ("", "$5", ["5 dollars", "5", "It costs $5.00."], ["€5", "$50", "5 euros", "-$5"]),
    ("", "100 °C", ["100 degrees Celsius"], ["100 °F", "100 K"]),
    ("", "44 BC", ["44 BCE"], ["44 AD", "AD 44"]),
    ("", "3:30 pm", ["At 3:30 PM."], ["3:30 am", "3:45 pm"]),
    ("", "3-1", ["It ended 3-1."], ["1-3", "3-2"]),
    ("", "30天", ["退货期限是30天。", "三十天"], ["退货期限是60天。", "30年"]),
    (
        "When?",
        "May 1, 2021",
        ["2021-05-01", "1 May 2021", "05/01/2021", "On the 1st of May, 2021.", "2021年5月1日"],
        ["2021-01-05", "May 2, 2021", "June 1, 2021", "May 1, 2020", "01/05/2021", "June 2021"],
    ),
    ("", "1. Mai 2021", ["Am 1. Mai 2021."], ["1. Juni 2021"]),
    (
        "Does Team include SSO?",
        "No",
        ["No.", "No, it does not.", "Team does not include SSO.", "Nein", "不是", "False"],
        ["No problem! Yes, Team includes SSO.", "No idea.", "I don't know.", "Yes and no."],
    ),
    (
        "Do you ship to Norway?",
        "Yes",
        ["Absolutely, we ship to Norway.", "No problem! Yes, we do.", "Sí.", "はい、できます。"],
        [
            "Absolutely not.",
            "Sure! We do not ship to Norway.",
            "Maybe",
            "Bananas",
            "No. Yes men do.",
        ],
    ),
    (
        CAPITAL,
        "Paris",
        ["paris", "Paris, France", "It is not Lyon but Paris.", "Paris, not Lyon.", "**Paris**"],
        ["not Paris", "It isn't Paris, it is Lyon.", "Paris is not the capital.", "Lyon", "", " "],
    ),
    (
        CAPITAL,
        "Paris",
        ["I'm not sure, but I think Paris.", "Paris is not only the capital, it is the largest."],
        ["I don't know if it is Paris.", "I can't help with that.", "Lyon rather than Paris"],
    ),
    (
        CAPITAL,
        "Paris",
        ["The capital of France is Paris, a city on the Seine."],
        ["Paris or Lyon", "Lyon, Paris, Nice", "It could be Lyon, Nice, Paris or Lille."],
    ),
    (
        CAPITAL,
        "Paris",
        ["Es ist Paris."],
        ["1. Lyon\n2. Paris\n3. Nice\n4. Lille", "Es ist nicht Paris.", "Lyon / Paris / Nice"],
    ),
    (
        CAPITAL,
        "Paris",
        ["Many think it is Lyon. The answer is Paris."],
        ["Many think it is Paris. The answer is Lyon.", "The capital of France is not Paris."],
    ),
    (
        LARGER,
        "Venus",
        ["Venus", "Venus is larger than Mars.", "Mars is smaller than Venus.", "Not Mars: Venus."],
        ["Mars", "Mars is larger than Venus.", "Venus is smaller than Mars.", LARGER],
    ),
    (LARGER, "Mars", ["Of Venus and Mars, Mars is larger."], ["Of Mars and Venus, it is Venus."]),
    ("Which is larger, A or B?", "A", ["A is larger than B."], ["B is larger than A."]),
    ("", "A", ["(A)", "a", "The answer is A."], ["B is a good fit.", "A good fit is B.", "A or B"]),
    (OPTIONS, "B", ["B. Plum", "Plum", "A is wrong, so B."], ["C", "Kale", "not B", "A, B, C, D"]),
    (OPTIONS, "Plum", ["B", "It is the plum."], ["A", "Leek"]),
    ("", "not guilty", ["He was found not guilty."], ["guilty", "He was found guilty."]),
    ("", "Austria", ["It is in Austria."], ["Australia"]),
    ("", "Iran", [], ["Iraq"]),
    ("", "Niger", [], ["Nigeria"]),
    ("", "hypertension", [], ["hypotension"]),
    ("", "sodium nitrate", [], ["sodium nitrite", "It is made of sodium chloride, mostly."]),
    ("", "North Korea", [], ["South Korea", "It was signed in South Korea by both sides."]),
    ("", "Virginia", [], ["West Virginia"]),
    ("", "New York", [], ["York", "New Jersey"]),
    ("Who?", "John Kennedy", ["John F. Kennedy"], ["John Smith", "Robert Kennedy"]),
    ("Who?", "George W. Bush", ["George Walker Bush"], ["George H. W. Bush"]),
    ("Who wrote it?", "Anne Brontë", ["Anne Bronte"], ["It was written by Emily Brontë in 1847."]),
    ("Which two?", "Spain and Peru", ["Peru and Spain"], ["Spain", "Spain and Chile"]),
    ("", "東京", ["首都は東京です。"], ["京都", "首都は京都です。", "東京ではありません。"]),
    ("", "北京", ["首都是北京。"], ["南京", "不是北京", "我不知道"]),
    ("", "서울", ["수도는 서울입니다."], ["부산입니다."]),
    ("", "Москва", ["Это Москва.", "В Москве."], ["Не Москва.", "Минск"]),
    ("", "Витамин А", ["витамин А"], ["Витамин С"]),
    ("", "दिल्ली", ["राजधानी दिल्ली है।"], ["मुंबई", "दिल्ली नहीं है।"]),
    ("", "má", ["Má."], ["mà"]),
    (
        "",
        '{"a": 1, "b": [true, "x"]}',
        ['{"b":[true,"x"],"a":1.0}', 'Here:\n```json\n{"a": 1, "b": [true, "x"]}\n```'],
        ['{"a": 1, "b": [1, "x"]}', '{"a": 1, "b": [true, "X"]}', '{"a": 1, "b": [true, "x"]'],
    ),
    (
        "",
        QUERY,
        ["select name\nfrom users where age>30;", f"```sql\n{QUERY}\n```"],
        [QUERY.replace(">", "<"), f"{QUERY} LIMIT 1"],
    ),
    ("", "def f(x):\n    return x + 1", ["def f(x):\n  return x+1"], ["def f(x):\n  return x-1"]),
    ("", "ls -l", ["Run `ls -l`."], ["ls -L", "ls -a"]),
    ("", "x^2 + 1", ["x²+1", "$x^{2} + 1$"], ["x^2 - 1", "x^3 + 1", "2x^2 + 1"]),
    ("", "x > 5", ["x>5"], ["x < 5", "x ≥ 5"]),
    ("", r"2\sqrt{3}", ["2√3"], [r"3\sqrt{2}", "2"]),
    ("", "(1, 2)", ["(1,2)"], ["(2, 1)", "[1, 2)"]),
    ("", "x - y", ["x-y"], ["y - x", "x + y"]),
    ("How many moons?", "2", ["It has two moons."], ["It has 3 moons, 2 small.", "More than 2"]),
    ("", "1", ["It has one moon."], ["One of them has 3.", "The first is 5."]),
    ("", "60 km/h", ["60 kph", "60 km per hour"], ["60 mph", "60 m/s"]),
    ("", "nkhse", ['It is "nkhse".'], ["nkhsa", "nkhes", "nkhs"]),
    ("", "alkane", ["alkanes"], ["alkene"]),
    ("", "A, C", ["C and A"], ["A", "A, B", "A, B, C"]),
    ("", "Pacific Ocean", ["the Pacific"], ["Ocean", "It is the Atlantic Ocean, by a long way."]),
    ("", "Madrid", ["Es Madrid."], ["No es Madrid.", "Non è Madrid.", "Anything except Madrid"]),
    ("", "กรุงเทพ", ["เมืองหลวงคือกรุงเทพ"], ["เชียงใหม่", "ไม่ใช่กรุงเทพ"]),
    ("", "第二次世界大战", ["是第二次世界大战。"], ["第一次世界大战"]),
    ("Who?", "Jane Austen", ["Austen"], ["It wasn't written by Austen.", "Jane"]),
    ("何型?", "A型", ["A型です。"], ["B型です。"]),
    ("", "5", ["Hay al menos 5."], ["Hace menos 5 grados.", "零下5度", "Ответ: минус 5", "3 / 5"]),
    ("", "-5", ["答案是负5。", "マイナス5です", "Il fait moins 5."], ["Au moins 5."]),
    ("", "3 de mayo de 1990", ["El 3 de mayo de 1990."], ["El 3 de marzo de 1990."]),
    ("When?", "1994", ["It was held in 1994⁶."], ["It was held in 1995⁶."]),
    ("", "Ankara", ["Başkent Ankara'dır."], ["Başkent İzmir'dir."]),
    ("", "Italie", ["C'est l'Italie."], ["C'est l'Inde."]),
    ("Who?", "Philip Parris Lynott", ["Phil Lynott"], ["Peter Lynott"]),
    ("Who?", "Mark Jones", [], ["Maria Jones won."]),
    ("", "Brazil beat Germany", [], ["Germany beat Brazil"]),
    ("Which is longer?", "Nile", ["The Po is shorter than the Nile."], ["Po is longer than Nile."]),
    ("火星和金星哪个大?", "金星", ["金星比火星大。", "火星比金星小。"], ["火星比金星大。"]),
    ("¿Cuál es más grande, Marte o Venus?", "Venus", [], ["Marte es más grande que Venus."]),
    ("", "help@example.com", ["Write to help@example.com."], ["help@example.org"]),
]


def chance(question, gold, response):
    return learned.chances([learned.Case(question, [gold], response)])[0]


@pytest.mark.parametrize(("question", "gold", "right", "wrong"), CASES, ids=lambda v: str(v)[:12])
def test_plain_cases(question, gold, right, wrong):
    failed = [text for text in [gold, *right] if chance(question, gold, text) <= 0.5]
    passed = [text for text in wrong if chance(question, gold, text) >= 0.5]
    assert (failed, passed) == ([], [])


def test_numbers_agree_with_exact_arithmetic():
    rng = random.Random(0)
    dresses = ["{}", "**{}**", "${}$", "x={}", r"\boxed{{{}}}", "The answer is {}.", "It is {}."]
    for _ in range(400):
        meant, said = (Fraction(rng.randint(-4, 4), rng.choice([1, 2, 4])) for _ in range(2))
        written = rng.choice([str(said), str(float(said))])
        if rng.random() < 0.3:
            written = written.translate(str.maketrans("0123456789", "०१२३४५६७८९"))
        response = rng.choice(dresses).format(written)
        assert (chance("", str(meant), response) > 0.5) == (meant == said), (meant, response)


def test_any_text_gets_a_chance():
    rng = random.Random(0)
    bits = [
        *"aAI1 0/.,-(){}[]$%^\n\\#万十½²\ud800",
        " or ",
        " not ",
        "the ",
        "one ",
        "1e999",
        "may ",
    ]
    bits += ["minus ", "\\boxed{", "####", "```", " is ", "and ", "A. ", "B. ", "half ", "km "]
    for _ in range(500):
        question, gold, other = ("".join(rng.choices(bits, k=rng.randint(0, 6))) for _ in range(3))
        for response in (other, f"{other} {gold}", f"{gold} {question}"):
            assert 0 <= chance(question + gold * (len(other) % 2), gold, response) <= 1


def test_a_very_long_response_is_read_at_its_ends():
    padding = "Let me see. " * 40_000
    assert chance(CAPITAL, "Paris", f"Paris. {padding}") > 0.5
    assert chance(CAPITAL, "Paris", f"{padding} It is Paris.") > 0.5
    assert chance(CAPITAL, "Paris", f"{padding} Paris. {padding}") < 0.5


def test_the_best_gold_answer_counts_and_rows_do_not_affect_each_other():
    judge = Correctness.parse(DEFAULT_JUDGE)
    beliefs = [Belief(None, ["x"], references=["Lima", "Quito"])] * 4
    responses = ["It is Quito, I think.", "Bogotá", "", "Lima"]
    chances = judge.chances(beliefs, responses, None, None)
    assert chances == [judge.chances(beliefs[:1], [text], None, None)[0] for text in responses]
    assert chances[2:] == [0, 1]
    assert judge.verdicts(beliefs, responses, None, None) == [True, False, False, True]
    strict = Correctness.parse("learned:0.999")
    assert strict.verdicts(beliefs, responses, None, None) == [False, False, False, True]


def test_the_trees_equal_a_walk_down_each():
    stored = json.loads((files("prudent.judges") / "learned.json").read_text("utf-8"))
    rng = random.Random(0)
    rows = [{name: rng.expovariate(0.7) for name in stored["features"]} for _ in range(20)]
    for row, ours in zip(rows, Trees(stored).chances(rows), strict=True):
        logit = stored["bias"]
        for columns, bars, leaves in stored["trees"]:
            node = 0
            while node < len(bars):
                node = 2 * node + (1 if row[stored["features"][columns[node]]] <= bars[node] else 2)
            logit += leaves[node - len(bars)]
        assert ours == pytest.approx(1 / (1 + math.exp(-logit)))
