"""An OpenAI-compatible server on loopback that does what a test tells it to, faults included."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import Any, NamedTuple


class Reply(NamedTuple):
    body: Any
    status: int = 200
    headers: tuple = ()
    delay: float = 0


class Request(NamedTuple):
    path: str
    body: dict
    headers: dict
    time: float
    method: str = "POST"

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def choice(content, pieces=None, finish="stop", **fields):
    entries = [{"token": t, "logprob": p, "bytes": list(t.encode())} for t, p in pieces or ()]
    message = {"role": "assistant", "content": content, **fields.pop("message", {})}
    logprobs = {"content": entries} if pieces else None
    return {"message": message, "finish_reason": finish, "logprobs": logprobs, **fields}


def completion(*choices, **fields):
    usage = {"prompt_tokens": 5, "completion_tokens": 2 * len(choices)}
    numbered = [{"index": index, **item} for index, item in enumerate(choices)]
    return Reply({"choices": numbered, "usage": usage, **fields})


def echo(request, most=128):
    """Like llama-server and vLLM, it gives choice i the seed plus i."""
    count, seed = min(request.body.get("n", 1), most), request.body.get("seed", 0)
    return completion(*(choice(f"{request.prompt} #{seed + i}") for i in range(count)))


def failure(status, message, headers=(), **fields):
    return Reply({"error": {"message": message, **fields}}, status, headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.headers.get("Content-Type", "").startswith("multipart/"):
            body = json.loads(body or "null")
        request = Request(self.path, body, dict(self.headers), time.monotonic(), self.command)
        self.server.requests.append(request)
        reply = self.server.respond(request)
        if reply is None:  # hang up
            self.close_connection = True
            return
        time.sleep(reply.delay)
        if isinstance(reply.body, Iterator):
            self.stream(reply.body)
            return
        payload = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(payload), **dict(reply.headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def do_GET(self):
        self.do_POST()

    def do_DELETE(self):
        self.do_POST()

    def stream(self, pieces):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in chain(pieces, [b""]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def log_message(self, *_):
        """Stay out of the output that tests read."""


class Endpoint(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, respond=echo):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["-m", "mock", "--base-url", self.url]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that hangs up is no fault of the server's."""

    def script(self, *replies):
        """Give these replies in turn, and then echo."""
        waiting = list(replies)
        self.respond = lambda request: waiting.pop(0) if waiting else echo(request)
