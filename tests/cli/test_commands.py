import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

import prudent
from prudent import Belief, Policy
from prudent.report.chart import show_answer
from tests.conftest import SMALL_MODEL
from tests.support import tiny
from tests.support.endpoint import choice, completion
from tests.support.files import PRUDENT, pools, write_jsonl

ELMO = {"id": "e", "prompt": "Who?", "samples": ["Elmo", "elmo.", "Oscar", "Elmo"], "note": "x"}
LEXICAL = ["--meaning", "lexical"]

# Runs the program as if these packages were not installed.
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split(",")))
from prudent.cli.main import main
main()
"""


def without(packages, *arguments):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT, packages, *arguments], capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.saved(tmp_path_factory.mktemp("model"))


def test_decide(cli):
    write_jsonl("in.jsonl", [ELMO])
    result = cli("decide", "in.jsonl", "--utility", "exact", "--diagonal")
    expected = {
        "id": "e",
        "text": "Elmo",
        "index": 0,
        "score": 0.5,
        "margin": 0.25,
        "win_share": pytest.approx(0.6, abs=0.1),
        "utility_calls": 9,
        "signature": "mbr|diagonal|exact",
        "notes": [],
    }
    assert (result.rows, result.err) == ([expected | {"extra": {"note": "x"}}], "")
    assert cli("decide", "in.jsonl", "--rule", "majority", "-n", 3).rows[0]["score"] == 2 / 3


def test_decide_records_its_tokenizer(cli):
    write_jsonl("in.jsonl", [{"samples": ["明天晴。", "今天下雨。", "今天下雨了。"]}])
    [row] = cli("decide", "in.jsonl", "--utility", "bleu", "--tokenizer", "zh").rows
    assert row["text"].startswith("今天")
    assert "tokenizer:zh" in row["signature"]


def test_candidates_are_kept_by_sample_and_vote_themselves_if_there_are_no_samples(cli, endpoint):
    write_jsonl("in.jsonl", [{"prompt": "q", "candidates": ["x", "q #", "q #"]}])
    assert "compared with each other" in cli("decide", "in.jsonl").err
    cli("sample", "in.jsonl", "-o", "b.jsonl", *endpoint.flags)
    [row] = cli("decide", "b.jsonl").rows
    assert (row["index"], row["signature"].split("|")[1]) == (1, "separate-candidates")


def test_quantify(cli):
    write_jsonl("in.jsonl", [ELMO | {"greedy": "Oscar"}, {"samples": ["one"], "greedy": "one"}])
    several, single = cli("quantify", "in.jsonl", *LEXICAL).rows
    assert (several["response"], several["scores"]) == (
        "Elmo",
        {"consensus": pytest.approx((4 * 0.75 + 3 * 0.75**0.75 * 0.25**0.25) / 7, abs=0.003)},
    )
    assert (single["scores"], len(single["notes"])) == ({"consensus": None}, 1)
    names = ["-q", "semantic-entropy", "-q", "non-contradiction"]
    scores = cli("quantify", "in.jsonl", *LEXICAL, *names, "--response", "greedy").rows[0]["scores"]
    assert scores == pytest.approx(
        {"semantic-entropy": 0.562335, "non-contradiction": 0.25}, abs=1e-6
    )


def test_answer_on_saved_samples_under_a_policy_and_flags_over_it(cli):
    write_jsonl("in.jsonl", [ELMO])
    policy = Policy(model="not/loaded", meaning="lexical", quantifier="agreement", threshold=0.7)
    policy.replace(n=3).save("p.json")
    result = cli("answer", "in.jsonl", "--policy", "p.json")
    assert (result.rows[0]["abstained"], result.rows[0]["confidence"]) == (True, 2 / 3)
    assert "not the chance of being right" in result.err
    [row] = cli("answer", "in.jsonl", "--policy", "p.json", "-n", 4).rows
    assert (row["answer"], row["text"], row["certified"]) == (
        "Elmo",
        "Elmo, I think.",
        False,
    )
    assert row["alternatives"] == [
        {"text": "Elmo", "share": 0.75},
        {"text": "Oscar", "share": 0.25},
    ]


def test_sample_passes_its_flags_on_and_tops_up_a_file_of_beliefs(cli, folder):
    write_jsonl("in.jsonl", [{"prompt": "a", "context": "b", "samples": ["not ours"]}])
    flags = [
        "--seed",
        4,
        "--top-p",
        0.9,
        "--stop",
        r"c\n",
        "--template",
        r"{prompt}\nc",
        "--device",
        "cpu",
    ]
    assert (
        "did not draw"
        in cli("sample", "in.jsonl", "-m", folder, "-n", 3, *flags, "-o", "b.jsonl").err
    )
    assert cli("sample", "b.jsonl", "-n", 5, "-o", "more.jsonl").status == 0
    settings = {"n": 5, "seed": 4, "top_p": 0.9, "stop": ["c\n"], "template": "{prompt}\nc"}
    expected = prudent.sample(prudent.load_model(folder), "a", context="b", **settings)
    [found] = prudent.read_beliefs("more.jsonl")
    assert (found.texts, found.origin) == (expected.texts, expected.origin)


def test_ask_gives_the_row_of_answer(cli, folder):
    Path("in.txt").write_text("a b\n")
    flags = ["-m", folder, "--max-tokens", 3, *LEXICAL]
    assert cli("ask", "a b", "--json", *flags).rows == cli("answer", "in.txt", *flags).rows


def test_a_bad_row_fails_alone(cli, folder):
    write_jsonl("in.jsonl", [{"prompt": prompt} for prompt in ("a", "b " * 3000, " ", "c")])
    result = cli("sample", "in.jsonl", "-m", folder, "--greedy")
    assert (result.status, [len(row["samples"]) for row in result.rows]) == (1, [1, 0, 0, 1])
    assert "line 2: the prompt has 3,001 tokens" in result.err
    assert "line 3: the prompt is empty" in result.err
    write_jsonl("in.jsonl", [{"prompt": ""}])
    assert "line 1: the prompt is empty" in cli("sample", "in.jsonl", "-m", folder).error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", "q", "--temprature", 1], "--temperature"),
        (["ask", "q", "-n", "many"], "'many' is not a valid integer"),
        (["ask", " "], "the prompt is empty"),
        (["ask", "q", "-n", 0], "n (samples a prompt) must be at least 1, not 0"),
        (["ask", "q", "-m", "./absent"], "there is no model folder"),
        (["ask", "q", "-m", "not a model!"], "unknown model"),
        (["ask", "q", "--device", "abacus"], "device 'abacus' cannot be used"),
        (["ask", "q", "--policy", "absent.json"], "cannot read absent.json"),
        (["ask", "q", "--base-url", "localhost"], "needs -m"),
        (["ask", "q", "-m", "m", "--base-url", "localhost:1"], "must look like"),
        (["ask", "q", "--concurrency", 2], "only with a base URL"),
        (["sample", "in.jsonl", "-n", 0], "at least 1"),
        (["sample", "in.jsonl", "--dry-run"], "needs --base-url"),
        (["decide", "absent.jsonl"], "cannot read absent.jsonl: No such file"),
        (["decide", "."], "Is a directory"),
        (["decide", "in.jsonl", "-n", 9], "line 1: 9 samples were asked for and the belief has 4"),
        (["decide", "in.jsonl", "--rule", "map", "--utility", "bleu"], "applies to --rule mbr"),
        (["decide", "in.jsonl", "--tokenizer", "zh"], "applies to the utility bleu"),
        (["decide", "in.jsonl", "-o", "absent/out.jsonl"], "there is no folder absent"),
        (["decide", "in.jsonl", "-o", "out.xlsx"], "not .xlsx"),
        (["decide", "in.jsonl", "--column", "prompt=Frage"], "there is no 'Frage'"),
        (["decide", "in.jsonl", "--workers", 0], "workers must be at least 1"),
        (["quantify", "in.jsonl", "-q", "entropy"], "known: consensus"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, cause):
    write_jsonl("in.jsonl", [ELMO])
    result = cli(*arguments)
    assert cause in result.error
    assert result.out == ""


def test_help_imports_nothing_heavy():
    assert without("numpy,numba,torch,urllib3", "answer", "--help").returncode == 0


def test_the_core_works_without_any_extra(cli, endpoint):
    extras = "torch,transformers,huggingface_hub,pyarrow,ray"
    write_jsonl("in.jsonl", [ELMO])
    Path("in.parquet").write_text("x")
    assert json.loads(without(extras, "decide", "in.jsonl").stdout)["text"] == "Elmo"
    assert "q\nAnswer" in without(extras, "ask", "q", *LEXICAL, *endpoint.flags).stdout
    plain = without(extras, "answer", "in.jsonl")
    assert (json.loads(plain.stdout)["answer"], "by overlap" in plain.stderr) == ("Elmo", True)
    for arguments, extra in [
        (["ask", "q"], "local"),
        (["quantify", "in.jsonl", "--meaning", "nli"], "onnx"),
        (["decide", "in.parquet"], "parquet"),
        (["decide", "in.jsonl", "--ray"], "ray"),
    ]:
        result = without(extras, *arguments)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert f'pip install ".[{extra}]"' in result.stderr


def test_standard_input_and_output_are_utf8_under_any_locale():
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*PRUDENT, "decide", "-", "-n", "3", "--format", "lines"]
    text = "Größe\n猫です\n猫です。\n".encode()
    result = subprocess.run(command, input=text, env=os.environ | ascii_locale, capture_output=True)
    assert result.stdout.decode() == "猫です。\n"


def test_a_reader_that_leaves_early_causes_no_error(cli):
    write_jsonl("in.jsonl", pools(2000, size=2))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PRUDENT, "decide", "in.jsonl"], **pipes) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""


def test_a_terminal_gets_a_progress_bar_and_the_pipe_only_results(cli):
    write_jsonl("in.jsonl", pools(5))
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    result = subprocess.run(
        [*PRUDENT, "decide", "in.jsonl"], stdout=subprocess.PIPE, stderr=terminal, env=environment
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"5/5" in shown
    assert result.stdout.decode() == cli("decide", "in.jsonl").out


def test_the_chart(capsys):
    belief = Belief("q", ["Elmo"] * 12 + [f"rival {i}" for i in range(7)] + [""])
    show_answer(prudent.answer(belief, meaning="lexical"), None)
    lines = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["Elmo, but I could be wrong.", "", "█" * 12 + "░" * 8 + "  60% Elmo"]
    assert lines[8].endswith("15% (3 other meanings)")
    assert "agreement with itself, not the chance of being right" in lines[-2]


def test_what_a_model_writes_is_shown_and_not_obeyed(cli, endpoint):
    endpoint.script(completion(*[choice("[/bold] :smile: \x1b[2J\x9b\u202e")] * 2))
    shown = cli("ask", "q", "-n", 2, *LEXICAL, *endpoint.flags).out
    assert shown.count(r"[/bold] :smile: \x1b[2J\x9b\u202e") == 2


@pytest.mark.real_model
def test_ask_a_real_model(cli):
    [row] = cli(
        "ask", "What is the capital of France?", "-m", SMALL_MODEL, "--max-tokens", 16, "--json"
    ).rows
    assert "Paris" in row["answer"]
    assert 0.5 <= row["confidence"] <= row["alternatives"][0]["share"]


@pytest.mark.real_model
def test_an_unknown_hub_model(cli):
    assert (
        "unknown model 'HuggingFaceTB/absent'"
        in cli("ask", "q", "-m", "HuggingFaceTB/absent").error
    )


@pytest.mark.real_model
def test_a_second_command_makes_no_model_call(cli, monkeypatch):
    write_jsonl(
        "in.jsonl", [{"prompt": "Who pushed?", "samples": ["Elmo did.", "It was Elmo.", "Oscar."]}]
    )
    cli("quantify", "in.jsonl", "-q", "semantic-entropy", "--meaning", "nli")
    # With the classifier out of reach, every comparison has to come from the disk.
    classifier = "prudent.models.onnx.encoders"
    assert find_spec(classifier)
    second = without(classifier, "answer", "in.jsonl", "--meaning", "nli", "-q", "agreement")
    assert json.loads(second.stdout)["confidence"] == 2 / 3
    monkeypatch.setenv("PRUDENT_CACHE", "off")
    assert without(classifier, "answer", "in.jsonl", "--meaning", "nli").returncode
