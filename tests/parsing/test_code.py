"""When two pieces of code are the same. SQLite and Python itself are the judges."""

import random
import sqlite3
from contextlib import closing

import pytest

from prudent import Sample
from prudent.parsing import code
from prudent.parsing.protocol import Parsed

ADD = "def add(a, b):\n    return a + b"


def answers(*texts):
    return [text.answer for text in code.parse(None, [Parsed.of(text) for text in texts])]


def fits(text, prompt=None):
    return code.fits(prompt, [Parsed.of(text)])


def fenced(language, *sources):
    return [f"```{language}\n{source}\n```" for source in sources]


@pytest.mark.parametrize(
    "texts",
    [
        [
            "SELECT name FROM ships WHERE tons > 5 AND flag <> 'IE' ORDER BY name;",
            "select Name from Ships s where (s.flag != 'IE') and 5 < s.tons order by 1 asc -- ok",
            'SQL: SELECT `name` AS n FROM "ships" WHERE "tons">5 AND flag<>\'IE\' ORDER BY n',
            "Try:\nSELECT name FROM ships\nWHERE tons > 5 AND flag <> 'IE'\nORDER BY ships.name\n\n"
            "This lists the heavy foreign ships.",
        ],
        [
            "SELECT s.name FROM ships s JOIN ports p ON s.port = p.id WHERE p.id IN (1, 2)",
            "SELECT b.name FROM ports a INNER JOIN ships b ON a.id = b.port AND a.id IN (2,1)",
            "SELECT ships.name FROM ships, ports WHERE ports.id IN (1,2) AND ports.id = ships.port",
        ],
        [
            ADD,
            '```py\ndef add(x: int, y: int) -> int:\n    """Sum."""\n    return (x+y)  # ok\n```',
            f"Here it is:\n```\n{ADD}\n```\nExample usage:\n```python\nprint(add(1, 2))\n```",
            f"1. Define it:\n   ```python\n   {ADD.replace(chr(10), chr(10) + '   ')}\n   ```",
            f"{ADD}\n\n# Example usage\nprint(add(3, 4))",
            f"Sure:\n\n{ADD}\n\nThis function returns the sum of both.",
        ],
        ["[x * x for x in xs]", "`[n*n for n in xs]`"],
        [
            *fenced("js", "function f(a){return a+1;}"),
            "function f(a) {\n  return a + 1;\n}",
        ],
        [*fenced("bash", "ls  -la"), *fenced("", "ls -la"), "ls -la"],
    ],
)
def test_the_same_code(texts):
    parsed = code.parse(None, [Parsed.of(text) for text in texts])
    assert code.fits(None, [Parsed.of(text) for text in texts])
    assert len({text.answer for text in parsed} - {""}) == 1
    assert all(text.answer and text.kind == "code" for text in parsed)
    assert [text.shown for text in parsed] == texts


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("sql", "SELECT a FROM t WHERE b = 'X'", "SELECT a FROM t WHERE b = 'x'"),
        ("sql", 'SELECT a FROM t WHERE b = "X"', 'SELECT a FROM t WHERE b = "x"'),
        ("sql", 'SELECT a FROM t WHERE b = "c"', "SELECT a FROM t WHERE b = c"),
        ("sql", "SELECT a, b FROM t", "SELECT b, a FROM t"),
        ("sql", "SELECT a / 2 FROM t", "SELECT a / 2.0 FROM t"),
        ("sql", "SELECT a[1] FROM t", "SELECT a[2] FROM t"),
        ("sql", "SELECT LENGTH(a) FROM t", "SELECT CHAR_LENGTH(a) FROM t"),
        ("sql", "SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a NULLS FIRST"),
        ("sql", "SELECT a AS b FROM t ORDER BY b", "SELECT a AS b FROM t ORDER BY t.b"),
        ("sql", "SELECT * FROM t JOIN u ON x = y", "SELECT * FROM u JOIN t ON x = y"),
        ("sql", "SELECT a FROM t WHERE b = ? AND c = ?", "SELECT a FROM t WHERE c = ? AND b = ?"),
        ("sql", "CREATE VIEW v AS SELECT a AS b FROM t", "CREATE VIEW v AS SELECT a AS c FROM t"),
        ("sql", "SELECT TOP 1 a FROM t", "SELECT TOP 2 a FROM t"),
        ("python", "def f(a, b): return a - b", "def f(b, a): return a - b"),
        ("python", "def f(a, b): return a\nf(a=1, b=2)", "def f(b, a): return b\nf(a=1, b=2)"),
        ("python", "def f(a): return min(a)", "def f(a): return max(a)"),
        ("python", "def f(a=a): return a", "def f(b=b): return b"),
        ("python", "def f():\n global a\n a = 1", "def f():\n global a\n b = 1"),
        ("python", "def f(): return [a for a in a]", "def f(): return [b for b in b]"),
        ("python", "def f(a): return locals()", "def f(b): return locals()"),
        ("python", "class A:\n a = 1", "class A:\n b = 1"),
        ("python", "x = 1", "x = 1.0"),
        ("c", "a - -b;", "a--b;"),
        ("js", 'f("a  b");', 'f("a b");'),
        ("js", "// a\nf();", "// a f();"),
        ("bash", "rm -r a /b", "rm -r a/b"),
        ("yaml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
    ],
)
def test_code_that_could_act_otherwise(language, one, other):
    assert len(set(answers(*fenced(language, one, other))) - {""}) == 2


