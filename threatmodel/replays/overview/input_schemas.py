"""Recorded calls that break their tool's input schema."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.json_text import decode_json
from threatmodel.core.masking import mask
from threatmodel.core.words import counted, shortened
from threatmodel.replays.inventory_tools import uses_of
from threatmodel.traces.stored import slices
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

Schema = Mapping[str, Any]
Errors = Iterator[Exception]


class _Unchecked(Exception):
    """The schema itself cannot be applied."""


def broken_schemas(
    traces: Traces, workspace: Workspace, drafted: Mapping[str, Schema] | None = None
) -> tuple[Finding, ...]:
    """One finding for each tool and fault, at the first call that has it.

    `drafted` holds schemas by tool name, to use in place of the inventory's.
    """
    tools = workspace.inventory.tools
    kept = {name: tool.input_schema for name, tool in tools.items() if tool.input_schema}
    schemas = kept if drafted is None else drafted
    if not schemas:
        return ()
    uses, places = uses_of(traces, workspace)
    spellings = ((*(each.name for each in use.entries), use.engine_tool, use.tool) for use in uses)
    used = [next((name for name in each if name in schemas), None) for each in spellings]
    checks = {name: _checker(schemas[name]) for name in set(used) if name}
    names = pl.Series(used, dtype=pl.String)
    faults: Counter[tuple[str, str, str]] = Counter()
    first: dict[tuple[str, str, str], Location] = {}
    for part in slices(traces):
        distinct = (
            part.with_columns(entry=names.gather(np.take(places, part["row"].to_numpy())))
            .filter(~pl.col("copied"), ~pl.col("args_cut"))
            .drop_nulls(["entry", "args"])
            .group_by("entry", "args", maintain_order=True)
            .agg(pl.len(), pl.first("file", "line"))
        )
        for name, text, calls, file, line in distinct.iter_rows():
            try:
                found = [(name, "breaks-schema", why) for why in checks[name](decode_json(text))]
            except _Unchecked as error:
                found = [(name, "schema-unchecked", str(error))]
            for fault in found:
                faults[fault] += calls
                first.setdefault(fault, Location(file, line))
    return tuple(_finding(*fault, calls, first[fault]) for fault, calls in faults.most_common())


def _finding(tool: str, check: str, why: str, calls: int, place: Location) -> Finding:
    verb = "broke" if check == "breaks-schema" else "could not be checked against"
    message = f"{counted(calls, 'call')} of {tool} {verb} its input schema: {why}."
    return Finding(check, "medium", message, subject=(tool, why), location=place)


def _checker(schema: Schema) -> Callable[[Any], list[str]]:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    named = isinstance(schema.get("$schema"), str)
    dialect: Any = validators.validator_for(schema if named else {}, Draft202012Validator)
    body = {key: value for key, value in schema.items() if key != "$schema"}
    try:
        dialect.check_schema(body, format_checker=None)
        invalid = None
    except SchemaError as error:
        invalid = f"the schema is not valid at {error.json_path}"
    inner = set(_keys_in(body))
    # jsonschema would run these patterns with `re`: an inner $schema brings its own validator.
    if {"patternProperties", "unevaluatedProperties"} <= inner or (
        "$schema" in inner and inner & {"pattern", "patternProperties"}
    ):
        invalid = "its patterns cannot be run without backtracking"
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": partial(
            _other_properties, dialect.VALIDATORS["additionalProperties"]
        ),
    }
    linear = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    # An empty registry has no way to retrieve, so a $ref to an address is never fetched.
    validator = linear(body, registry=Registry())

    def check(arguments: Any) -> list[str]:
        if invalid:
            raise _Unchecked(invalid)
        try:
            return sorted(set(map(_reason, validator.iter_errors(arguments))))
        except Unresolvable as error:
            raise _Unchecked(f"it refers to {error.ref}, which is never fetched") from None
        except RecursionError:
            raise _Unchecked("it refers to itself without end") from None

    return check


def _fits(pattern: str, text: str) -> bool:
    """A server chooses the pattern and a stranger the text, so matching must be linear."""
    import re2

    quiet = re2.Options()
    quiet.log_errors = False
    try:
        found = re2.search(pattern.encode(errors="replace"), text.encode(errors="replace"), quiet)
    except re2.error:
        raise _Unchecked("one of its patterns needs backtracking") from None
    return found is not None


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _fits(pattern, value):
        yield ValidationError("")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if _fits(pattern, name):
                yield from validator.descend(value[name], part, path=name, schema_path=pattern)


def _other_properties(stock: Any, validator: Any, other: Any, value: Any, schema: Schema) -> Errors:
    """jsonschema's own check would match names with `re`, so we match them for it first."""
    patterns = schema.get("patternProperties", ())
    if patterns and isinstance(value, dict):
        fitting = [name for name in value if any(_fits(each, name) for each in patterns)]
        schema = {"properties": dict.fromkeys((*schema.get("properties", ()), *fitting))}
    yield from stock(validator, other, value, schema)


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from value
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _keys_in(item)


def _reason(error: Any) -> str:
    """What is wrong, without the value: that would split one fault into many, and may be secret."""
    path = ".".join(part for part in error.absolute_path if isinstance(part, str))
    if error.validator in ("required", "additionalProperties"):
        said = f"{path}: {error.message}" if path else error.message
    elif error.validator == "type":
        said = f"{path or 'the arguments'} should be of type {error.validator_value}"
    else:
        said = f"{path or 'the arguments'} fails its '{error.validator}'"
    return shortened(mask(said), 120)
