"""From a tree of spans to calls, each in its session. One trace may be in many files."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from threatmodel.policy.languages.engine.names import engine_tool
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.otel_spans import Span
from threatmodel.traces.formats.span_conventions import Step, step_of
from threatmodel.traces.formats.span_repeats import Placed, each_once, identity, merge_nested
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.turns import mark_turns

_Record = dict[str, Any]
_Steps = dict[tuple[str, str | None], Step]
_LONGEST_ANCESTRY = 200


def span_format(
    name: str,
    spans_in: Callable[[_Record], Iterable[Span]],
    recognises: Callable[[_Record], bool] | None = None,
    is_empty: Callable[[_Record], bool] = lambda record: [] in record.values(),
) -> Format:
    """A format whose records hold spans. `is_empty` tells a page with none from a bad record."""

    def read(sources: Sequence[Source]) -> Iterable[Call]:
        steps: _Steps = {}
        for source in sources:
            for line, record, _ in records(source):
                spans = list(spans_in(record))
                if not spans and not is_empty(record):
                    source.skip("holds no spans that can be read.", line)
                for span in spans:
                    _add(step_of(span, len(steps), source, line), steps)
        calls = _in_order(each_once(list(_placed(steps))))
        return _with_prompts(calls, steps) if sources and sources[0].with_text else calls

    return Format.of_calls(name, recognises or (lambda record: any(spans_in(record))), read)


def _add(step: Step, steps: _Steps) -> None:
    """A span that is exported twice is the same; two calls under one id are not."""
    known = steps.setdefault((step.trace, step.id), step)
    if step.call and known.call and (step.call.tool, step.start) != (known.call.tool, known.start):
        steps[step.trace, f"{step.id} {len(steps)}"] = step
    elif _fullness(step) > _fullness(known):
        steps[step.trace, step.id] = step


def _fullness(step: Step) -> tuple[int, int]:
    """A span may be exported while it runs, or listed without its details."""
    details = step.session, step.agent, step.agent_span, step.requests, step.history, step.call
    return step.end, sum(map(bool, (*details, step.call and step.call.args is not None)))


def _placed(steps: _Steps) -> Iterator[Placed]:
    by_start = sorted(steps.values(), key=lambda step: step.start)
    sessions = _sessions(by_start)
    for step in by_start:
        parent = steps.get((step.trace, step.parent))
        if step.fails_parent and parent and parent.call:
            parent.call.ok = False
        # Libraries wrap a model's span in one of their own, which repeats the reply.
        for outer in _ancestry(step, steps)[:-1] if step.requests else ():
            outer.requests = []
    for step in steps.values():
        calls = [step.call] if step.call else step.history + step.requests
        ancestry = _ancestry(step, steps) if calls else []
        if calls and not merge_nested(ancestry):
            named = (each.session for each in ancestry if each.session)
            family = next(named, sessions[step.trace])
            for number, call in enumerate(calls):
                _place(call, ancestry, family)
                yield Placed(call, step, family, is_history=number < len(step.history))


def _sessions(by_start: list[Step]) -> dict[str, str]:
    """Each trace's session. A trace with none goes on from the one whose calls it was sent."""
    named = {step.trace: step.session for step in reversed(by_start) if step.session}
    sessions = {step.trace: step.trace for step in by_start} | named
    made_in: dict[str, str] = {}
    for step in by_start:
        earlier = next(filter(None, map(made_in.get, map(identity, step.history))), None)
        if earlier and step.trace not in named:
            sessions[step.trace] = sessions[earlier]
        made_in |= dict.fromkeys(map(identity, step.history + step.requests), step.trace)
    return sessions


def _in_order(placed: list[Placed]) -> Iterator[Call]:
    # Without every start time, the order written is the best that there is.
    untimed = {each.call.session for each in placed if not each.time}
    placed.sort(key=lambda each: 0 if each.call.session in untimed else each.time)
    timed = (each for each in placed if each.call.session not in untimed)
    mark_turns((each.call, each.time, each.step.end if each.step.call else 0) for each in timed)
    for each in placed:
        call = each.call
        call.time, call.id = each.time or None, call.id or (each.step.call and each.step.id) or None
        call.turn = each.turn or (call.turn if call.session not in untimed else None)
        yield call


def _with_prompts(calls: Iterable[Call], steps: _Steps) -> Iterator[Call]:
    """Only a run's input and its first request count: later ones may have outside text put in."""
    sessions = _sessions(sorted(steps.values(), key=lambda step: step.start))
    first: dict[tuple[str, bool], Step] = {}
    for step in sorted(steps.values(), key=lambda step: step.asked):
        if step.prompts and not any(each.call for each in _ancestry(step, steps)):
            first.setdefault((step.trace, step.parent is None), step)
    waiting: defaultdict[str | None, deque[Step]] = defaultdict(deque)
    for step in first.values():
        named = (each.session for each in _ancestry(step, steps) if each.session)
        waiting[next(named, sessions[step.trace])].append(step)
    prompts = Prompts()
    for call in calls:
        asked = waiting[call.session]
        while asked and (call.time is None or asked[0].asked <= call.time):
            prompts.add("\n".join(asked.popleft().prompts))
        call.prompt = prompts.take()
        yield call


def _ancestry(step: Step, steps: _Steps) -> list[Step]:
    """From the outermost span that we have down to this one."""
    line = {step.id: step}
    while len(line) < _LONGEST_ANCESTRY:
        parent = steps.get((step.trace, step.parent))
        if parent is None or parent.id in line:
            break
        line[parent.id] = step = parent
    return list(reversed(line.values()))


def _place(call: Call, ancestry: list[Step], named: str) -> None:
    """Give a call its session and agent. A hand-over changes only the agent."""
    call.session = named
    caller: Step | None = None
    agent = agent_span = None
    for step in ancestry:
        is_agent = step.agent_span is not None or step.agent not in (None, agent)
        is_work = step.call or step is ancestry[-1]
        # An agent that runs inside a tool call is a sub-agent, with a session of its own.
        if caller and (is_agent or (is_work and _delegates(caller))):
            call.parent_session, call.session = call.session, f"{named}/{caller.id}"
            caller, agent = None, None if step.agent_span else agent
        if step.session and step.session != named:
            call.parent_session = call.parent_session or named
            call.session = named = step.session
        agent, agent_span = step.agent or agent, step.agent_span or agent_span
        caller = step if step.call else caller
    call.agent = agent or agent_span or call.agent
    # A harness that sends no span for the sub-agent names it on the call.
    child = ancestry[-1].agent_id
    if call.harness and not call.parent_session and child and child != named:
        call.parent_session, call.session = named, call.harness.sub_agent(named, child)


def _delegates(step: Step) -> bool:
    call = step.call
    return bool(call and call.harness and engine_tool(call.harness, str(call.tool)) == "task")
