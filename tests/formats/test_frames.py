"""Frames and datasets give what the same rows give as a file, and results go back into them."""

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest

import prudent
from prudent import InputError
from tests.support.files import write_jsonl
from tests.support.questions import questions

ROWS = [
    {
        "id": "a",
        "question": "Where?",
        "samples": ["Oslo", "Oslo", "Rome"],
        "contexts": ["Oslo", "y"],
    },
    {"id": "b", "question": "<b>When?", "samples": ["1990", "1991", "1992"], "contexts": None},
]
MAKERS = {
    "pandas": pd.DataFrame,
    "pandas with arrays": lambda rows: pl.DataFrame(rows).to_pandas().convert_dtypes(),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "datasets": datasets.Dataset.from_list,
    "streamed": lambda rows: datasets.Dataset.from_list(rows).to_iterable_dataset(),
    "dicts": list,
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_frame_reads_as_its_file_does(kind, tmp_path):
    stored = list(prudent.read_beliefs(write_jsonl(tmp_path / "rows.jsonl", ROWS)))
    frame = MAKERS[kind](ROWS)
    assert [answer.belief for answer in prudent.answer(frame, meaning="lexical")] == stored
    assert prudent.decide(frame) == prudent.decide(stored)


def test_a_labelled_frame_is_evaluated_as_its_beliefs_are():
    beliefs = questions(60)
    rows = [{"Frage": b.prompt, "samples": b.texts, "gold": b.references} for b in beliefs]
    found = prudent.evaluate(pd.DataFrame(rows), columns={"prompt": "Frage"}, meaning="lexical")
    assert found.quantifiers == prudent.evaluate(beliefs, meaning="lexical").quantifiers


def test_results_join_a_filtered_frame_by_its_index():
    frame = pd.DataFrame({"question": ["a", "b", "c"], "cost": [1.0, np.nan, 3.0]}).iloc[[2, 1]]
    before = frame.copy()
    for given in (frame, frame.question):
        answers = prudent.answer(given, model=lambda m: m[0]["content"].upper(), meaning="lexical")
        found = prudent.to_frame(answers).set_index("id")
        assert frame.join(found[["answer", "requests"]]).to_dict("list")["answer"] == ["C", "B"]
        assert found.requests.sum() == 20
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("library", ["pandas", "polars", "datasets"])
def test_results_turn_into_each_kind_of_frame(library):
    chat = prudent.Belief([{"role": "user", "content": "Who?"}], ['{"a": 1}', '{"a": 1}'], id=3)
    by_share = {"meaning": "lexical", "quantifier": "agreement"}
    answers = [*prudent.answer(ROWS, **by_share), prudent.answer(chat, **by_share)]
    frame = prudent.to_frame(answers, library)
    assert type(frame).__module__.startswith(library)
    assert list(frame["confidence"]) == pytest.approx([2 / 3, 1 / 3, 1])


def test_a_list_of_results_shows_as_a_table_with_its_text_escaped():
    shown = prudent.answer(ROWS * 20, meaning="lexical", quantifier="agreement")._repr_html_()
    assert all(part in shown for part in ("40 rows", "&lt;b&gt;When?", "67%", "and 10 more"))
    assert "Oslo" in prudent.decide(ROWS)._repr_html_()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (pd.DataFrame({"Frage": ["a"]}), "only id, Frage; name yours with columns="),
        (pd.DataFrame([["a", "b"]], columns=["prompt"] * 2), "two columns are named 'prompt'"),
        (pl.DataFrame({"prompt": ["a", None]}), "some rows are empty"),
        (datasets.DatasetDict(test=datasets.Dataset.from_list(ROWS)), "choose one of test"),
        (pd.DataFrame({"prompt": ["a"], "samples": [3]}), "the frame, row 1: samples"),
    ],
)
def test_a_frame_that_cannot_be_read_says_why(given, said):
    with pytest.raises(InputError, match=said):
        prudent.answer(given, model=print)
