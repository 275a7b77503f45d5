import subprocess
import sys

import pytest

import prudent
from tests.support import surface
from tests.support.questions import questions

REWRITE = "run: python -m tests.support.surface"


def test_all_that_was_promised_is_there_and_nothing_is_public_by_accident():
    promised, present = set(surface.PROMISED.read_text().splitlines()), set(surface.promises())
    assert not promised - present, "programs rely on these"
    assert not present - promised, REWRITE


def test_the_reference_is_current():
    assert surface.REFERENCE.read_text("utf-8") == surface.reference(), REWRITE


@pytest.mark.parametrize("path", dict(surface.commands()))
def test_every_help_has_an_example(cli, path):
    assert path in " ".join(cli(*path.split()[1:], "--help").out.split()).partition("Example:")[2]


@pytest.mark.parametrize("group", [[], ["metric"], ["tune"]], ids=str)
def test_a_group_alone_lists_its_commands_in_whole_sentences(cli, group, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = cli(*group)
    assert (result.status, result.err) == (0, "")
    listed = result.out.partition("Commands:")[2]
    assert listed
    assert "..." not in listed


def test_the_shell_completes_commands(cli):
    script = cli("completion", "bash").out.replace("$1", f"{sys.executable} -m prudent")
    asked = "COMP_WORDS=(prudent metric sc); COMP_CWORD=2; _prudent_completion; echo $COMPREPLY"
    done = subprocess.run(["bash", "-c", f"{script}\n{asked}"], capture_output=True, text=True)
    assert done.stdout == "score\n"


def test_results_go_into_pandas_and_notebooks():
    beliefs = questions(80)
    answers = prudent.answer(beliefs, meaning="lexical")
    frame = prudent.to_frame(answers)
    assert frame.set_index("id").confidence["0-3"] == answers[3].confidence
    assert prudent.to_frame(prudent.decide(beliefs)).shape[0] == 80
    assert prudent.to_frame(beliefs).samples[0] == list(beliefs[0].texts)
    evaluation = prudent.evaluate(beliefs, meaning="lexical")
    assert prudent.to_frame(evaluation).quantifier.tolist() == list(evaluation.quantifiers)
    assert f"{evaluation.quantifiers['agreement'].auroc:.3f}" in evaluation._repr_html_()
    trap = prudent.Belief("<script>", ["<script>", "<script>"])
    for shown in (trap, prudent.answer(trap, meaning="lexical")):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
