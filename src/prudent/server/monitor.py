"""What an operator watches: Prometheus metrics, and drift in the share of abstentions."""

import threading
import time
from collections import Counter, deque

import prometheus_client as prometheus
from scipy.stats import hypergeom
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prudent.abstain.calibration import Calibration
from prudent.notes import logger

_WINDOW, _LOOK_EVERY = 200, 25
_SURPRISE = 0.001


class Drift:
    """Fisher's exact test of the latest answers against calibration's held-out questions."""

    def __init__(self, calibration: Calibration | None) -> None:
        self.warning: str | None = None
        self._calibration = calibration
        self._recent: deque[bool] = deque(maxlen=_WINDOW)
        self._seen = 0
        self._lock = threading.Lock()

    def observe(self, abstained: bool) -> None:
        with self._lock:
            self._recent.append(abstained)
            self._seen += 1
            if self._calibration and self._seen % _LOOK_EVERY == 0:
                self._look(self._calibration)

    def _look(self, calibration: Calibration) -> None:
        now, count = sum(self._recent), len(self._recent)
        then = calibration.questions - calibration.answered
        law = (count + calibration.questions, now + then, count)
        warning = None
        if 2 * min(hypergeom.cdf(now, *law), hypergeom.sf(now - 1, *law)) < _SURPRISE:
            warning = (
                f"the policy abstained on {now / count:.0%} of the last {count} requests, and on "
                f"{1 - calibration.coverage:.0%} when it was calibrated; these questions are of "
                "another kind, so check its error rate with `prudent audit`"
            )
        if warning and not self.warning:
            logger.warning(warning)
        self.warning = warning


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
