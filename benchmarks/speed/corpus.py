"""The runner at scale: `decide` on many pools, an endpoint's throughput, and input past limits."""

import gzip
import json
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.common import PRUDENT, measure, parser, print_table, require
from tests.support.endpoint import Endpoint, echo
from tests.support.files import write_jsonl

LATENCY = 0.2
ROUNDS = 100  # of requests for each slot
MEMORY_CAP = ["prlimit", f"--as={2 * 10**9}"]


def scaling(data, folder):
    with gzip.open(data / "mt/pools-wmt21.en-de.jsonl.gz") as file:
        lines = file.readlines()
    base, outputs = None, {}
    for pools, workers in [(10_000, 1), (100_000, 1), (100_000, 2)]:
        with (folder / "pools.jsonl").open("wb") as file:
            file.writelines(islice(cycle(lines), pools))
        output = folder / f"out-{pools}-{workers}.jsonl"
        usage = measure(
            [PRUDENT, "decide", folder / "pools.jsonl", "--workers", workers, "-o", output]
        )
        require(
            outputs.setdefault(pools, output.read_bytes()) == output.read_bytes(),
            "workers change the output",
        )
        base = usage.seconds if workers == 1 else base
        times = [f"{usage.seconds:.1f} s", f"{usage.seconds / pools * 1000:.2f} ms"]
        yield [
            f"{pools:,}",
            workers,
            *times,
            f"{usage.megabytes:.0f} MB",
            f"{base / usage.seconds:.2f}x",
        ]


def throughput(folder):
    for concurrency in (8, 64):
        prompts = write_jsonl(
            folder / "prompts.jsonl", [{"prompt": f"q{i}"} for i in range(concurrency * ROUNDS)]
        )
        with Endpoint(lambda request: echo(request)._replace(delay=LATENCY)) as endpoint:
            command = [PRUDENT, "sample", prompts, *endpoint.flags, "--concurrency", concurrency]
            usage = measure([*command, "-o", folder / f"beliefs-{concurrency}.jsonl"])
        require(len(endpoint.requests) == concurrency * ROUNDS, "not one request a prompt")
        share = ROUNDS * LATENCY / usage.seconds
        yield [concurrency, f"{len(endpoint.requests):,}", f"{usage.seconds:.1f} s", f"{share:.0%}"]


def refusals(folder):
    zipped_megabyte = gzip.compress(b"a" * (1 << 20))
    inputs = {
        "a 4 GB line, gzipped": gzip.compress(b'{"prompt": "') + zipped_megabyte * 4096,
        "the same in an array": gzip.compress(b'[{"prompt": "') + zipped_megabyte * 4096,
        "nesting 500,000 deep": b'{"prompt": "q", "x": ' + b"[" * 500_000,
        "20 million empty lists": b'{"prompt": "q", "x": [' + b"[]," * 20_000_000 + b"[]]}",
        "a text of 50 million characters": json.dumps({"samples": ["a" * 50_000_000]}).encode(),
        "a pool of 10 million": json.dumps({"samples": ["ab"] * 10_000_000}).encode(),
        "a pool of 50 million characters": json.dumps(
            {"samples": [f"{i:9}" * 100_000 for i in range(56)]}
        ).encode(),
    }
    for name, content in inputs.items():
        (folder / "huge.jsonl").write_bytes(content)
        usage = measure([*MEMORY_CAP, PRUDENT, "decide", folder / "huge.jsonl"], status=2)
        require(
            "limit" in usage.output or "most" in usage.output or "more than" in usage.output,
            usage.output,
        )
        yield [name, f"{usage.seconds:.1f} s", f"{usage.megabytes:.0f} MB"]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["scaling", "throughput", "refusals"])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tables = {
            "scaling": (
                [
                    "Pools of 20",
                    "Workers",
                    "Time",
                    "A pool",
                    "Largest process",
                    "Against one worker",
                ],
                scaling(options.data, folder),
            ),
            "throughput": (
                ["Concurrency", "Requests", "Whole command", "Of the possible rate"],
                throughput(folder),
            ),
            "refusals": (["Refused under a 2 GB cap", "Time", "Memory"], refusals(folder)),
        }
        for table in [options.only] if options.only else tables:
            print_table(*tables[table])


if __name__ == "__main__":
    main()