@pytest.mark.parametrize(
    "text",
    [
        "Select the file from the menu",
        "Select Settings from Tools",
        "select your plan from the list.",
        "Drop table tennis",
        "Select File > Open",
        "Select View > Zoom from Tools",
        "Delete notes.txt",
        "With pleasure; it is Cork",
        "Update: prices = higher",
        "Cork",
        "42",
        "x = 5",
        "f(x)",
        "Cork (Ireland)",
        "Answer: 42",
        "import duties",
        "```\n42\n```",
        "```\nRoses are red,\nthe tide is high\n```",
        "No, it is not safe. Never run:\n```bash\nrm -r /data\n```",
        "```python\nprint(6 * 7)\n```\nSo the answer is 42.",
        "Lists can change and tuples cannot. " * 9 + "\n```python\nt = (1, 2)\n```",
        "This prints 3:\n```python\nprint(1 + 2)\n```",
    ],
)
def test_what_is_not_code(text):
    assert not fits(text, "What does print(1+2) do?")


def test_an_explanation_may_be_long_where_code_was_asked_for():
    assert fits(f"```python\n{ADD}\n```\n" + "It adds. " * 90, "Write a function that adds.")


@pytest.mark.parametrize(
    "broken",
    [
        "def add(a, b):\n    return a +",
        f"```python\n{ADD}",
        Sample(ADD, finish="length"),
        "SELECT a FROM t WHERE (",
        "Use a calculator",
    ],
)
def test_what_cannot_be_read_asserts_nothing(broken):
    assert answers(broken, ADD) == ["", "def add($1, $2):\n    return $1 + $2"]


def test_nothing_is_run_or_logged(tmp_path, caplog):
    source = f"open({str(tmp_path / 'made')!r}, 'w')"
    assert all(answers(*fenced("python", source), *fenced("sql", "VACUUM all of it")))
    assert (list(tmp_path.iterdir()), caplog.records) == ([], [])


def random_query(rng):
    one, other = rng.choice([("t", "u"), ("u", "t"), ("p", "q"), ("q", "p")])
    tables = rng.choice([("t", "u"), ("u", "t"), ("t", "t")])

    def column():
        return f"{rng.choice([one, other])}.{rng.choice('ab')}"

    def condition(depth):
        if not depth:
            return f"{column()} {rng.choice(['=', '<', '>', '>='])} {rng.choice([column(), 1])}"
        shape = rng.choice(["{} AND {}", "({} OR {})", "{} OR {}", "NOT ({} AND {})"])
        return shape.format(condition(depth - 1), condition(rng.randrange(depth)))

    inner = f"SELECT 1 FROM u AS {rng.choice([one, 'z'])} WHERE {condition(0)}"
    where = rng.choice([condition(1), condition(2), f"EXISTS ({inner})"])
    order = rng.choice(["a", "b", "1", "2 DESC", column()])
    return (
        f"SELECT {column()} AS {rng.choice('abc')}, {column()} - 1 AS {rng.choice('abd')} "
        f"FROM {tables[0]} AS {one} {rng.choice(['JOIN', 'LEFT JOIN'])} {tables[1]} AS {other} "
        f"ON {condition(0)} WHERE {where} ORDER BY {order}, 1, 2"
    )


def test_normal_sql_gives_the_same_rows():
    rng, compared = random.Random(0), 0
    with closing(sqlite3.connect(":memory:")) as database:
        for table in "tu":
            database.execute(f"CREATE TABLE {table} (a, b)")
            rows = [rng.choices([0, 1, 2, None], k=2) for _ in range(8)]
            database.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
        for _ in range(120):
            query = random_query(rng)
            try:
                expected = database.execute(query).fetchall()
            except sqlite3.OperationalError:  # an ambiguous name
                continue
            [form] = answers(query)
            assert database.execute(form.replace("#", "_")).fetchall() == expected, query
            compared += 1
    assert compared > 60


def test_python_with_numbered_names_computes_the_same():
    source = """
x = 100
def main(n, *rest, scale=2):
    import math as m
    total = 0
    def add(x=x, y=n):
        nonlocal total
        total += x + y
    add()
    add(y=3)
    squares = [n * n for n in range(n) if (last := n) < 9]
    try:
        1 / 0
    except ZeroDivisionError as error:
        name = type(error).__name__
    return total, squares, last, name, m.floor(x * scale), (lambda n: n + total)(1), rest
result = main(4, 5)
"""
    [form] = answers(*fenced("python", source))
    assert not {"total", "squares", "error"} & set(form.split())
    before, after = {}, {}
    exec(source, before)
    exec(form.replace("$", "_"), after)
    assert after["result"] == before["result"]
