"""OpenTelemetry spans, as OTLP JSON or as a trace store gives them."""

from threatmodel.traces.formats.otel_spans import is_empty_export, is_export, spans_in
from threatmodel.traces.formats.span_tree import span_format

FORMAT = span_format("OpenTelemetry spans", spans_in, is_export, is_empty_export)
