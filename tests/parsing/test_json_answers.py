"""Finding JSON in a reply, and voting on its fields."""

import json
import random
import urllib.request
from collections import Counter

import pytest

from prudent.parsing import json_answers
from prudent.parsing.field_vote import vote
from prudent.parsing.protocol import Parsed
from prudent.text import json_values

BERTH = '{"berth": 4, "tags": ["a"]}'


def read(*texts, **options):
    texts = [text if isinstance(text, str) else json.dumps(text) for text in texts]
    return json_answers.parse(None, [Parsed.of(text) for text in texts], **options)


def fits(text, prompt=None):
    return json_answers.fits(prompt, [Parsed.of(text)])


def confidences(result):
    return {path: field["confidence"] for path, field in result.fields.items()}


@pytest.mark.parametrize(
    "dress",
    [
        "  @\n",
        "\ufeff@",
        "```json\n@\n```",
        "```JSON\r\n@\r\n```",
        "```\n@\n```\nAnything else?",
        "```json @```",
        "```@```",
        "~~~json\n@\n~~~",
        "Sure! Here it is: ```json\n@```",
        "```json\n@",
        "Filled in {name} as asked [1]:\n\n@",
        "**Result:** `@`",
        "The record is @.",
        "<json>@</json>",
        "结果：@",
        "@\n\nI assumed berth [4] was meant.",
    ],
)
def test_the_bare_value_is_shown_however_it_was_dressed(dress):
    text = dress.replace("@", BERTH)
    [parsed] = read(text)
    assert fits(text)
    assert (parsed.shown, parsed.answer, parsed.kind) == (BERTH, BERTH, "json")
    assert parsed.fields == {"berth": "4", "tags[0]": '"a"'}


@pytest.mark.parametrize(
    "text",
    [
        '{"a": {"b": 1}, "c": 2',
        '[{"a": 1}, {"a": 2}',
        "[1, 2, 3",
        'Here:\n```json\n{"a": [1, 2],}\n```',
        '```json\n{\n  // why\n  "a": {"b": 1}\n}\n```',
        '{"a": 1}, "b": 2}',
        '{"a": NaN}',
        '{"a": 1, "a": 2}',
        '{"a": 1e99999999999999999999999}',
        pytest.param('{"a":' * 70 + "1" + "}" * 70, id="deep"),
        pytest.param('{"a":' * 100_000, id="very deep"),
        pytest.param('{"a": [' + "0," * 30_000 + "0]}", id="large"),
    ],
)
def test_broken_json_is_json_and_asserts_nothing(text):
    assert fits(text)
    assert vote(read(text, text)) is None
    result = vote(read(text, text, text, BERTH))
    assert (result.chosen.shown, result.confidence) == (BERTH, 0.25)


@pytest.mark.parametrize(
    "text",
    [
        "42",
        '"Cork"',
        "null",
        "[1] Smith wrote it.",
        "[Cork](https://example.org)",
        "It is Cork [1].",
        "It is Cork.\nSources: [1, 2]",
        "- [ ] buy rope",
        "The set is {1, 2, 3}",
        "[0, 1)",
        'Send {"stream": true} in the body.',
        'No, it cannot. It always sends:\n```json\n{"stream": false}\n```',
        'def f():\n    return {"a": 1}',
        'x = f(\n{"a": 1}\n)',
        '```python\nd = {"a": 1}\n```',
        '{"a": 1}\n{"a": 2}',
        "It is a format for data. " * 12 + 'Like this:\n```json\n{"a": 1}\n```',
    ],
)
def test_what_is_not_one_json_value(text):
    assert not fits(text, "What is JSON?")


def test_reasoning_may_be_long_where_json_was_asked_for():
    assert fits("Let me see. " * 50 + "\n" + BERTH, "Find the berth. Reply in JSON.")


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ("[3, 0, 1200, 0.5]", "[3.00, -0.0, 1.2e3, 5E-1]", True),
        ('{"é": "é"}', '{"e\\u0301": "e\\u0301"}', True),
        ("[9007199254740993]", "[9007199254740992.0]", False),
        ("[1e400]", "[2e400]", False),
        ("[1]", "[true]", False),
        ("[1]", '["1"]', False),
        ('["aB"]', '["ab"]', False),
        ('{"a": 0}', "{}", False),
        ('{"a.b": 1}', '{"a": {"b": 1}}', False),
        ('{"a": {"0": 1}}', '{"a": [1]}', False),
        ('{"a[0]": 1}', '{"a": [1]}', False),
    ],
)
def test_equality(one, other, equal):
    first, second = read(one, other)
    assert (first.answer == second.answer) == (first.fields == second.fields) == equal
    assert vote([first, second]).confidence == (1 if equal else 0.5)


def test_winners_make_a_record_that_no_sample_gave():
    right = {"ship": "Ada", "tons": 12.5, "crew": [{"age": 30}]}
    wrong = [{"ship": "Ida"}, {"tons": 125}, {"crew": [{"age": 31}]}, {"flag": "IE"}]
    result = vote(read(*(right | change for change in wrong), "Sorry."))
    assert (json.loads(result.chosen.shown), result.index) == (right, None)
    assert confidences(result) == dict.fromkeys(["ship", "tons", "crew[0].age", "flag"], 0.6)
    assert result.fields["flag"]["missing"]
    assert result.fields["tons"]["value"] == 12.5


