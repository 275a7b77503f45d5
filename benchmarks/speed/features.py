"""Each main feature through its function, its command and its route, for one row and for many.

The comparison cache is off, and the models are on disk. Functions and routes are timed once warm.
"""

import json
import logging
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import prudent
from benchmarks.common import PRUDENT, first_rows, measure, parser, print_table, require, timed
from benchmarks.data.metric_data import segments
from benchmarks.data.support_replies import held_out
from benchmarks.speed.serving import HTTP, running
from prudent.models.onnx import graphs
from prudent.readers.learned import SHIPPED, LearnedReader

MANY, SINGLES = 150, 9
os.environ["PRUDENT_CACHE"] = "off"


def each(function):
    return lambda rows: [*map(function, rows)]


def checked(row):
    return prudent.check(None, row["prompt"], row["response"], context=row["context"])


def features(data):
    """Yield a name, the rows, a function of rows, the command, and the route with a row's body."""

    def beliefs(name):
        rows = first_rows(data / name, MANY + 3 * SINGLES)
        return [{"prompt": b.question, "samples": list(b.texts[:10])} for b in rows]

    def as_request(row):
        messages = [{"role": "user", "content": row["prompt"]}]
        own = {"context": row["context"], "n": 0}
        return {"messages": messages, "completion": row["response"], "prudent": own}

    replies = [{n: row[n] for n in ("prompt", "response", "context")} for row in held_out("test")]
    yield "`check`, against documents", replies, each(checked), ["check"], ("check", as_request)
    answers = beliefs("qa/gen_nq_gpt-3.5.jsonl")
    yield "`answer`, 10 sentences", answers, prudent.answer, ["answer"], None
    quantify = each(lambda row: prudent.quantify(prudent.Belief(**row)))
    others = beliefs("qa/gen_hotpotqa_gpt-3.5.jsonl")  # as a process remembers its comparisons
    yield "`quantify`, 10 sentences", others, quantify, ["quantify"], ("quantify", dict)
    pools = beliefs("mt/pools-wmt21.de-en.jsonl.gz")
    yield "`decide`, 10 translations", pools, prudent.decide, ["decide"], ("decide", dict)
    found = segments(data, "mlqe-pe.ru-en.test")[: MANY + 3 * SINGLES]
    rows = [{"src": row.src, "mt": row.mt, "lp": row.lp} for row in found]
    yield "`metric check`", rows, prudent.check_translations, ["metric", "check"], None
    route = "metric/score", lambda row: {"segments": [{"src": row["src"], "mt": row["mt"]}]}
    yield "`metric score`", rows, prudent.load_metric().score, ["metric", "score"], route


def shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1e3:.1f} ms"


def cells(rows, function, command, route, url, folder):
    def typical(run, some):
        return shown(statistics.median(timed(partial(run, row))[0] for row in some))

    def post(row):
        reply = HTTP.request("POST", f"{url}/v1/{route[0]}", json=route[1](row))
        require(reply.status == 200, reply.data.decode())

    def run(some):
        (path := folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in some))
        return shown(measure([PRUDENT, *command, path]).seconds)

    many, warming, singles = rows[:MANY], rows[MANY:][:SINGLES], rows[MANY + SINGLES :]
    function(warming)
    yield typical(lambda row: function([row]), singles)
    yield shown(timed(lambda: function(many))[0])
    yield from (run(rows[:1]), run(many))
    yield typical(post, singles) if route else ""


def beside_its_products():
    """Time a five-sentence reply against 500 words, and the runtime's matrix products within it."""
    rows = [row for row in held_out("test") if row["response"].isascii()]
    documents = [*dict.fromkeys(text for row in rows for text in row["context"])]
    context = " ".join("\n\n".join(documents).split(" ")[:500])
    sentences = [text for text in context.replace("\n\n", " ").split(". ") if len(text) > 50]
    replies = [". ".join(sentences[start::3][:5]) + "." for start in range(3)]
    options = graphs.onnxruntime.SessionOptions

    def profiling():
        (made := options()).enable_profiling = True
        made.profile_file_prefix = str(Path(tempfile.gettempdir(), "reader"))
        return made

    with patch.object(graphs.onnxruntime, "SessionOptions", profiling):
        (ours := LearnedReader(SHIPPED)).load()
    checked(rows[0])  # which loads the reader
    times = []
    for reply in replies:
        start, used = time.perf_counter(), time.process_time()
        prudent.check(None, "Tell me more.", reply, context=context)
        times.append((time.perf_counter() - start, time.process_time() - used))
    with patch("prudent.readers.registry.shipped_reader", lambda: ours):
        for reply in replies:
            prudent.check(None, "Tell me more.", reply, context=context, meaning="nli")
    events = json.loads(Path(ours.network._session._session.end_profiling()).read_text())
    products = sum(e["dur"] for e in events if "MatMul" in e["args"].get("op_name", "")) / 3e6
    whole, cpu = map(statistics.mean, zip(*times, strict=True))
    print(f"A five-sentence reply takes {whole:.3f} s ({cpu:.3f} CPU s).", end=" ")
    print(f"Its matrix products take {products:.3f} s, a ratio of {whole / products:.2f}.")


def main():
    data = parser(__doc__).parse_args().data
    logging.disable(logging.WARNING)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(
            running(sys.executable, "-m", "benchmarks.speed.serving", "upstream")
        )
        model = "-m", "mock", "--base-url", f"{mock}/v1"
        url = stack.enter_context(running(PRUDENT, "serve", "--port", "0", *model))
        header = ["Feature", "Function, 1", str(MANY), "Command, 1", str(MANY), "Route, 1"]
        print_table(header, ([name, *cells(*rest, url, folder)] for name, *rest in features(data)))
    beside_its_products()


if __name__ == "__main__":
    main()
