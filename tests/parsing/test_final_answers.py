"""Replies that end on the same result agree, and no others."""

import datetime
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction

import pytest

from prudent.beliefs.belief import Sample
from prudent.parsing import final, options, trimming
from prudent.parsing.protocol import Parsed
from prudent.text import maths

HOW_MANY = "A shelf has 3 rows of 6 jars. How many jars are there?"


def answers(*texts, prompt=None, parser=final.final_answers):
    return [text.answer for text in parser(prompt, [Parsed.of(text) for text in texts])]


def boxed(*results):
    return answers(*(rf"So $\boxed{{{result}}}$." for result in results))


@pytest.mark.parametrize(
    "text",
    [
        "3 * 6 = 18\n#### 18",
        "3 * 6 = 18\nA: 18",
        "Not 17.\n<answer>18</answer>",
        "<answer>\n\\boxed{18}\n</answer>",
        "3 rows.\n<answer>18",
        "\\boxed{17}. No, wait: \\boxed{18}\n\nCheck: 18 / 3 = 6.",
        "\\boxed{17}\nThat was a slip. Final answer: 18",
        "$\\boxed{\\text{18 jars}}$",
        "\\boxed{\\textbf{18}}",
        "The final answer is $\\boxed{18}$. I hope it is correct.",
        "**Final Answer**: 18, from 3 rows.",
        "**Final Answer:** 18 (3 rows of 6)",
        "**Answer: 18** because 3 × 6 = 18",
        "### Final Answer\n\n**18 jars**",
        "#### Final Answer\n18",
        "**Final answer:**\n\\[\n18\n\\]",
        "Answer: There are 18 jars on the shelf.",
        "Answer: 3 × 6 = 18",
        "The answer is eighteen.",
        "The answer is 18! 🎉",
        "The answer is 17. Wait, I miscounted. It's 18.",
        "The answer is 18. So the answer is correct.",
        "The answer is 18. A tempting answer is 9.",
        "The answer is 18. If the answer is 9, a row is missing.",
        "The answer to the question is 18.0.",
        "3 rows of 6 make:\n\n**18**",
        "Die Antwort lautet 18.",
        "La réponse est : 18",
        "La respuesta final es 18.",
        "Ответ: 18",
        "所以答案是１８个。",
        "答えは18です。",
        "정답은 18입니다.",
        "उत्तर: १८",
        "الإجابة هي ١٨",
        "18",
        "It is 18.",
        "There are 18 jars.",
        "Each row has 6. 3 * 6 = 18. Therefore, the shelf holds 18 jars.",
    ],
)
def test_the_result_is_found(text):
    assert answers("#### 18", "#### 18", text, prompt=HOW_MANY) == ["18"] * 3


@pytest.mark.parametrize(
    "same",
    [
        [r"\frac{1}{2}", r"\frac12", "0.5", ".50", "2/4", r"50\%", "½", r"\tfrac 1 2", "5e-1"],
        ["1200", "1,200", "1{,}200", r"\$1\,200", "1200 dollars", r"1.2 \times 10^{3}", "1.2k"],
        ["-7", "−7", "x = -7", "**-7**", "-$7", "$-7", "minus 7", r"-\frac{14}{2}", "–7"],
        ["2.5", "2,5", r"2\frac{1}{2}", "2 1/2", "2½", "5/2"],
        ["1234567.5", "1.234.567,5", "12,34,567.5", "1 234 567,5", "1'234'567.5"],
        ["3 million", "3,000,000", "300万", "$3M"],
        ["150 km", r"150 \text{ kilometres}", "150km", "150"],
        ["90°", r"90^\circ", "90 degrees"],
        ["16", "016"],
        ["1/3", "0.333333"],
        [r"2\sqrt{2}", r"\sqrt{8}", "2√2", "2*sqrt(2)", r"\frac{4}{\sqrt2}"],
        ["(x+1)^2", "x^2 + 2x + 1", "1 + 2*x + x**2", "x² + 2x + 1"],
        [r"(-\infty, 3]", r"x \le 3"],
        [r"5\sqrt{2} \text{ cm}", r"\sqrt{50}"],
        ["1024", "2^{10}", "2^10"],
        [r"\frac{\pi}{2}", "π/2", "pi/2"],
        [r"\{1, 2\}", r"\{2, 1\}"],
        [
            "2020-07-04",
            "July 4, 2020",
            "4th of July 2020",
            "07/04/2020",
            "4.7.2020",
            "2020年7月4日",
        ],
        ["São Paulo", "Sa\u0303o paulo", r"\text{SÃO PAULO}", '"São Paulo."'],
        ["the Nile", "Nile"],
        ["Yes", "yes.", r"\text{True}"],
    ],
    ids=lambda same: same[0],
)
def test_spellings_of_one_result_agree(same):
    read = boxed(*same)
    assert read == [read[0]] * len(same)
    assert read[0]


