"""The traces and spans of the OpenAI Agents SDK, as their `export()` gives them."""

from collections.abc import Iterator
from typing import Any

from threatmodel.traces.formats.otel_spans import Span
from threatmodel.traces.formats.span_conventions import hand_over
from threatmodel.traces.formats.span_tree import span_format
from threatmodel.traces.values import dig, name_of, objects

_KINDS = {"function": "TOOL", "handoff": "TOOL", "agent": "AGENT"}
_MODEL_TYPES = ("generation", "response")


def _spans(record: dict[str, Any]) -> Iterator[Span]:
    listed = objects(record.get("data")) + objects(record.get("spans"))
    for item in objects([record, record.get("trace"), *listed]):
        if isinstance(item.get("span_data"), dict):
            yield _span(item, item["span_data"])
        elif item.get("object") == "trace":
            session = {"session.id": item.get("group_id")}
            yield Span(name_of(item.get("id")), "trace", None, None, None, None, False, session)


def _span(span: dict[str, Any], data: dict[str, Any]) -> Span:
    kind = str(data.get("type"))
    is_hand_over = kind == "handoff"
    return Span(
        trace=name_of(span.get("trace_id")),
        id=name_of(span.get("id") or span.get("span_id")),
        parent=name_of(span.get("parent_id")),
        name=hand_over(data.get("to_agent") or "") if is_hand_over else name_of(data.get("name")),
        start=span.get("started_at"),
        end=span.get("ended_at"),
        # An error that lets the run go on, such as two hand-overs at once, is on the one made.
        has_failed=bool(span.get("error")) and not (is_hand_over and data.get("to_agent")),
        attributes={
            "openinference.span.kind": "LLM" if kind in _MODEL_TYPES else _KINDS.get(kind, "CHAIN"),
            "agent.name": data.get("name") if kind == "agent" else data.get("from_agent"),
            "input.value": data.get("input"),
            "output.value": data.get("output") or dig(data, "response", "output"),
        },
    )


FORMAT = span_format("OpenAI Agents SDK spans", _spans)
