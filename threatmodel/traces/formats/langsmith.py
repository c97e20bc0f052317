"""LangSmith's runs: one a record, in a page of its API, or nested under their parents."""

from collections.abc import Iterator
from typing import Any

from threatmodel.traces.formats.otel_spans import Span
from threatmodel.traces.formats.span_tree import span_format
from threatmodel.traces.limits import MAX_NESTING
from threatmodel.traces.values import dig, name_of, object_in, objects

_LISTS = ("child_runs", "runs", "items", "data", "post", "patch")


def _spans(record: dict[str, Any], parent: Span | None = None, depth: int = 0) -> Iterator[Span]:
    if "run_type" in record and not record.keys().isdisjoint(("inputs", "trace_id", "start_time")):
        parent = _span(record, parent)
        yield parent
    for key in _LISTS if depth < MAX_NESTING else ():
        for run in objects(record.get(key)):
            yield from _spans(run, parent, depth + 1)


def _span(run: dict[str, Any], outer: Span | None) -> Span:
    run_id = name_of(run.get("id") or run.get("run_id"))
    parents = run.get("parent_run_ids")
    parent = run.get("parent_run_id") or (isinstance(parents, list) and parents and parents[-1])
    # The order begins with the root's time and id, as in `20270102T142040617308Z<id>.`
    root = (name_of(run.get("dotted_order")) or "").partition(".")[0].partition("Z")[2]
    extra = object_in(run.get("extra"))[0]
    return Span(
        trace=name_of(run.get("trace_id"))
        or root
        or (outer.trace if outer else None if parent else run_id),
        id=run_id,
        parent=name_of(parent) or (outer.id if outer else None),
        name=name_of(run.get("name")),
        start=run.get("start_time"),
        end=run.get("end_time"),
        has_failed=bool(run.get("error")) or str(run.get("status")).lower() == "error",
        # A run's own `session_id` is its project's. Its thread is in the metadata.
        attributes={
            "langsmith.span.kind": run["run_type"],
            "metadata": dig(extra, "metadata") or run.get("metadata") or run.get("custom_metadata"),
            "session.id": run.get("thread_id"),
            "service.name": run.get("session_name"),
            "tool_call.id": dig(extra, "tool_call_id"),
            "input.value": _inputs(run),
            "output.value": run.get("outputs"),
        },
    )


def _inputs(run: dict[str, Any]) -> Any:
    """Older versions of LangChain print all of a tool's arguments into one, `input`."""
    inputs = object_in(run.get("inputs"))[0]
    printed = inputs.get("input") if inputs and len(inputs) == 1 else None
    # Inputs that the client was told to hide are sent as an empty object.
    return printed if isinstance(printed, str) and object_in(printed)[0] else inputs or None


FORMAT = span_format("LangSmith runs", _spans)