@pytest.mark.parametrize(
    "different",
    [
        [r"\frac{1}{4}", r"\frac{3}{4}", "7/4", "4", "-4", "1.4", "14"],
        ["5 GB", "5 TB", "5 Gb", "$5", "5 euros", "5 million", "5 apples"],
        ["$5 per month", "$5 per year"],
        ["5 am", "5 p.m."],
        ["2", "2x", r"2\pi", "2i", r"\sqrt{2}", "2xy", "2 or 3", "more than 2", "2-3", "2:3"],
        ["0.0000001", "0.0000002", "0", "10^{-9}", "10^{-10}"],
        ["1/3", "0.33", "0.3"],
        ["12345678901234567890", "12345678901234567891"],
        ["x = 1", "y = 1", "2x + z = 1"],
        ["(1, 2)", "(2, 1)", "[1, 2]"],
        ["x < 3", r"x \le 3", "x > 3"],
        ["03/04/2020", "04/03/2020", "March 4, 2021"],
        ["Vitamin A", "Vitamin C", "Vitamin"],
        ["C", "C++", "C#"],
        ["1, 2, 3", "3, 2, 1", "1, 2, 2, 3"],
        ["a1b2", "b2a1"],
        ["1-0", "2-1"],
        [r"5\sqrt{2} \text{ cm}", r"5\sqrt{2} \text{ m}"],
        ["listen", "silent"],
        ["1990", "1990s"],
        ["A positive", "B positive"],
    ],
    ids=lambda different: different[0],
)
def test_different_results_stay_apart(different):
    assert len(set(boxed(*different)) - {""}) == len(different)


def test_a_number_with_no_unit_does_not_link_two_units():
    assert boxed("5", "5 GB", "5 TB", "5 terabytes") == ["5", "5", "5 TB", "5 TB"]
    assert boxed(r"50\%", "0.5", "50") == ["50%", "50%", "50"]


def test_several_boxes_can_be_one_result():
    roots = [rf"$x = \boxed{{{first}}}$ or $x = \boxed{{3}}$" for first in (1, 2)]
    parts = [f"(a) \\boxed{{{first}}}\n(b) It is \\boxed{{3}}" for first in (1, 2)]
    assert answers(*roots) == answers(*parts) == ["1, 3", "2, 3"]


def test_the_prompt_settles_separators_and_the_order_of_a_date():
    texts = ("Antwort: 1.200", "Antwort: 1200")
    assert len(set(answers(*texts, prompt="Wie viele Gläser sind es?"))) == 1
    assert len(set(answers(*texts, prompt="How many jars?"))) == 2
    assert len(set(answers("03/04/2020", "3 April 2020", prompt="Date, as DD/MM/YYYY?"))) == 1
    assert answers("3.1", "3.10", prompt="Which version added it?") == ["3.1", "3.10"]


@pytest.mark.parametrize(
    "text",
    [
        "Each row has 6 jars. Two rows have 2 * 6 = 12. Then we add",
        "Each row has 6 jars. Two rows have 2 * 6 = 12.",
        "First, 2 * 6 = 12",
        "So \\boxed{1",
        Sample("3 * 6, so the answer is 1", finish="length"),
        Sample("There are 18", finish="length"),
        "",
    ],
)
def test_a_solution_that_reaches_no_result_asserts_nothing(text):
    assert answers("#### 18", "#### 18", text, prompt=HOW_MANY) == ["18", "18", ""]


def test_the_question_says_whether_order_and_case_matter():
    assert answers("#### 1, 2", "#### 2, 1", prompt="Find the roots.") == ["1, 2"] * 2
    texts = ("<answer>HI</answer>", "<answer>hi</answer>")
    assert answers(*texts, prompt="Put it in uppercase.") == ["HI", "hi"]


def test_a_number_in_a_sentence_keeps_its_rate():
    texts = ("Pro costs $20 per month.", "Pro costs $20 a year.", "It is $20/month.")
    read = answers(*texts, prompt="How much is Pro?")
    assert read == ["$20 per month", "$20 a year", "$20 per month"]


