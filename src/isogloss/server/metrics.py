"""What GET /metrics tells Prometheus."""

from collections.abc import Iterable, Mapping

import prometheus_client as prometheus

from isogloss.core.result import Result
from isogloss.inference.drift import SIGNALS


class Metrics:
    def __init__(self, held: Mapping[str, int]) -> None:
        """`held` is the service's running count of each kind of work in hand."""
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Counter(
            "isogloss_requests",
            "Uploads and streams that ended, by status code.",
            ["kind", "code"],
            registry=registry,
        )
        self.latency = prometheus.Histogram(
            "isogloss_upload_seconds",
            "From an upload's start to its answer.",
            buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120),
            registry=registry,
        )
        self._results = prometheus.Counter(
            "isogloss_results", "Final results.", ["status", "dialect"], registry=registry
        )
        self._audio = prometheus.Counter(
            "isogloss_audio_seconds", "Audio that was identified.", registry=registry
        )
        self._signals = {
            name: prometheus.Histogram(
                f"isogloss_{name}", signal.description, buckets=signal.edges, registry=registry
            )
            for name, signal in SIGNALS.items()
        }
        self._commitments = prometheus.Counter(
            "isogloss_commitments",
            "Streams that ended with a commitment, by its reason and whether it stood.",
            ["reason", "overturned"],
            registry=registry,
        )
        self._waits = prometheus.Histogram(
            "isogloss_commitment_seconds",
            "The audio that a stream had heard when it committed.",
            buckets=(2, 3, 5, 8, 10, 15, 20, 30, 60),
            registry=registry,
        )
        active = prometheus.Gauge(
            "isogloss_active",
            "Uploads, streams and waits for a call's answer in hand.",
            ["kind"],
            registry=registry,
        )
        for kind in held:
            active.labels(kind).set_function(lambda kind=kind: held[kind])  # type: ignore[misc]

    def count(self, results: Iterable[Result]) -> None:
        """Take the final results of an upload or a stream that was not refused."""
        for result in results:
            self._results.labels(result.status, result.dialect or "").inc()
            self._audio.inc(result.seconds or 0)
            for name, histogram in self._signals.items():
                if (value := getattr(result, name)) is not None:
                    histogram.observe(value)
            if committed := result.committed:
                self._commitments.labels(committed.reason, str(committed.overturned).lower()).inc()
                self._waits.observe(committed.seconds)