@pytest.mark.parametrize(
    "samples",
    [
        [{"city": a, "land": b} for a, b in ["Aa", "Ab", "Ac", "Bz", "Cz", "Dz"]],
        [{"id": 1, "born": 5}, {"id": 1, "year": 5}, {"id": 1, "birth": 5}],
        [["a", "b"], ["a", "c"], ["b", "a"], ["c", "a"]],
    ],
)
def test_winners_that_do_not_go_together_give_way_to_a_sample(samples):
    assert json.loads(vote(read(*samples)).chosen.shown) in samples


def test_the_schema_decides_between_the_winners_and_a_sample():
    samples = read([0, 1, 1], [1, 0, 1], [1, 1, 0])
    assert vote(samples, schema={"type": "array"}).chosen.shown == "[1, 1, 1]"
    result = vote(samples, schema={"prefixItems": [{}, {"const": 0}]})
    assert (result.index, result.confidence, result.passes_schema) == (1, 1 / 3, True)
    assert vote(samples, schema={"type": "object"}).passes_schema is False


def test_a_remote_reference_is_not_fetched(monkeypatch):
    opened = []
    monkeypatch.setattr(urllib.request, "urlopen", opened.append)
    result = vote(read([0, 1, 1], [1, 0, 1], [1, 1, 0]), schema={"$ref": "https://a.invalid/s"})
    assert (opened, result.index, result.passes_schema) == ([], 0, None)


@pytest.mark.parametrize(
    ("schema", "text", "expected"),
    [
        ({"items": {"type": "integer"}}, "[3.0]", True),
        ({"uniqueItems": True}, '[{"a": 1}, {"a": 1.0}]', False),
        ({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"pattern": "^b"}}}, '["ab"]', False),
        ({"type": "dict"}, "{}", None),
        ({"$ref": "#"}, "{}", None),
        ({"items": {"pattern": "^(a|aa)+$"}}, json.dumps(["a" * 90 + "b"]), None),
    ],
)
def test_schemas(schema, text, expected):
    assert json_values.passes(schema, json_values.load(text)) is expected


def test_sentences_go_by_meaning_and_names_do_not():
    notes = ["The ship left late.", "The ship was late to leave.", "The ship never left at all."]
    names = ["Port of Cork", "Port of Cobh", "Port of Cork"]
    samples = read(*({"note": note, "at": at} for note, at in zip(notes, names, strict=True)))
    result = vote(samples, group=lambda texts: ["never" in text for text in texts])
    assert confidences(result) == {"note": 2 / 3, "at": 2 / 3}
    assert vote(samples).confidence == 1 / 3


def test_a_given_response_is_scored_and_does_not_vote():
    samples = read({"a": 1, "b": 2}, {"a": 1, "b": 3}, {"a": 1, "b": 3}, "?")
    given, lacking, broken = read({"a": 1, "b": 2}, {"a": 1}, '{"a": 1')
    result = vote(samples, response=given)
    assert (result.chosen, confidences(result)) == (given, {"a": 0.75, "b": 0.25})
    assert vote(samples, response=lacking).confidence == 0
    assert vote(samples, response=broken).confidence == 0
    assert vote(read("?"), response=given).confidence == 0


def test_lists_as_sets():
    texts = {"t": [2, 1]}, {"t": [1, 2]}
    assert vote(read(*texts)).confidence == 0.5
    assert vote(read(*texts, ordered=False), ordered=False).confidence == 1


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("items[0].price", "3"),
        ("items.0.price", "3"),
        ("code", "aBc"),
        ("digits", '"3"'),
        ("po", "null"),
        ('["a.b"]', "true"),
        ("price", ""),
        ("code.x", ""),
        ("items[1]", ""),
    ],
)
def test_one_field(path, answer):
    text = '{"items": [{"price": 3.0}], "code": "aBc", "digits": "3", "po": null, "a.b": true}'
    whole, unclosed = json_answers.parse_field(
        None, [*map(Parsed.of, (text, text[:-1]))], path=path
    )
    assert (whole.answer, unclosed.answer) == (answer, "")


def random_value(rng, depth):
    if not depth:
        return rng.choice([1, 1, 1, 2, "x", False])
    if rng.random() < 0.3:
        items = [random_value(rng, depth - 1) for _ in range(rng.randint(0, 2))]
        return [0, *items] if items else []  # with a number in it, a list is no set
    keys = [key for key in ("a", "b", "a.b") if rng.random() < 0.8]
    return {key: random_value(rng, rng.randrange(depth)) for key in keys}


def every_node(value, path=""):
    yield path or "$", value
    steps = value.items() if isinstance(value, dict) else ()
    for step, item in enumerate(value) if isinstance(value, list) else steps:
        name = f".{step}" if step in ("a", "b") else f"[{json.dumps(step)}]"
        yield from every_node(item, (path + name).lstrip("."))


def test_confidences_are_counts_of_samples():
    rng = random.Random(0)
    for _ in range(400):
        kinds = [random_value(rng, 2) for _ in range(rng.randint(1, 5))]
        samples = rng.choices(kinds, k=6)
        result = vote(read(*samples, "{"))
        nodes = [dict(every_node(sample)) for sample in samples]
        shown = dict(every_node(json.loads(result.chosen.shown)))
        for path, field in result.fields.items():
            wanted = ... if field.get("missing") else field["value"]
            assert shown.get(path, ...) == wanted
            assert field["confidence"] == sum(one.get(path, ...) == wanted for one in nodes) / 7
        assert result.confidence == min(confidences(result).values()) > 0
        [(commonest, count)] = Counter(map(json.dumps, samples)).most_common(1)
        assert count < 4 or result.chosen.shown == commonest