def test_a_sentence_beside_bare_numbers_gives_its_number():
    assert answers("1969", "In 1969.", "They landed in 1969.", prompt="When?") == ["1969"] * 3


def test_a_result_given_before_the_cut_counts():
    texts = ["\\boxed{18}. To check, we", "The answer is 18. To check, we"]
    assert answers(*(Sample(text, finish="length") for text in texts)) == ["18", "18"]


def test_words_beside_marked_words_count():
    texts = ["The answer is Lima.", "Answer: **Lima**, on the coast", "lima", "It is Lima."]
    texts += ["The capital of Peru is Lima.", "<answer>Lima</answer>", "Cusco"]
    assert answers(*texts, prompt="What is the capital of Peru?") == ["Lima"] * 6 + ["Cusco"]


def test_a_question_of_the_models_own_is_dropped():
    (read,) = final.final_answers("Q: 3 * 6?\nA:", [Parsed.of("#### 18\n\nQ: 2 * 2?\nA: #### 4")])
    assert (read.shown, read.answer, read.kind) == ("#### 18", "18", "final")


@pytest.mark.parametrize("parser", [final.final_answers, final.numbers, options.options])
def test_what_was_set_aside_stays_so(parser):
    (read,) = parser(None, [replace(Parsed.of("Answer: B, 18"), answer="")])
    assert (read.shown, read.answer) == ("Answer: B, 18", "")


@pytest.mark.parametrize(
    ("prompt", "text", "fits"),
    [
        (None, "So \\boxed{18}", True),
        (None, "120 metres", True),
        (HOW_MANY, "The shelf holds 18 jars.", True),
        ("What is the date tomorrow?", "Step 1: add a day.\nTomorrow is 05/02/2021.", True),
        ("Is 97 a prime number?", "Yes, 97 is a prime number.", True),
        ("Can I return it?", "Yes, within 30 days.", False),
        ("Can I return it?", "The answer is yes, within 30 days.", False),
        ("How much is it?", "It is $5 for adults and $3 for children.", False),
        ("Who was he?", "The answer is complicated. He was born in 1950.", False),
        ("How many can come?", "No more than 5 can come.", False),
        ("Who wrote it?", "Jane Austen", False),
        ("Who wrote it?", "Jane Austen wrote it in 1813.", False),
        ("Why?", "The answer is that the air scatters blue light more than red.", False),
        ("How do I reset it?", "Open **Settings** and hold the button for 5 seconds.", False),
        ("How do I reset it?", "Hold the button.\n\n**Need more help?**", False),
        ("How do I reset it?", "Ask Acme.\n\nBest regards,\n**Acme**", False),
        ("How do I reset it?", "#### 1. Open it\nPress.\n#### 2. Close it\nPress.", False),
        ("Quiz me", "1. Capital of Peru?\nAnswer: Lima\n2. Of Chad?\nAnswer: N'Djamena", False),
        (None, "", False),
    ],
)
def test_it_fits_results_and_not_prose(prompt, text, fits):
    assert final.fits(prompt, [Parsed.of(text)] * 3) is fits


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("The chance is 1/4.", "1/4"),
        ("So \\boxed{\\frac{3}{4}}", "3/4"),
        ("It is $-7$.", "-7"),
        ("x=-7", "-7"),
        ("From 10-3 she keeps **7**", "7"),
        ("She earns $1,200.50 a week.", "1200.5"),
        ("**Final Answer**: 58, from 2 boxes.", "58"),
        ("It was 3, then 4, and now 5", "5"),
        ("पुल १२० मिटर छ", "120"),
        ("It rose by 12%.", "12%"),
        ("Nothing to count", ""),
    ],
)
def test_numbers_alone(text, number):
    assert answers(text, parser=final.numbers) == [number]


def test_numbers_keep_units_that_conflict():
    assert answers("You get 5 GB.", "You get 5 TB.", parser=final.numbers) == ["5", "5 TB"]


def test_fractions_and_dates_agree_exactly_when_their_values_do():
    chance = random.Random(0)
    values, texts = [], []
    for _ in range(60):
        top, bottom = chance.randint(-6, 6), chance.choice([1, 2, 4, 5])
        values.append(Fraction(top, bottom))
        texts.append(
            chance.choice([f"{top}/{bottom}", rf"\frac{{{top}}}{{{bottom}}}", top / bottom])
        )
        values.append(day := datetime.date(2020, chance.randint(1, 3), chance.randint(1, 3)))
        texts.append(day.strftime(chance.choice(["%m/%d/%Y", "%Y-%m-%d", "%d %B %Y", "%b %d, %Y"])))
    read = boxed(*texts)
    assert [read.index(name) for name in read] == [values.index(value) for value in values]
    assert boxed(*texts[:50]) == read[:50]


