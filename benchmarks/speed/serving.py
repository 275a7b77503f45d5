"""The server on loopback: the first token, overhead, shared batches, faults and fuzzing."""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import urllib3

from benchmarks.common import PRUDENT, SMALL_MODEL, first_rows, parser, print_table, require, timed
from prudent.core.settings.policy import BRIEFLY

HTTP = urllib3.PoolManager(maxsize=64, retries=False, timeout=120)
TIMED = 200  # requests of each kind
PARTS = ("first_token", "overhead", "batching", "faults", "fuzzing")


SCHEMA = {"type": "object", "properties": {"said": {"type": "string"}}, "required": ["said"]}
TOOL = {"type": "function", "function": {"name": "say", "parameters": SCHEMA, "strict": True}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "said", "schema": SCHEMA}}


def message(text, asked):
    value = json.dumps({"said": text})
    if "tools" in asked:
        return {"tool_calls": [{"id": "a", "function": {"name": "say", "arguments": value}}]}
    return {"content": value if "response_format" in asked else text}


class Upstream(BaseHTTPRequestHandler):
    """Answers with the number in the prompt. Where that says so, it fails one time in five."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = asked["messages"][-1]["content"]
        if asked.get("stream"):
            self.stream(prompt)
            return
        fate = random.randrange(20) if "flaky" in prompt else None
        if fate == 0:
            self.close_connection = True
            return
        number = "".join(re.findall(r"[0-9]+", prompt)[:1])
        texts = [
            f"Answer {number}" + ("", "", " or so", " b")[i % 4] for i in range(asked.get("n", 1))
        ]
        choices = [
            {"index": i, "message": message(text, asked), "finish_reason": "stop"}
            for i, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": 9, "completion_tokens": 3 * len(texts)}
        body = (
            b"{broken" if fate == 1 else json.dumps({"choices": choices, "usage": usage}).encode()
        )
        self.send_response({2: 500, 3: 429}.get(fate, 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, prompt):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        parts = [{"delta": {"content": word}} for word in prompt.split()]
        chunks = ({"choices": [part]} for part in [*parts, {"delta": {}, "finish_reason": "stop"}])
        for data in [*map(json.dumps, chunks), "[DONE]"]:
            event = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            time.sleep(0.002)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        """Nothing."""


@contextmanager
def running(*command):
    """A process that names its URL on standard error."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:
        try:
            while not (found := re.search(r"http://[\d.:]+(?=[;\n])", Path(log.name).read_text())):
                require(process.poll() is None, Path(log.name).read_text())
                time.sleep(0.05)
            yield found[0]
        finally:
            process.terminate()


@contextmanager
def proxied(*flags):
    with running(sys.executable, "-m", "benchmarks.speed.serving", "upstream") as upstream:
        model = ["-m", "mock", "--base-url", f"{upstream}/v1", "--meaning", "lexical", "-n", "16"]
        with running(PRUDENT, "serve", "--port", "0", *model, "--hedge", "natural", *flags) as url:
            yield upstream, url


def chat(url, prompt, **fields):
    body = {"messages": [{"role": "user", "content": prompt}], **fields}
    return HTTP.request("POST", f"{url}/v1/chat/completions", json=body)


def gauge(url, name):
    return float(
        re.search(rf"^{name} (.*)", HTTP.request("GET", f"{url}/metrics").data.decode(), re.M)[1]
    )


def stream_times(url):
    """Return the seconds until a stream's first word and until its end, and the stream."""
    question = {"role": "user", "content": "What is the capital of France?"}
    body = {"messages": [question], "stream": True, "temperature": 0, "max_tokens": 16}
    start, received, first = time.perf_counter(), b"", None
    reply = HTTP.request("POST", f"{url}/v1/chat/completions", json=body, preload_content=False)
    while piece := reply.read1():
        received += piece
        if first is None and re.search(rb'"content": ?"\w', received):
            first = time.perf_counter() - start
    return first, time.perf_counter() - start, received


def first_token(_):
    """Direct and passed-through streams take turns. Under `llama_server`, that is timed too."""
    rows = []
    with running(sys.executable, "-m", "benchmarks.speed.serving", "upstream") as mock:
        upstreams = [("A mock", mock, TIMED)]
        if llama := os.environ.get("PRUDENT_TEST_LLAMA_URL"):
            upstreams.append(("llama-server", llama.removesuffix("/v1"), 20))
        for name, upstream, count in upstreams:
            model = ["-m", "mock", "--base-url", f"{upstream}/v1", "--meaning", "lexical"]
            with running(PRUDENT, "serve", "--port", "0", *model) as url:
                pairs = [(stream_times(upstream), stream_times(url)) for _ in range(count + 3)][3:]
            judged = all(b'"confidence": 0.' in through[2] for _, through in pairs)
            require(judged, "a stream was not judged")
            seconds = [
                statistics.median(direct[0] for direct, _ in pairs),
                statistics.median(through[0] - direct[0] for direct, through in pairs),
                statistics.median(direct[1] for direct, _ in pairs),
                statistics.median(through[1] - direct[1] for direct, through in pairs),
            ]
            rows.append([name, count, *(f"{1000 * value:.1f}" for value in seconds)])
    print_table(["Upstream", "Pairs", "First token, ms", "Added", "Last chunk, ms", "Added"], rows)


