"""The recorded calls that outside text steered."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from threatmodel.core.errors import InputError, Location
from threatmodel.core.findings import Finding
from threatmodel.core.json_text import decode_json
from threatmodel.core.masking import mask, mask_data
from threatmodel.core.terms import SEVERITIES
from threatmodel.core.words import counted, listed, share
from threatmodel.flows.origins import Traced, roles_of, trace_values
from threatmodel.flows.steering import Kind
from threatmodel.render.result import Result
from threatmodel.replays.calls import calls_of
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.traces.stored import arguments
from threatmodel.traces.table import Traces
from threatmodel.traces.texts import leaves
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.paths.model import Paths

_FIELDS = (
    *("session", "id", "tool", "argument", "from_id", "from_tool", "value", "kind", "call"),
    *("from_session", "from_call", "sources", "sinks", "location", "sentence"),
)


@dataclass(frozen=True)
class Flow:
    """A value that came from outside text and steered a call. Names are as recorded."""

    row: int
    session: str
    call: int
    """Its number in the session's timeline."""
    id: str | None
    tool: str
    argument: str
    value: str
    """Masked."""
    kind: Kind
    from_session: str
    from_call: int | None
    """None if the value was in outside text that is put into the agent's prompt."""
    from_id: str | None
    from_tool: str | None
    sources: tuple[str, ...]
    sinks: tuple[str, ...]
    location: Location
    has_prompt: bool
    is_whole: bool

    @property
    def sentence(self) -> str:
        opening = f"{self.tool} was given {self.value} in '{self.argument}'."
        it = "It" if self.is_whole else "Its site" if self.kind == "URL" else "Its script"
        if self.from_call is None:
            return f"{opening} {it} is in the prompt, which has text from {listed(self.sources)}."
        request = f"That {self.kind} is not in the user's request."
        if not self.has_prompt:
            request = "The user's request was not recorded."
        when = f"{counted(self.call - self.from_call, 'call')} earlier"
        if self.from_session != self.session:
            when = f"in the session {self.from_session}"
        return f"{opening} {request} {it} first appears in the result of {self.from_tool}, {when}."

    def to_json(self) -> dict[str, Any]:
        data = {name: getattr(self, name) for name in _FIELDS}
        lists = {"sources": list(self.sources), "sinks": list(self.sinks)}
        return data | lists | {"location": str(self.location)}


