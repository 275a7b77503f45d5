"""More processes, here or on Ray, give the bytes of one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from prudent.jobs.workers import private_cluster_environment
from tests.support import tiny
from tests.support.files import PRUDENT, pools, read_jsonl, write_jsonl

# A rule that notes which process ran each row, and on one row kills that process, once.
PLUGIN = """
import os, pathlib
from prudent.rules.registry import RULES

def rule(beliefs, options):
    folder = pathlib.Path(__file__).parent
    (folder / f"ran-{os.getpid()}").touch()
    if any(belief.id == "p150" for belief in beliefs) and not (folder / "killed").exists():
        (folder / "killed").touch()
        os.kill(os.getpid(), 9)
    return RULES["mbr"].rank(beliefs, options)
"""


@pytest.fixture
def fatal_rule(tmp_path):
    """The environment of a process that knows the rule "fatal"."""
    folder = tmp_path / "plugin"
    (folder / "fatal-1.dist-info").mkdir(parents=True)
    (folder / "fatal_rule.py").write_text(PLUGIN)
    (folder / "fatal-1.dist-info/METADATA").write_text("Name: fatal\nVersion: 1\n")
    (folder / "fatal-1.dist-info/entry_points.txt").write_text(
        "[prudent.rules]\nfatal = fatal_rule:rule\n"
    )
    return os.environ | {"PYTHONPATH": str(folder)}


def command(*arguments, env=None):
    return subprocess.run(
        [*PRUDENT, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=300
    )


def test_four_workers_keep_the_order_the_scores_and_the_notes(cli):
    write_jsonl("in.jsonl", [*pools(1, size=2000), *pools(8), {"samples": ["one"]}])
    assert cli("decide", "in.jsonl", "--workers", 4, "--batch-size", 1) == cli("decide", "in.jsonl")


def test_workers_report_bad_input_and_add_up_their_tokens(cli, endpoint):
    write_jsonl("in.jsonl", [{"prompt": f"q{i}"} for i in range(10)])
    sample = ["sample", "in.jsonl", *endpoint.flags]
    assert cli(*sample, "--workers", 2, "--batch-size", 3) == cli(*sample)
    assert "line 1: there are no samples" in cli("decide", "in.jsonl", "--workers", 2).error


def test_a_killed_worker_ends_the_run_and_it_resumes(cli, fatal_rule):
    write_jsonl("in.jsonl", pools(300))
    decide = ["decide", "in.jsonl", "--rule", "fatal", "--workers", 2, "-o", "out.jsonl"]
    killed = command(*decide, env=fatal_rule)
    assert (killed.returncode, "a worker was killed" in killed.stderr) == (2, True)
    assert command(*decide, env=fatal_rule).returncode == 0
    assert read_jsonl("out.jsonl") == cli("decide", "in.jsonl").rows


def test_workers_do_not_outlive_a_killed_parent(cli):
    write_jsonl("in.jsonl", pools(3000))
    decide = [*PRUDENT, "decide", "in.jsonl", "--workers", "2"]
    with subprocess.Popen(decide, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        run.stdout.readline()
        run.kill()
        run.communicate(timeout=60)  # ends only when every process has let go of the pipe
    assert run.returncode == -signal.SIGKILL


def test_a_local_ray_cluster_survives_a_killed_worker(cli, fatal_rule):
    write_jsonl("in.jsonl", [*pools(300), {"samples": ["a"], "candidates": []}])
    flags = ["--ray", "--workers", 2, "--batch-size", 16]
    result = command("decide", "in.jsonl", "--rule", "fatal", *flags, env=fatal_rule)
    assert (result.returncode, result.stdout) == cli("decide", "in.jsonl")[:2], result.stderr
    assert Path("plugin/killed").exists()
    assert len(list(Path("plugin").glob("ran-*"))) >= 2


# A cluster that somebody else started, which lasts until its standard input closes.
HEAD = """
import sys, ray
cluster = ray.init("local", num_cpus=2, include_dashboard=False)
print(cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


def test_a_model_is_sampled_on_a_cluster_that_is_joined_by_address(cli, tmp_path):
    write_jsonl("in.jsonl", [{"prompt": "a b " * (1 + i % 3) + "c" * (i % 2)} for i in range(6)])
    sample = ["sample", "in.jsonl", "-m", tiny.saved(tmp_path / "m"), "-n", 4, "--batch-size", 2]
    environment = os.environ | private_cluster_environment(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HEAD], env=environment, **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        result = command(
            *sample, "--ray", address, "--workers", 1, "-o", "out.jsonl", env=environment
        )
    assert result.returncode == 0, result.stderr
    texts = [
        [[s["text"] for s in row["samples"]] for row in rows]
        for rows in (read_jsonl("out.jsonl"), cli(*sample).rows)
    ]
    assert texts[0] == texts[1]


def test_a_private_cluster_gives_ray_no_cause_to_ask_where_it_runs(tmp_path, monkeypatch):
    from ray._common.usage import usage_lib

    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: "it asked")
    path = Path(private_cluster_environment(tmp_path)["HOME"], "ray_bootstrap_config.yaml")
    assert usage_lib.get_cluster_config_to_report(str(path)).cloud_provider is None
    assert usage_lib.get_cluster_config_to_report(f"{path}.absent").cloud_provider.endswith(
        "it asked"
    )
