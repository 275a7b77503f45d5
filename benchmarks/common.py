"""What the benchmarks share: the data folder, peers' environments, and timing."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import prudent

ROOT = Path(__file__).parents[1]
WORK = Path(os.environ.get("PRUDENT_BENCH_WORK", Path(__file__).parent / ".work"))
PRUDENT = str(Path(sys.executable).with_name("prudent"))
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# These clash with our dependencies, so each gets an environment of its own.
PEERS = {
    "mbrs": ["mbrs==0.1.8", "setuptools<80", "sentencepiece==0.2.0", "torch==2.13.0"],
    "lm-polygraph": ["lm-polygraph==0.7.0", "torch==2.13.0"],
    "uqlm": ["uqlm==0.6.7", "pyarrow==21.0.0", "torch==2.13.0"],
}


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def fast_dtype():
    """bfloat16 where the processor has it. Emulated, it is far slower than float32."""
    import torch

    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


def parser(description, *, data=True):
    arguments = argparse.ArgumentParser(description=description)
    if data:
        arguments.add_argument("data", type=Path, help="the folder that docs/data.md describes")
    WORK.mkdir(parents=True, exist_ok=True)
    return arguments


def first_rows(path, count, n=None):
    return list(islice(prudent.read_beliefs(path, n=n), count))


def peer_program(peer, program):
    folder = WORK / "peers" / peer
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin/python", "-m", "pip", "install", "-q", *PEERS[peer]], check=True
        )
        (folder / "installed").touch()
    return str(folder / "bin" / program)


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_time(work, repeats):
    runs = [timed(work) for _ in range(repeats)]
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1]


# A child's peak memory starts at its parent's size, so commands are started from a small one.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss / 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(command, status=0, **environment):
    """Wall time of a command, and the peak memory of its largest process."""
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(launch, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode != status:
            raise SystemExit(f"{command} ended with {done.returncode}:\n{done.stderr[-2000:]}")
        return Usage(*map(float, figures.read().split()), done.stderr if status else done.stdout)


def median_usage(command, repeats, **environment):
    runs = [measure(command, **environment) for _ in range(repeats)]
    return sorted(runs)[len(runs) // 2]


def require(condition, failure):
    if not condition:
        raise SystemExit(f"results disagree: {failure}")


def print_table(header, rows):
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
