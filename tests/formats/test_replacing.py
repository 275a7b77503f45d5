"""A file that is written again keeps its permissions, its link or its pipe."""

import gzip
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import prudent
from prudent.core.identity import fingerprint
from prudent.formats.documents import write_whole
from prudent.formats.output import write_sheet
from prudent.tune.examples import write_dataset
from tests.support.files import PRUDENT, write_jsonl

WRITERS = {
    "policy.json": lambda path: prudent.Policy().save(path),
    "beliefs.jsonl": lambda path: prudent.write_beliefs(path, [prudent.Belief("q", ["a"])]),
    "marks.csv": lambda path: write_sheet(path, ["id"], [["q1"]]),
    "dataset.jsonl": lambda path: write_dataset(path, [{"prompt": "q"}], overwrite=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_link_is_followed_and_the_mode_is_kept(tmp_path, name):
    WRITERS[name](tmp_path / name)
    target, link = tmp_path / "v1", tmp_path / f"current-{name}"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to("v1")
    WRITERS[name](link)
    assert link.is_symlink()
    assert target.read_bytes() == (tmp_path / name).read_bytes()
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", WRITERS)
def test_a_named_pipe_is_written_into(tmp_path, name):
    WRITERS[name](tmp_path / name)
    os.mkfifo(pipe := tmp_path / f"pipe-{name}")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    WRITERS[name](pipe)
    assert os.read(reader, 1 << 16) == (tmp_path / name).read_bytes()
    assert pipe.is_fifo()
    os.close(reader)


def test_a_command_writes_into_a_shells_process_substitution(cli):
    write_jsonl("in.jsonl", [{"src": "Pay 12 euros.", "mt": "Zahlen Sie 13 Euro.", "lp": "en-de"}])
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read)
        status = cli("metric", "check", "in.jsonl", "-o", f"/dev/fd/{writing}").status
        os.close(writing)
        assert (status, received.result().decode()) == (0, cli("metric", "check", "in.jsonl").out)


def test_the_draft_of_a_private_file_is_private_while_it_is_written(tmp_path):
    (path := tmp_path / "marks.csv").touch(0o600)
    write_whole(
        path, (b"%o " % (own.stat().st_mode & 0o777) for _ in [0] for own in tmp_path.iterdir())
    )
    assert path.read_bytes() == b"600 600 "


def test_sigterm_leaves_the_old_file_and_no_temporary_one(tmp_path):
    program = """
import signal
from prudent.api import translations
from prudent.cli.main import main

translations._checked = lambda *_: signal.raise_signal(signal.SIGTERM)
main()
"""
    (tmp_path / "out.csv").write_text("old")
    ended = subprocess.run(
        [sys.executable, "-c", program, "metric", "check", "-", "-o", "out.csv", "--overwrite"],
        input=b'{"src": "Yes.", "mt": "Ja.", "lp": "en-de"}\n',
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert ended.returncode == -signal.SIGTERM
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


@pytest.mark.parametrize("source", ["in.jsonl", "-"])
def test_no_room_for_a_workbook_or_a_pipes_copy_is_one_message(tmp_path, source):
    rows = [{"prompt": f"Question {n}? " * 20, "samples": ["a", "a"]} for n in range(40)]
    write_jsonl(tmp_path / "in.jsonl", rows)
    ended = subprocess.run(
        [*PRUDENT, "label", source, "--meaning", "lexical", "-o", "sheet.xlsx"],
        input=(tmp_path / "in.jsonl").read_text(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
        cwd=tmp_path,
        # The limit would also cut short any bytecode that Python stores.
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, "Traceback" in ended.stderr) == (2, False), ended.stderr
    assert f"in the temporary folder '{tmp_path}'" in ended.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_every_byte_of_a_large_glossary_is_in_its_signature(tmp_path, monkeypatch):
    from prudent.rules import protocol

    monkeypatch.setattr(protocol, "_glossary", lambda *_: None)
    signatures = set()
    for term in (b"Haus", b"Maus"):  # between the first two blocks that sampling would read
        (path := tmp_path / "terms.csv").write_bytes(b"x" * 4100 + term + b"x" * 5_000_000)
        signatures.add(protocol.glossary_signature(str(path)))
    assert len(signatures) == 2
    path.write_bytes(b"house,Haus\n" * 1000)
    assert protocol.glossary_signature(str(path)) == fingerprint([Path(path)])


def test_a_deliverys_copy_can_be_gzipped(cli):
    delivery = Path(__file__).parents[2] / "examples/delivery.xlf"
    for name in ("copy.xlf", "copy.xlf.gz"):
        cli("metric", "check", delivery, "-o", name)
    assert gzip.decompress(Path("copy.xlf.gz").read_bytes()) == Path("copy.xlf").read_bytes()
