"""Whatever stops a run, the same command finishes it, and nobody else's file is touched."""

import os
import random
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from prudent.jobs.decide import DecideJob
from tests.support.endpoint import echo, failure
from tests.support.files import PRUDENT, pools, read_jsonl, write_jsonl

DECIDE = ["decide", "in.jsonl", "-o", "out.jsonl"]


def size_of(name):
    return Path(name).stat().st_size if Path(name).exists() else 0


def edit(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def decided(monkeypatch):
    """The ids of the rows that were really computed."""
    ids, rows = [], DecideJob.rows
    monkeypatch.setattr(
        DecideJob, "rows", lambda job, bs: ids.extend(b.id for b in bs) or rows(job, bs)
    )
    return ids


def test_killed_at_twenty_random_moments_it_ends_byte_identical(cli):
    write_jsonl("in.jsonl", pools(3000, size=4))
    whole = cli("decide", "in.jsonl").out.encode()
    chance = random.Random(0)
    for goal in sorted(chance.sample(range(len(whole) * 3 // 4), 20)):
        with subprocess.Popen(
            [*PRUDENT, *DECIDE, "--batch-size", "3"], stderr=subprocess.DEVNULL
        ) as run:
            past = max(goal, size_of("out.jsonl"))
            wait_for(lambda past=past: size_of("out.jsonl") > past, run)
            time.sleep(chance.uniform(0, 0.002))
            run.kill()
        assert run.returncode == -signal.SIGKILL
    assert cli(*DECIDE).status == 0
    assert Path("out.jsonl").read_bytes() == whole


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.txt", "out.jsonl.gz"])
def test_cut_at_any_byte_it_redoes_only_what_is_missing(cli, decided, name):
    write_jsonl("in.jsonl", [*pools(8), {"id": "last", "samples": ["two\nlines"] * 2}])
    cli("decide", "in.jsonl", "-o", name)
    whole = Path(name).read_bytes()
    for cut in [1, len(whole) - 1, *random.Random(0).sample(range(len(whole)), 25)]:
        os.truncate(name, cut)
        decided.clear()
        assert cli("decide", "in.jsonl", "-o", name).status == 0
        assert Path(name).read_bytes() == whole
        if name.endswith((".jsonl", ".txt")):
            assert len(decided) == 9 - whole[:cut].count(b"\n")


@pytest.mark.parametrize("name", ["out.jsonl.gz", "out.csv.gz", "out.tsv.gz", "out.csv"])
@pytest.mark.parametrize("command", ["answer", "hedge"])
def test_answers_resume_wherever_their_file_was_torn(cli, command, name):
    write_jsonl("in.jsonl", pools(3))
    arguments = command, "in.jsonl", "--meaning", "lexical", "-o", name
    cli(*arguments)
    whole = Path(name).read_bytes()
    for cut in (1, 15, len(whole) // 2, len(whole) - 1):
        os.truncate(name, cut)
        assert cli(*arguments).status == 0
        assert Path(name).read_bytes() == whole


def test_a_tables_last_row_that_was_shortened_by_hand_is_not_taken_for_a_torn_one(cli):
    write_jsonl("in.jsonl", pools(3))
    cli("decide", "in.jsonl", "-o", "out.csv")
    edit(
        "out.csv",
        lambda text: text[:-2].rpartition(b"\n")[0] + b"\n" + text.split(b"\n")[-2][:12] + b"\r\n",
    )
    assert "changed from row 3 on" in cli("decide", "in.jsonl", "-o", "out.csv").error


def test_a_finished_run_is_not_redone(cli, decided):
    write_jsonl("in.jsonl", pools(5))
    cli(*DECIDE)
    assert "kept 5 of 5 rows" in cli(*DECIDE).err
    assert len(decided) == 5


def test_a_full_disk_is_named_and_resumed_from(cli):
    write_jsonl("in.jsonl", pools(300))
    whole = cli("decide", "in.jsonl").out.encode()
    full = subprocess.run(
        [*PRUDENT, *DECIDE],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # which the limit would cut short
        capture_output=True,
        text=True,
    )
    assert (full.returncode, full.stderr.count("\n")) == (2, 1)
    assert "cannot write out.jsonl: File too large" in full.stderr
    assert size_of("out.jsonl") == 20_000
    cli(*DECIDE)
    assert Path("out.jsonl").read_bytes() == whole


def test_ctrl_c_ends_at_once_and_a_twin_is_refused_meanwhile(cli, endpoint):
    released = threading.Event()
    endpoint.respond = lambda r: echo(r) if r.prompt != "q2" or released.wait(120) else None
    write_jsonl("in.jsonl", [{"prompt": f"q{i}"} for i in range(3)])
    command = ["sample", "in.jsonl", "-o", "out.jsonl", *endpoint.flags]
    with subprocess.Popen(
        [*PRUDENT, *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_for(lambda: size_of("out.jsonl") and len(read_jsonl("out.jsonl")) == 2, run)
        assert "another run is writing out.jsonl" in cli(*command).error
        run.send_signal(signal.SIGINT)
        message = run.communicate(timeout=60)[1]
    released.set()
    assert (run.returncode, "Traceback" in message, "interrupted" in message) == (130, False, True)
    assert cli(*command).status == 0
    assert sorted(request.prompt for request in endpoint.requests) == ["q0", "q1", "q2", "q2"]


@pytest.mark.parametrize(
    ("meddle", "flags", "cause"),
    [
        (None, ["--utility", "bleu"], "other settings: utility 'chrf|"),
        (None, ["-n", "2"], "other settings: n None, not 2"),
        (None, ["--format", "csv"], "other settings: format"),
        (lambda: write_jsonl("in.jsonl", pools(4)), [], "from another input"),
        (lambda: Path("out.jsonl").write_text("mine"), [], "changed from row 1 on"),
        (lambda: write_jsonl("out.jsonl", [*read_jsonl("out.jsonl"), {}]), [], "from row 4 on"),
        (lambda: edit("out.jsonl", lambda text: text + b"a note"), [], "from row 4 on"),
        (lambda: edit("out.jsonl", lambda text: text[:-12] + b"}\n"), [], "from row 3 on"),
        (lambda: Path(".out.jsonl.prudent/run.json").unlink(), [], "not from a run"),
    ],
)
def test_it_refuses_what_is_not_the_same_run_until_told_to_overwrite(cli, meddle, flags, cause):
    write_jsonl("in.jsonl", pools(3))
    cli(*DECIDE)
    if meddle:
        meddle()
    before = Path("out.jsonl").read_bytes()
    assert cause in cli(*DECIDE, *flags).error
    assert Path("out.jsonl").read_bytes() == before
    assert cli(*DECIDE, *flags, "--overwrite").status == 0
    assert Path("out.jsonl").read_bytes().decode() == cli("decide", "in.jsonl", *flags).out


def test_an_input_is_never_overwritten(cli):
    Path("in.txt").write_text("a\nb\n")
    Path("src.txt").write_text("q\n")
    Path("link.txt").symlink_to("in.txt")
    for name in ("in.txt", "link.txt", "src.txt"):
        result = cli("decide", "in.txt", "-n", 2, "-s", "src.txt", "-o", name, "--overwrite")
        assert "also an input" in result.error
    assert (Path("in.txt").read_text(), Path("src.txt").read_text()) == ("a\nb\n", "q\n")


def test_bad_input_is_found_before_any_work(cli, endpoint):
    Path("in.jsonl").write_text('{"prompt": "q"}\n' * 400 + "{broken\n")
    assert (
        "in.jsonl, line 401" in cli("sample", "in.jsonl", "-o", "out.jsonl", *endpoint.flags).error
    )
    assert (endpoint.requests, [path.name for path in Path().iterdir()]) == ([], ["in.jsonl"])


@pytest.fixture
def sample(cli, endpoint):
    write_jsonl("in.jsonl", [{"id": name, "prompt": name} for name in "abc"])
    flags = ["-o", "out.jsonl", "--retries", 2, "--concurrency", 1, *endpoint.flags]
    return lambda n: cli("sample", "in.jsonl", "-n", n, *flags)


def limited(*prompts):
    return lambda r: failure(429, "slow", {"Retry-After": 0}) if r.prompt in prompts else echo(r)


def test_a_failed_row_keeps_its_place_and_alone_is_retried(cli, endpoint, sample):
    endpoint.respond = limited("b")
    result = sample(2)
    first = read_jsonl("out.jsonl")
    assert (result.status, ["error" in row for row in first]) == (1, [False, True, False])
    assert "in.jsonl, line 2: the endpoint answered 429: slow (tried 3 times)" in result.err
    downstream = cli("decide", "out.jsonl", "--format", "lines")
    assert (downstream.status, [line[:1] for line in downstream.out.splitlines()]) == (
        1,
        ["a", "", "c"],
    )
    endpoint.respond = echo
    endpoint.requests.clear()
    assert sample(2).status == 0
    assert [request.prompt for request in endpoint.requests] == ["b"]
    assert read_jsonl("out.jsonl") == cli("sample", "in.jsonl", "-n", 2, *endpoint.flags).rows


def test_a_larger_n_tops_up_and_a_failure_then_loses_nothing(endpoint, sample):
    sample(2)
    before = [row["samples"] for row in read_jsonl("out.jsonl")]
    endpoint.respond = limited("b")
    assert sample(5).status == 1
    assert [len(row["samples"]) for row in read_jsonl("out.jsonl")] == [5, 2, 5]
    endpoint.respond = echo
    assert sample(5).status == 0
    after = [row["samples"] for row in read_jsonl("out.jsonl")]
    assert [samples[:2] for samples in after] == before
    assert [len({sample["text"] for sample in samples}) for samples in after] == [5, 5, 5]
    assert {request.body["n"] for request in endpoint.requests[3:]} == {3}
    assert "would discard" in sample(4).error


def test_a_top_up_that_is_stopped_keeps_the_old_file_and_its_own_progress(endpoint, sample):
    sample(2)
    before = Path("out.jsonl").read_bytes()
    endpoint.respond = lambda r: failure(401, "expired") if r.prompt == "c" else echo(r)
    assert sample(4).status == 2
    assert Path("out.jsonl").read_bytes() == before
    endpoint.respond = echo
    endpoint.requests.clear()
    assert sample(4).status == 0
    assert [(request.prompt, request.body["n"]) for request in endpoint.requests] == [("c", 2)]


def test_a_kill_between_the_two_renames(endpoint, sample, monkeypatch):
    def replace(path, target):
        if path.name == "next-journal":
            raise KeyboardInterrupt
        os.rename(path, target)  # noqa: PTH104

    sample(2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert sample(4).status == 130
    assert "kept 3 of 3 rows" in sample(4).err
    assert len(endpoint.requests) == 6
