"""What Prometheus is told. No label holds an id."""

import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftrec.serving.keeper import Keeper
from driftrec.serving.service import Service

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 10)


class Figures(Collector):
    """Reads the service's own counts whenever it is asked."""

    def __init__(self, service: Service, keeper: Keeper) -> None:
        self._service, self._keeper = service, keeper
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        journal, ledger = self._service.journal, self._service.live.ledger
        yield CounterMetricFamily("driftrec_events", "Events accepted.", journal.accepted)
        yield CounterMetricFamily("driftrec_refits", "Refits done.", journal.catalogue.refits)
        failures = CounterMetricFamily("driftrec_failures", "Jobs that failed.", labels=["task"])
        for task, count in self._keeper.failures.items():
            failures.add_metric([task], count)
        yield failures
        for name, about, value in (
            ("events_since_snapshot", "Events that a restart replays.", journal.backlog.events),
            ("erasure_pending", "1 while an erasure is not done.", journal.backlog.erasure > 0),
            ("items", "Items that the model knows.", len(ledger.items)),
        ):
            yield GaugeMetricFamily(f"driftrec_{name}", about, value)


class Timing:
    """Middleware that counts and times requests by endpoint and status."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        name, about = "driftrec_request_seconds", "How long requests took."
        seconds = Histogram(
            name, about, ["endpoint", "status"], registry=registry, buckets=_SECONDS
        )
        self._app, self._series = app, cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noted)
        finally:
            if scope["type"] == "http":
                endpoint = getattr(scope.get("endpoint"), "__name__", "none")
                self._series(endpoint, status).observe(time.perf_counter() - start)
