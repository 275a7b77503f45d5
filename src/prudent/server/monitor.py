"""What an operator watches: Prometheus metrics."""

import time
from collections import Counter

import prometheus_client as prometheus
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "By route and status.", "route", "status")
        self.answers = self._counter("answers", "By outcome.", "outcome", "certified")
        self.samples = self._counter("samples", "Drawn for answers.")
        self.tokens = self._counter("tokens", "Read and written.", "kind")
        self.seconds = prometheus.Histogram(
            "prudent_request_seconds",
            "Until the reply ended.",
            ["route"],
            registry=self.registry,
            buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100),
        )

    def gauge(self, name: str, about: str) -> prometheus.Gauge:
        return prometheus.Gauge(f"prudent_{name}", about, registry=self.registry)

    def count_tokens(self, usage: Counter[str]) -> None:
        for kind in ("prompt", "completion"):
            self.tokens.labels(kind).inc(usage[f"{kind}_tokens"])

    def _counter(self, name: str, about: str, *labels: str) -> prometheus.Counter:
        return prometheus.Counter(f"prudent_{name}", about, labels, registry=self.registry)


class Counting:
    """Middleware. A path that is no route gets no label of its own, as there is no end to those."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            route = getattr(scope.get("route"), "path", "other")
            if message["type"] == "http.response.start":
                self._metrics.requests.labels(route, message["status"]).inc()
            elif message["type"] == "http.response.body" and not message.get("more_body"):
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, counted)
