"""OpenTelemetry spans, in the wrappers and spellings that exporters and trace stores give them."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from threatmodel.traces.limits import MAX_NESTING
from threatmodel.traces.values import dig, name_of, objects

_LISTS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "spans", "traces", "data"),
)
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_ENDS = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_DEEPEST = 6
_PHOENIX_KINDS = ("TOOL", "LLM", "AGENT", "CHAIN")
# Phoenix's DataFrame of spans has this column, and one for each attribute.
_FRAME_ID = "context.span_id"


class Span(NamedTuple):
    trace: str | None
    id: str | None
    parent: str | None
    name: str | None
    start: Any
    end: Any
    has_failed: bool
    # The resource's, then the span's own. Those of its last event of each name are `event:NAME`.
    attributes: dict[str, Any]
    scope: str | None = None

    def get(self, *keys: str) -> Any:
        """The first of these attributes that the span has."""
        found = (_nested(self.attributes, key) for key in keys)
        return next((value for value in found if value is not None), None)

    def named(self, *keys: str) -> str | None:
        return next(filter(None, (name_of(self.get(key)) for key in keys)), None)


def _nested(attributes: Any, key: str) -> Any:
    """Some stores nest attributes at their dots, or at some of them."""
    if not isinstance(attributes, dict):
        return None
    if key in attributes:
        return attributes[key]
    at = -1
    while (at := key.find(".", at + 1)) > 0:
        if key[:at] in attributes and (found := _nested(attributes[key[:at]], key[at + 1 :])):
            return found
    return None


def spans_in(
    record: dict[str, Any], resource: Any = None, scope: Any = None, depth: int = 0
) -> Iterator[Span]:
    resource = record.get("resource") or record.get("process") or resource
    scope = record.get("scope") or record.get("instrumentationLibrary") or scope
    if _FRAME_ID in record:
        yield from (_span(_from_frame(row), resource, scope) for row in _rows(record))
    elif _is_span(record):
        yield _span(record, resource, scope)
    elif depth < _DEEPEST:
        inner = [item for key in _LISTS for item in objects(record.get(key))]
        for item in inner or objects([record.get("trace"), record.get("result")]):
            process = dig(record, "processes", str(item.get("processID")))
            yield from spans_in(item, process or resource, scope, depth + 1)


def is_export(record: dict[str, Any]) -> bool:
    return "resourceSpans" in record or any(True for _ in spans_in(record))


def is_empty_export(record: dict[str, Any]) -> bool:
    """A collector may write logs, metrics and batches with nothing in them to the same file."""
    lists = (*_LISTS, "resourceLogs", "resourceMetrics")
    return not record or any(isinstance(record.get(key), list) for key in lists)


def _rows(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A DataFrame's row, or all of them if pandas wrote it column by column."""
    if not isinstance(record[_FRAME_ID], dict):
        return [record]
    return [{name: dig(record, name, row) for name in record} for row in record[_FRAME_ID]]


def _from_frame(row: dict[str, Any]) -> dict[str, Any]:
    attributes = {
        name.removeprefix("attributes."): value
        for name, value in row.items()
        if name.startswith("attributes.") and value is not None and str(value)
    }
    ids = {"span_id": row[_FRAME_ID], "trace_id": row.get("context.trace_id")}
    return row | ids | {"attributes": attributes | _attributes(row.get("attributes"))}


def _is_span(record: dict[str, Any]) -> bool:
    has_id = _first(record, "spanId", "span_id", "spanID") or dig(record, "context", "span_id")
    is_named = "name" in record or "operationName" in record
    return bool(has_id or (is_named and "attributes" in record and _first(record, *_STARTS)))


def _span(span: dict[str, Any], resource: Any, scope: Any) -> Span:
    ids = {**span["context"], **span} if isinstance(span.get("context"), dict) else span
    references = objects(span.get("references"))
    parent = _first(span, "parentSpanId", "parent_span_id", "parent_id", "parentId")
    attributes = {"service.name": dig(resource, "serviceName")}
    attributes |= _attributes(dig(resource, "attributes") or resource)
    attributes |= _attributes(_first(span, "attributes", "tags"))
    if kind := _first(span, "span_kind", "spanKind"):
        attributes.setdefault("openinference.span.kind", kind if kind in _PHOENIX_KINDS else None)
    for event in objects(_first(span, "events", "logs")):
        fields = _attributes(_first(event, "attributes", "fields"))
        attributes[f"event:{event.get('name') or fields.get('event')}"] = fields
    status = span.get("status")
    code = dig(status, "code") or dig(status, "status_code") or span.get("status_code") or status
    start, end, duration = _first(span, *_STARTS), _first(span, *_ENDS), span.get("duration")
    if end is None and isinstance(start, int) and isinstance(duration, int):
        end = start + duration
    return Span(
        trace=_hex(_first(ids, "traceId", "trace_id", "traceID")),
        id=_hex(_first(ids, "spanId", "span_id", "spanID")),
        parent=_hex(parent or (references and references[0].get("spanID"))),
        name=name_of(_first(span, "name", "operationName")),
        start=start,
        end=end,
        has_failed=str(code).upper() in ("2", "ERROR", "STATUS_CODE_ERROR")
        or attributes.get("otel.status_code") == "ERROR"
        or bool(attributes.get("error.type")),
        attributes=attributes,
        scope=name_of(dig(scope, "name")),
    )


def _first(record: dict[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key)), None)


def _hex(value: Any) -> str | None:
    """Ids come as hex, with or without 0x, or as base64, whose padding gives it away."""
    text = name_of(value)
    if text and text.endswith("="):
        with suppress(ValueError):
            return base64.b64decode(text, validate=True).hex()
    return text and text.removeprefix("0x").lower()


def _attributes(recorded: Any, depth: int = 0) -> dict[str, Any]:
    if isinstance(recorded, dict):
        return recorded
    return {str(pair.get("key")): _value(pair.get("value"), depth) for pair in objects(recorded)}


def _value(value: Any, depth: int) -> Any:
    if not isinstance(value, dict) or depth > MAX_NESTING:
        return value
    kind = next(iter(value), "")
    inner: Any = value.get(kind)
    match kind.replace("_v", "V"):
        case "arrayValue":
            return [_value(item, depth + 1) for item in objects(dig(inner, "values"))]
        case "kvlistValue":
            return _attributes(dig(inner, "values"), depth + 1)
        case "intValue" | "doubleValue" as number:
            with suppress(ValueError, TypeError, OverflowError):
                return int(inner) if number == "intValue" else float(inner)
    return inner