def test_no_text_crashes_a_parser():
    pieces = "\\boxed{ } { $ ** #### <answer> </answer> <think> </think> \\frac 1 0 / , . - = % ( )"
    pieces = [*pieces.split(), "answer is", "\n", " ", " ", "A", "B.", "May", "½", "İ", "ſix", "e9"]
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        for parser in (
            trimming.without_thinking,
            final.final_answers,
            final.numbers,
            options.options,
        ):
            assert len(answers(text, prompt=f"How many? {text}", parser=parser)) == 1


def test_plain_numbers_and_huge_ones_start_no_process():
    program = r"""
import subprocess, sys
from prudent.parsing.protocol import Parsed
from prudent.parsing.final import final_answers
subprocess.Popen = None
results = ["0.5", r"\frac12", "9^{9^{9^9}}", "(10^{9})!", "99999999!", "2^{99999999}"]
read = final_answers(None, [Parsed.of(r"\boxed{%s}" % result) for result in results])
print(len({text.answer for text in read}), "sympy" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["5", "False"], done.stderr


def test_long_work_is_ended_off_the_main_thread_and_the_next_belief_is_served(monkeypatch):
    worker = maths._Worker()
    monkeypatch.setattr(maths, "_worker", lambda: worker)
    monkeypatch.setattr(maths, "_TOO_LARGE", re.compile("(?!)"))
    worker.ask("1+1")
    process = worker._process
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(boxed, "9^{9^{9^{9^9}}}", "7").result()
        assert len(set(slow)) == 2
        assert process.poll() is not None
        assert len(set(pool.submit(boxed, r"\sqrt{49}", "7").result())) == 1
    worker.close()


def test_sympy_is_left_no_way_to_evaluate_a_string():
    program = """
from prudent.text import maths_worker
maths_worker._prepare()
import sympy
print(sympy.sympify("2.5") * 2 == 5.0)
sympy.sympify("print('ran')")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["True"]
    assert "ValueError" in done.stderr


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("A row has \\boxed{6} seats, and 3 × 6 = 18. The answer is 18.", "18"),
        ("First \\boxed{17}. I forgot one, so the answer is 18 after we add that one.", "18"),
        ("<answer>17</answer>\nAdding the driver:\nAnswer: 18", "18"),
        ("A row has \\boxed{6} seats. Three rows make:\n\n**18**", "18"),
        ("A row has \\boxed{6} seats.\n#### 18", "18"),
        ("The answer is 6 for one row, so \\boxed{18}.", "18"),
        ("One root is \\boxed{3} and the other is \\boxed{8}.", "3, 8"),
        ("It is \\boxed{3} or perhaps \\boxed{8}.", "3, 8"),
        ("A row has \\boxed{6} seats and the total is \\boxed{18}.", "18"),
        ("A row has \\boxed{6} seats, and 3 rows have \\boxed{18}.", "18"),
        ("\\boxed{Lyon}. No, the answer is Nice.", "Nice"),
        ("\\boxed{18}. The answer is in metres.", "18"),
        ("\\boxed{18}. The answer is even.", "18"),
        ("\\boxed{18}. The answer is 2 more than last year.", "18"),
        ("\\boxed{18}. If the driver counts, the answer is 19.", "18"),
        ("\\boxed{18}. With the driver the answer would be 19.", "18"),
        ("\\boxed{18}\n\n**Well done in 2 steps**", "18"),
    ],
)
def test_the_last_marked_result_counts_and_a_remark_does_not(text, result):
    assert answers(text) == [result]


def test_a_root_may_have_round_brackets():
    assert len(set(boxed(r"5\sqrt(3)", r"\sqrt{75}"))) == 1


def test_only_a_letter_of_the_question_tells_equal_values_apart():
    texts = [Parsed.of(rf"\boxed{{{result}}}") for result in ("A = 12", "S=12", "12", "A = 14")]
    for question, distinct in ("What's the area?", 2), ("Find S or A.", 3):
        assert len({text.answer for text in final.final_answers(question, texts)}) == distinct