def overhead(_):
    """Other work on the machine changes the fastest tenth, and the processor time, least."""

    def post(route, body):
        reply = HTTP.request("POST", f"{url}/v1/{route}", json=body)
        require(reply.status == 200 and b'"abstained": false' in reply.data, reply.data.decode())

    def asking(number):
        return {"messages": [{"role": "user", "content": f"Q {number}"}]}

    cases = {
        "Chat": ("chat/completions", asking, {}),
        "Chat, streamed": ("chat/completions", asking, {"stream": True}),
        "A tool call": ("chat/completions", asking, {"tools": [TOOL]}),
        "A JSON schema": ("chat/completions", asking, {"response_format": FORMAT}),
        "Responses": ("responses", lambda n: {"input": f"Q {n}"}, {}),
        "Responses, streamed": ("responses", lambda n: {"input": f"Q {n}"}, {"stream": True}),
        "Check": ("check", lambda n: asking(n) | {"completion": f"Answer {n}"}, {}),
    }
    rows = []
    with proxied() as (upstream, url):
        for name, (route, body, fields) in cases.items():
            times = []
            for n in range(-50, TIMED):
                if n == 0:
                    times, before = [], gauge(url, "process_cpu_seconds_total")
                direct = timed(partial(chat, upstream, f"Q {n}", n=16, **fields))[0]
                times.append((direct, timed(partial(post, route, body(abs(n)) | fields))[0]))
            spent = gauge(url, "process_cpu_seconds_total") - before
            direct, through = (statistics.quantiles(s, n=10) for s in zip(*times, strict=True))
            seconds = direct[4], through[4] - direct[4], through[0] - direct[0], spent / TIMED
            rows.append([name, *(f"{1000 * value:.1f}" for value in seconds)])
    heads = ["Request", "Direct, ms", "Added, median", "Added, first decile", "Server's CPU"]
    print_table(heads, rows)


def batching(data):
    prompts, rows = [b.question for b in first_rows(data / "qa/nq_open.jsonl", 32)], []
    model = ["-m", SMALL_MODEL, "--meaning", "lexical", "--max-tokens", "64", "--template", BRIEFLY]
    with running(PRUDENT, "serve", "--port", "0", *model) as url:
        chat(url, "Hello?")
        for callers in (1, 8):
            with ThreadPoolExecutor(callers) as pool:
                seconds, replies = timed(
                    lambda pool=pool: list(pool.map(lambda p: chat(url, p).json(), prompts))
                )
            tokens = sum(reply["usage"]["completion_tokens"] for reply in replies)
            rows.append([callers, round(len(prompts) / seconds, 3), tokens])
    print_table(["Callers", "Requests a second", "Tokens"], rows)
    print(f"Ratio: {rows[1][1] / rows[0][1]:.2f}\n")


def faults(_):
    def one(number):
        seconds, reply = timed(lambda: chat(url, f"flaky {number}", stream=number % 2 == 0))
        text = reply.data.decode()
        said = set(re.findall(r"Answer (\d+)", text))
        require(
            said == {str(number)} or (not said and '"error"' in text), f"request {number}: {text}"
        )
        require('"abstained": true' not in text, f"request {number} abstained")
        return "answered" if said else f"error {reply.status}", seconds

    rows = []
    with proxied("--retries", "1") as (_, url), ThreadPoolExecutor(64) as pool:
        for start in range(0, 5000, 1000):
            outcomes, seconds = zip(*pool.map(one, range(start, start + 1000)), strict=True)
            memory = gauge(url, "process_resident_memory_bytes") / 1e6
            rows.append(
                [start + 1000, dict(Counter(outcomes)), f"{max(seconds):.1f}", f"{memory:.1f}"]
            )
        require(gauge(url, "prudent_requests_admitted") == 0, "a request never ended")
    print_table(["Requests so far", "Outcomes", "Slowest, s", "MB"], rows)


def fuzzing(_):
    with proxied() as (_, url), tempfile.TemporaryDirectory() as folder:
        program = str(Path(PRUDENT).with_name("schemathesis"))
        flags = [
            "--checks",
            "not_a_server_error",
            "--request-timeout",  # the metric loads on its first request
            "120",
            "--max-examples",
            "200",
            "--seed",
            "0",
            "--no-color",
        ]
        subprocess.run([program, "run", f"{url}/openapi.json", *flags], cwd=folder, check=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["upstream"]:
        ThreadingHTTPServer.request_queue_size = 256
        server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
        print(f"http://127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
        server.serve_forever()
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    asked = arguments.parse_args()
    for part in asked.only:
        globals()[part](asked.data)
