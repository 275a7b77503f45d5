"""What a user of an endpoint installs to compare samples by NLI, beside UQLM.

Each gets a new environment, and then scores ten stored samples with the same NLI model, from disk.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import prudent
from benchmarks.common import PEERS, ROOT, WORK, first_rows, measure, parser, print_table, timed
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL

OURS = """
import json, sys, prudent
question, model, samples = json.loads(sys.argv[1])
print(prudent.answer(prudent.Belief(question, samples), meaning="nli", nli_model=model).confidence)
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
THEIRS = """
import json, sys
from uqlm import BlackBoxUQ
question, model, samples = json.loads(sys.argv[1])
scorer = BlackBoxUQ(scorers=["noncontradiction"], nli_model_name=model, use_best=False)
print(scorer.score([samples[0]], [samples[1:]], show_progress_bars=False).data)
"""


def installed(folder, packages):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [folder / "bin/python", "-m", "pip", "install", "-q", *packages]
    seconds, _ = timed(lambda: subprocess.run(pip, check=True, capture_output=True))
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return seconds, sum(path.stat().st_size for path in files)


def main():
    beliefs = first_rows(
        parser(__doc__).parse_args().data / "qa/gen_nq_llama-3.2-3b.jsonl.gz", 9, 10
    )
    belief = next(b for b in beliefs if len({*b.texts}) > 5)  # equal samples would need no model
    prudent.answer(belief, meaning="nli")  # fetches the model
    task, rows = json.dumps([belief.question, DEFAULT_NLI_MODEL, belief.texts]), []
    for name, packages, program in [
        ("prudent[onnx]", [f"{ROOT}[onnx]"], OURS),
        ("uqlm", PEERS["uqlm"], THEIRS),
    ]:
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            seconds, size = installed(Path(folder), packages)
            command = [Path(folder, "bin/python"), "-I", "-c", program, task]
            runs = [measure(command, PRUDENT_CACHE="off") for _ in range(2)]
        times = [f"{spent:.1f} s" for spent in (seconds, *(run.seconds for run in runs))]
        rows.append([name, f"{size / 1e6:,.0f} MB", *times, f"{runs[1].megabytes:,.0f} MB"])
    print_table(["Install", "On disk", "pip", "First answer", "Later ones", "Memory"], rows)


if __name__ == "__main__":
    main()
