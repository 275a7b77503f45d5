"""200 callers of `prudent.aio` against a mock with 200 ms of latency, which runs in a process."""

import asyncio
import json
import multiprocessing
import re
import socket
import time
from functools import partial

import openai

import prudent
from benchmarks.common import parser, print_table, require

CALLERS, LATENCY, SECONDS, MOST_CALLS = 200, 0.2, 6, 1200


async def reply_to(reader, writer):
    """With the number in the prompt."""
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = int(re.search(rb"content-length: *(\d+)", head, re.I)[1])
            asked = json.loads(await reader.readexactly(length))
            said = {"content": "Item " + re.search(r"\d+", asked["messages"][-1]["content"])[0]}
            choices = [{"message": said, "finish_reason": "stop"}] * asked.get("n", 1)
            usage = {"prompt_tokens": 9, "completion_tokens": 3 * len(choices)}
            body = json.dumps({"choices": choices, "usage": usage}).encode()
            await asyncio.sleep(LATENCY)
            fields = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"HTTP/1.1 200 OK\r\n{fields}\r\n\r\n".encode() + body)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def serve(listener):
    async def forever():
        await (await asyncio.start_server(reply_to, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(forever())


async def through_prudent(model, question):
    return (await prudent.aio.ask(model, question, meaning="lexical")).answer


async def bare(client, in_flight, question):
    messages = [{"role": "user", "content": question}]
    async with in_flight:
        reply = await client.chat.completions.create(model="mock", messages=messages, n=10)
    return reply.choices[0].message.content


async def measure(ask, concurrency):
    """Each caller asks its next question as soon as it has an answer."""
    count = min(MOST_CALLS, max(CALLERS, round(SECONDS * concurrency / LATENCY)))
    numbers, stalls = iter(range(count)), []

    async def caller():
        for number in numbers:
            require(await ask(f"Which is {number}?") == f"Item {number}", "an answer was mixed up")

    async def watch():
        while before := time.perf_counter():
            await asyncio.sleep(0.01)
            stalls.append(time.perf_counter() - before - 0.01)

    await ask("Which is 0?")  # imports
    watching, start, used = asyncio.create_task(watch()), time.perf_counter(), time.process_time()
    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    rate, each = count / (time.perf_counter() - start), (time.process_time() - used) / count
    watching.cancel()
    share = rate * LATENCY / concurrency
    return [f"{rate:.0f}", f"{share:.0%}", f"{1000 * each:.1f}", f"{1000 * max(stalls):.0f}"]


async def rows_for(url, concurrencies):
    rows = []
    for most in concurrencies:
        client = openai.AsyncOpenAI(base_url=url, api_key="none")
        ways = {
            "`base_url`": partial(
                through_prudent, prudent.load_model("mock", base_url=url, concurrency=most)
            ),
            "`AsyncOpenAI`": partial(
                through_prudent, prudent.load_model(client, model_name="mock", concurrency=most)
            ),
            "`AsyncOpenAI` without Prudent": partial(bare, client, asyncio.Semaphore(most)),
        }
        rows += [[name, most, *await measure(ask, most)] for name, ask in ways.items()]
    return rows


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--concurrency", type=int, nargs="+", default=[8, 16, 32, 200])
    concurrencies = arguments.parse_args().concurrency
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    mock = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
    mock.start()
    rows = asyncio.run(rows_for(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", concurrencies))
    header = [
        "Model",
        "Concurrency",
        "Calls a second",
        "Of the most",
        "CPU ms",
        "Longest stall, ms",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()
