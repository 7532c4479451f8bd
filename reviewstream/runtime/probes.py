"""The metrics and health checks of a worker that runs alone."""

import socket
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from reviewcore.errors import BadInput
from reviewcore.monitoring.progress import Beat
from reviewcore.settings import Settings
from reviewcore.system.access import Denied, Gate, Level

REQUEST_SECONDS = 5


class Probes(ThreadingHTTPServer, Collector):
    """Takes its port when it is made, and answers from `serve` on."""

    beat: Beat

    def __init__(self, settings: Settings) -> None:
        self.gate = Gate(settings)
        host, port = settings.host, settings.pipeline.metrics_port
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise BadInput(f"cannot listen on {host}:{port}: {error.strerror}") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def serve(self, beat: Beat) -> None:
        self.beat = beat
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def collect(self) -> Iterator[Metric]:
        beat = self.beat
        for kind, name, meaning, value in (
            (CounterMetricFamily, "events", "Events that this worker handled.", beat.events),
            (
                GaugeMetricFamily,
                "progress_age_seconds",
                "Since it worked or idled.",
                time.time() - beat.progressed,
            ),
            (GaugeMetricFamily, "standby", "Whether another worker has the work.", beat.standby),
            (GaugeMetricFamily, "blocked", "Whether Kafka, Redis or the disk stops it.", bool(beat.problem)),
        ):
            family = kind(f"reviewstream_worker_{name}", meaning, labels=["role"])
            family.add_metric([beat.role], value)
            yield family

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is not worth a traceback."""


class _Handler(BaseHTTPRequestHandler):
    server: Probes
    timeout = REQUEST_SECONDS

    def do_GET(self) -> None:
        try:
            status, body = self._answer(self.path.partition("?")[0])
        except Denied as denied:
            status, body = denied.status, f"{denied}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds, and would drown the log."""

    def _answer(self, path: str) -> tuple[int, bytes]:
        headers = {name.lower().encode(): value.encode() for name, value in self.headers.items()}
        self.server.gate.check(headers, Level.READ if path == "/metrics" else Level.PUBLIC)
        beat = self.server.beat
        if path == "/metrics":
            return 200, generate_latest(self.server.registry)
        if path == "/healthz":
            return (200, b"ok\n") if beat.healthy else (503, b"stalled\n")
        if path == "/readyz":
            return (
                (200, b"ok\n") if beat.ready and beat.healthy and not beat.problem else (503, b"not ready\n")
            )
        return 404, b"a worker offers /metrics, /healthz and /readyz\n"
