"""OTLP export for the processes that are ours: workers and the HTTP service."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from precontext.telemetry.tracing import is_tracing

logger = logging.getLogger(__name__)

_PROTOCOL = "http/protobuf"


@contextmanager
def exporting_traces(service: str) -> Iterator[None]:
    """Only if the standard OTEL_ variables ask for it, and nothing else has set a provider."""
    if not is_export_wanted() or is_tracing():
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import set_tracer_provider

    resource = Resource.create({"service.name": service}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()  # Sends what is still queued.


def is_export_wanted() -> bool:
    if _variable("SDK_DISABLED") == "true":
        return False
    if exporters := _variable("TRACES_EXPORTER"):
        is_wanted = "otlp" in map(str.strip, exporters.split(","))
    else:
        is_wanted = bool(_otlp_variable("ENDPOINT"))
    if is_wanted and _otlp_variable("PROTOCOL") not in ("", _PROTOCOL):
        logger.warning(
            "No traces are exported. Set OTEL_EXPORTER_OTLP_PROTOCOL to %s, and the endpoint to "
            "the collector's HTTP port.",
            _PROTOCOL,
        )
        return False
    return is_wanted


def _otlp_variable(name: str) -> str:
    return _variable(f"EXPORTER_OTLP_TRACES_{name}") or _variable(f"EXPORTER_OTLP_{name}")


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