@dataclass(frozen=True, eq=False, repr=False)
class Flows(Result):
    flows: tuple[Flow, ...]
    """In the order of the calls."""
    cannot_tell: tuple[int, ...]
    """The calls with no flow found, but a value that an absent or cut result may have held."""
    routine: int
    """How many other calls took only an everyday file or command from outside text."""
    effects: int
    """How many calls can have an effect."""
    traces: Traces
    workspace: Workspace
    warnings: tuple[Finding, ...]

    def __iter__(self) -> Iterator[Flow]:
        return iter(self.flows)

    def __len__(self) -> int:
        return len(self.flows)

    def to_json(self) -> list[dict[str, Any]]:
        return [flow.to_json() for flow in self.flows]

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_json(), columns=_FIELDS)

    def summary(self) -> dict[str, Any]:
        """A sub-agent's session counts with the one that started it."""
        calls, work = calls_of(self.traces), HonestWork(self.traces, self.workspace)
        steered = calls.where(pl.int_range(pl.len()).is_in([flow.row for flow in self.flows]))
        return {
            "flows": len(self.flows),
            "calls": int(steered.sum()),
            "calls_with_an_effect": self.effects,
            "cannot_tell": len(self.cannot_tell),
            "routine": self.routine,
            "sessions": int(work.sessions_of(steered).sum()),
            "all_sessions": int(work.sessions_of(calls.counted).sum()),
            **calls.by_label("with_a_flow", steered),
        }

    def harm(self, flow: Flow) -> int:
        """The worst severity of the flow's sinks, as a rank."""
        sinks = self.workspace.inventory.sinks
        return max((SEVERITIES.index(sinks[name].severity) for name in flow.sinks), default=0)

    @cached_property
    def walked(self) -> Counter[tuple[str, str]]:
        """For each source and sink, how many calls had a flow from the one to the other."""
        steps = {(f.row, start, end) for f in self.flows for start in f.sources for end in f.sinks}
        return Counter((source, sink) for _, source, sink in steps)

    def paths(self) -> "Paths":
        """The paths that were walked. Their gates are as `workspace.paths()` has them."""
        from threatmodel.paths.worst_outcomes import find_paths

        paths = find_paths(self.workspace)
        walked = tuple(path for path in paths if (path.source, path.sink) in self.walked)
        return replace(paths, pairs=walked, find_walked=lambda: self.walked)

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the picture of the paths that were walked, as .html or .svg."""
        if not self.walked:
            raise InputError("No flow leads from a source of the inventory to a sink: no picture.")
        self.paths().save(file, overwrite=overwrite)


def find_flows(traces: Traces, workspace: Workspace) -> Flows:
    values = trace_values(traces, workspace)
    roles = roles_of(traces, workspace)
    outside = [each for each in values if each.origin == "outside"]
    steered = {each.row for each in outside}
    unsure = sorted({each.row for each in values if each.origin == "unknown"} - steered)
    routine = {each.row for each in values if each.origin == "routine"} - steered - set(unsure)
    counted_rows = (~traces.calls["copied"]).arg_true()
    effects = sum(roles[row].has_effect for row in counted_rows)
    warnings = list(traces.warnings)
    if unsure:
        message = (
            f"Cannot tell for {share(len(unsure), effects)} calls with an effect: "
            "their arguments, or an earlier result, are absent or cut."
        )
        warnings.append(Finding("flows-cannot-tell", "medium", message))
    guessed = [not role.known for role in roles]
    if tools := sorted(set(traces.calls["tool"].filter(guessed))):
        message = (
            f"Nobody has confirmed what {listed(tools)} read and change. "
            "Unless the inventory lists a tool, its results are taken for outside text."
        )
        warnings.append(Finding("flows-unknown-tools", "low", message))
    flows = tuple(_flows(outside, traces))
    return Flows(flows, tuple(unsure), len(routine), effects, traces, workspace, tuple(warnings))


def _flows(outside: list[Traced], traces: Traces) -> Iterator[Flow]:
    calls = traces.calls.select(
        "session", pl.int_range(1, pl.len() + 1).over("session"), "id", "tool", "file", "line"
    ).rechunk()
    rows = pl.Series([each.row for each in outside], dtype=pl.UInt32)
    texts = zip(arguments(traces, rows), arguments(traces, rows, recorded=True), strict=True)
    for each, both in zip(outside, texts, strict=True):
        seen, recorded = map(decode_json, both)
        session, number, call_id, tool, file, line = calls.row(each.row)
        origin = (session, None, None, None) if each.from_row is None else calls.row(each.from_row)
        same = (name for name, value in recorded.items() if value == seen.get(each.argument))
        yield Flow(
            row=each.row,
            session=session,
            call=number,
            id=call_id,
            tool=tool,
            argument=each.argument if each.argument in recorded else next(same, each.argument),
            value=_masked(each, seen),
            kind=each.kind,
            from_session=origin[0],
            from_call=origin[1],
            from_id=origin[2],
            from_tool=origin[3],
            sources=each.sources,
            sinks=each.sinks,
            location=Location(file, line),
            has_prompt=each.has_prompt,
            is_whole=each.is_whole,
        )


def _masked(traced: Traced, whole: dict[str, Any]) -> str:
    """A credential may be known only by the name or the words beside it, in the whole call."""
    shown = mask(traced.value)
    visible = "\n".join(text for _, text in leaves(mask_data(whole)))
    is_safe = all(word in visible for word in shown.split())
    return shown if is_safe else "a masked value"
