"""The setting `reader`: its values, and how policies, runs and certificates hold it."""

import json
import math
from importlib import metadata

import numpy as np
import pytest

import prudent
from prudent import ClaimVerdict, InputError, ModelError, Policy
from prudent.readers import external
from tests.support.judge import saying

CONTEXT = "The pool is heated.\n\nIt opens at 7:00. Towels cost $2."


class Literal(prudent.Reader):
    """Supports what a document says word for word, and cannot tell about figures."""

    signature = "literal-1"

    def verifies(self, documents, question, claims):
        return [self.verdict_on(claim, documents) for claim in claims]

    def verdict_on(self, claim, documents):
        if any(map(str.isdigit, claim)):
            return ClaimVerdict()
        name = next((name for name, text in documents if claim in text), None)
        return (
            ClaimVerdict(0.3, "unsupported")
            if name is None
            else ClaimVerdict(0.8, "supported", name)
        )


@pytest.fixture
def plugins(monkeypatch):
    values = {"literal": f"{__name__}:Literal", "broken": "builtins:dict"}
    points = [metadata.EntryPoint(n, value, "prudent.readers") for n, value in values.items()]
    monkeypatch.setattr(external.PLUGINS, "_parts", {})
    monkeypatch.setattr(
        metadata, "entry_points", lambda group: metadata.EntryPoints(points).select(group=group)
    )


def claims_by(reader, response="The pool is heated. It has a slide. Towels cost $5."):
    belief = prudent.Belief("Is there a pool?", response=response, context=CONTEXT)
    pipeline = prudent.Pipeline(Policy(reader=reader, meaning="lexical"))
    return pipeline.quantify([belief], "groundedness")[0].claims


def labelled_rows():
    responses = {True: "The pool is heated.", False: "It has a slide."}
    return [
        {"prompt": f"Question {n}?", "context": CONTEXT, "samples": [responses[n % 4 > 0]] * 2}
        | {"correct": n % 4 > 0}
        for n in range(80)
    ]


@pytest.mark.parametrize("reader", [Literal(), "literal"])
def test_a_readers_chance_is_final_and_the_local_reader_tells_the_rest(plugins, reader):
    heated, slide, towels = claims_by(reader)
    assert (heated.support, heated.verdict, heated.passage) == (0.8, "supported", 0)
    assert (slide.support, slide.verdict) == (0.3, "unsupported")
    assert towels == claims_by("local")[2]
    assert towels.verdict == "contradicted"


def test_a_reader_is_asked_the_other_questions_too():
    class Shy(prudent.Reader):
        def refuses(self, replies):
            return np.array([1 if "pass" in reply.text else math.nan for reply in replies])

    belief = prudent.Belief("Who won?", ["Hard pass."] * 3)
    assert prudent.hedge(belief, reader=Shy(), meaning="lexical").abstained
    assert prudent.hedge(belief, reader=Shy(), meaning="lexical").refusal_share == 1


@pytest.mark.parametrize(
    "told", [None, [], [0.9], [ClaimVerdict(1.2, "supported")], [ClaimVerdict(0.9, "yes")]]
)
def test_a_malformed_verdict_is_refused(told):
    class Broken(prudent.Reader):
        def verifies(self, documents, question, claims):
            return told

    with pytest.raises(ModelError, match="Broken answered `verifies`"):
        claims_by(Broken(), "The pool is heated.")


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (3, "a name, a folder or a Reader object"),
        ("llm", "the reader llm needs a language model"),
        ("broken", "neither a Reader nor a function that returns one"),
        ("litteral", "literal"),
    ],
)
def test_a_bad_reader_gets_one_clear_message(plugins, reader, message):
    with pytest.raises(InputError, match=message):
        claims_by(reader)


def test_a_policy_stores_a_name_and_refuses_an_object(tmp_path):
    Policy(reader="llm").save(tmp_path / "policy.json")
    assert Policy.load(tmp_path / "policy.json").reader == "llm"
    with pytest.raises(InputError, match=r"entry point prudent\.readers"):
        Policy(reader=Literal()).save(tmp_path / "other.json")


def test_a_certificate_holds_only_for_the_reader_that_it_was_made_with(
    plugins, cli, tmp_path, monkeypatch
):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, labelled_rows())))
    flags = ["-q", "groundedness", "--meaning", "lexical", "--risk", 0.2, "--label", "correct"]
    made = cli("calibrate", "rows.jsonl", *flags, "--reader", "literal", "-o", "policy.json")
    assert made.status == 0, made.err

    def answer(*flags):
        return cli("hedge", "rows.jsonl", "--policy", "policy.json", *flags).rows[1]

    assert answer()["certified"]
    other = answer("--reader", "local")
    assert not other["certified"]
    assert "literal-1" in json.dumps(other)
    monkeypatch.setattr(Literal, "signature", "literal-2")
    assert not answer()["certified"]


def test_the_llm_readers_signature_names_the_judge(endpoint):
    endpoint.respond = lambda request: saying(request, "")

    def signature(name):
        model = prudent.load_model(name, base_url=endpoint.url)
        pipeline = prudent.Pipeline(Policy(reader="llm", meaning="lexical"), model)
        return pipeline.depends_on("certificate")["reader"]

    assert signature("large") == signature("large") != signature("small")


def test_a_file_runs_with_a_reader_object(tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, labelled_rows()[:2])))
    asked = {"reader": Literal(), "meaning": "lexical", "quantifiers": ["groundedness"]}
    prudent.run_file("quantify", tmp_path / "rows.jsonl", output=tmp_path / "out.jsonl", **asked)
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [row["scores"]["groundedness"] for row in rows] == [0.3, 0.8]
