"""Langfuse's traces and observations, from its API, its SDKs or its download button."""

from collections.abc import Iterator
from typing import Any

from threatmodel.traces.formats.message_blocks import first_of
from threatmodel.traces.formats.otel_spans import Span
from threatmodel.traces.formats.recorded_json import decoded
from threatmodel.traces.formats.span_tree import span_format
from threatmodel.traces.values import name_of, object_in, objects

_TYPES = (
    *("SPAN", "GENERATION", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    *("EMBEDDING", "GUARDRAIL"),
)
_TRACE_MARKS = ("observations", "htmlPath", "html_path", "bookmarked")
_DEEPEST = 50


def _spans(record: dict[str, Any], depth: int = 0) -> Iterator[Span]:
    trace = name_of(first_of(record, "traceId", "trace_id"))
    session = {"session.id": first_of(record, "sessionId", "session_id") or None}
    if trace and "id" in record and record.get("type") in _TYPES:
        yield _observation(record, trace, session)
    elif "id" in record and "timestamp" in record and any(map(record.__contains__, _TRACE_MARKS)):
        yield Span(name_of(record["id"]), "trace", None, None, None, None, False, session)
    inner = [record.get("trace")]
    for key in ("observations", "data", "traces", "children"):
        inner += objects(record.get(key))
    for item in objects(inner) if depth < _DEEPEST else ():
        yield from _spans(item, depth + 1)


def _observation(record: dict[str, Any], trace: str, session: dict[str, Any]) -> Span:
    metadata = object_in(record.get("metadata"))[0] or {}
    # An observation that was sent as an OpenTelemetry span keeps its attributes.
    attributes = _whole(metadata.get("resourceAttributes")) | _whole(metadata.get("attributes"))
    attributes |= {
        key.removeprefix("attributes."): value
        for key, value in metadata.items()
        if str(key).startswith("attributes.")
    }
    attributes |= {key: value for key, value in session.items() if value}
    attributes |= {
        "metadata": metadata,
        "langfuse.observation.type": record["type"],
        "langfuse.observation.input": _unquoted(record.get("input")),
        "langfuse.observation.output": _unquoted(record.get("output")),
    }
    return Span(
        trace=trace,
        id=name_of(record["id"]),
        parent=name_of(first_of(record, "parentObservationId", "parent_observation_id")),
        name=name_of(record.get("name")),
        start=first_of(record, "startTime", "start_time"),
        end=first_of(record, "endTime", "end_time"),
        has_failed=record.get("level") == "ERROR",
        attributes=attributes,
    )


def _whole(recorded: Any) -> dict[str, Any]:
    """The API cuts long metadata off, which leaves half a name or id at the end."""
    found, is_cut = object_in(recorded)
    return dict(list((found or {}).items())[: -1 if is_cut else None])


def _unquoted(value: Any) -> Any:
    """Text is stored as JSON, so text that was JSON already comes back encoded twice."""
    is_quoted = isinstance(value, str) and value.startswith('"')
    return decoded(value) if is_quoted else value


FORMAT = span_format("Langfuse observations", _spans)
