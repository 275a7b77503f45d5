"""How much of each path is matrix products, which no tuning of ours can shorten.

Their time is from ONNX Runtime's own profiler, on one thread, with the models loaded.
"""

import json
import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import onnxruntime

import prudent
from benchmarks.common import SMALL_MODEL, first_rows, parser, print_table, require, timed
from benchmarks.sampler import SAMPLES, TOKENS
from prudent.core.threads import thread_count

WARM = prudent.Belief("Up?", ["It is warm.", "No one knows."])


def profiled(prepare):
    """`prepare` loads the models and gives the work. Its seconds: all, and of the products."""
    sessions, opened = [], onnxruntime.InferenceSession
    with tempfile.TemporaryDirectory() as folder:

        def session(model, options, providers):
            options.enable_profiling = True
            options.profile_file_prefix = f"{folder}/{len(sessions)}"
            sessions.append(opened(model, options, providers))
            return sessions[-1]

        with patch.object(onnxruntime, "InferenceSession", session):
            work = prepare()
        start = time.time_ns()
        seconds, _ = timed(work)
        products = 0
        for own in sessions:
            since = (start - own.get_profiling_start_time_ns()) / 1000
            events = json.loads(Path(own.end_profiling()).read_text())
            nodes = [e for e in events if e["cat"] == "Node" and e["ts"] >= since]
            products += sum(e["dur"] for e in nodes if "MatMul" in e["args"]["op_name"]) / 1e6
    require(0 < products < seconds, "the profile does not cover the work")
    return f"{seconds:.1f} s", f"{products:.1f} s", f"{products / seconds:.0%}"


def main():
    data = parser(__doc__).parse_args().data
    os.environ |= {"OMP_NUM_THREADS": "1", "PRUDENT_CACHE": "off"}
    require(thread_count() == 1, "it needs one thread")
    answers = first_rows(data / "qa/gen_nq_llama-3.2-3b.jsonl.gz", 40, 10)
    [pool] = first_rows(data / "mt/pools-sampled1024.de-en.jsonl", 1, 256)
    prompts = first_rows(data / "qa/nq_open.jsonl", 4)

    def sampling():
        model = prudent.load_model(SMALL_MODEL, dtype="int8")
        prudent.sample(model, "Warm up.", n=2, max_tokens=2)
        return lambda: [prudent.sample(model, b, n=SAMPLES, max_tokens=TOKENS) for b in prompts]

    def inferring():
        pipeline = prudent.Pipeline(prudent.Policy(meaning="nli"))
        pipeline.quantify([WARM], ["degree"])
        return lambda: pipeline.quantify(answers, ["degree"])

    def matching():
        utility = prudent.utility("bertscore")
        utility.matrix(WARM.texts, WARM.texts)
        return lambda: utility.matrix(pool.texts, pool.texts)

    paths = {
        f"{SAMPLES} samples of 4 prompts": sampling,
        "NLI, 40 rows of 10": inferring,
        "BERTScore, 256 samples": matching,
    }
    rows = [[name, *profiled(prepare)] for name, prepare in paths.items()]
    print_table(["In int8", "All", "The network's products", "Share"], rows)


if __name__ == "__main__":
    main()
