"""`prudent serve` on a thread, and a client of it."""

import threading
from contextlib import ExitStack

import openai
import pytest
import urllib3

from prudent.cli.main import run
from prudent.server import listening


class Served:
    def __init__(self, url, server, thread):
        self.url, self.server, self._thread = url, server, thread
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)

    def stop(self):
        self.server.should_exit = True
        self._thread.join()

    def chat(self, prompt="Who?", extras=None, **options):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        options = {"model": "prudent", "extra_body": extras and {"prudent": extras}} | options
        return self.client.chat.completions.create(messages=messages, **options)

    def call(self, path, body=None, method=None, **options):
        method = method or ("GET" if body is None else "POST")
        given = {"body": body} if isinstance(body, bytes) else {"json": body}
        options = {"retries": False, "timeout": 60} | given | options
        return urllib3.request(method, self.url + path, **options)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """`prudent serve` with these flags, on a thread."""
    monkeypatch.chdir(tmp_path)
    started, ready = [], threading.Semaphore(0)

    def listen(service, listener, _):
        listener.listen()
        server = listening.server_for(service)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        started.append(Served(url, server, threading.current_thread()))
        ready.release()
        server.run([listener])

    def command(flags):
        if run(["serve", "--port", "0", *map(str, flags)]):
            ready.release()

    def start(*flags):
        thread = threading.Thread(target=command, args=(flags,), daemon=True)
        thread.start()
        ready.acquire()
        served = started.pop()
        stack.callback(served.stop)
        return served

    monkeypatch.setattr(listening, "listen", listen)
    with ExitStack() as stack:
        yield start
