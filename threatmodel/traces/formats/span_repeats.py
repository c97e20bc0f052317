"""One call may be in a model's reply, in several tool spans, and in every later request."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from threatmodel.traces.batches import Call
from threatmodel.traces.formats.conversation import WEAK_ID
from threatmodel.traces.formats.span_conventions import Step


@dataclass(slots=True, eq=False)
class Placed:
    call: Call
    step: Step
    # The outermost session, which sub-agents' sessions share.
    family: str
    is_history: bool
    # The model's turn, where one of its spans gives it.
    turn: str | None = None

    @property
    def time(self) -> int:
        is_reply = not (self.step.call or self.is_history)
        return (is_reply and self.step.end) or self.step.start


def identity(call: Call) -> str:
    """Ids alone are not enough: some models number their calls from zero in each reply."""
    return ascii((call.id, call.tool, _arguments(call)))


def merge_nested(ancestry: list[Step]) -> bool:
    """Whether the last span is an outer one's call, as a server or a second library saw it."""
    inner, merged = ancestry[-1], False
    for outer in reversed(ancestry[:-1]):
        if not inner.call or outer.agent_span is not None:
            break
        if outer.call:
            # A client may put the server's name before the tool's.
            is_prefixed = inner.is_mcp and str(outer.call.tool).endswith(str(inner.call.tool))
            is_same_tool = is_prefixed or outer.call.tool == inner.call.tool
            if not (is_same_tool and _agree(outer.call, inner.call)):
                break
            _fill(outer.call, inner.call)
            merged = True
    return merged


def each_once(placed: list[Placed]) -> list[Placed]:
    """The calls that tools ran, and those that only a model's span has."""
    by_time = sorted(placed, key=lambda each: (each.time, each.is_history))
    runs = _runs([each for each in by_time if each.step.call])
    requests = _requests([each for each in by_time if not each.step.call])
    kept = set(runs)
    for key in _MATCHES:
        runs, requests = _match(runs, requests, key)
    kept.update(requests)
    return [each for each in placed if each in kept]


def _arguments(call: Call) -> str | None:
    return None if call.args is None else ascii(sorted(map(ascii, call.args.items())))


def _agree(one: Call, other: Call) -> bool:
    same_id = one.id is not None and one.id == other.id
    return same_id or one.args == other.args or None in (one.args, other.args)


def _fill(call: Call, other: Call) -> None:
    call.id, call.result = call.id or other.id, other.result if call.result is None else call.result
    # LangChain records a tool's only argument as `input`, whatever it is called.
    is_lacking = not call.args or call.args_cut or list(call.args) == ["input"]
    if is_lacking and other.args is not None and not (call.args and other.args_cut):
        call.args, call.args_cut = other.args or call.args or {}, other.args_cut


def _runs(runs: list[Placed]) -> list[Placed]:
    """Two libraries may trace a call side by side, and one that awaits approval is run again."""
    latest: dict[Hashable, Placed] = {}
    dropped = set()
    for run in runs:
        key = run.call.session, run.call.tool, run.call.id or _arguments(run.call)
        if (earlier := latest.get(key)) and _is_same_run(earlier, run):
            _fill(run.call, earlier.call)
            dropped.add(earlier)
        latest[key] = run
    return [run for run in runs if run not in dropped]


def _is_same_run(earlier: Placed, later: Placed) -> bool:
    one, other = earlier.call, later.call
    if later.time < earlier.step.end:
        return bool(one.id) and (one.args == other.args or None in (one.args, other.args))
    # To wait for approval, LangGraph raises an error, and the OpenAI Agents SDK returns nothing.
    if not one.ok:
        return bool(one.id) and one.args == other.args
    has_waited = later.step.has_output and not earlier.step.has_output
    return has_waited and one.args is not None and one.args == other.args


def _requests(requests: list[Placed]) -> list[Placed]:
    """Each call at its first mention. Later requests say how it ended."""
    by_id: dict[Hashable, Placed] = {}
    by_content: dict[Hashable, Placed] = {}
    anywhere: set[str] = set()
    kept = []
    for request in requests:
        call = request.call
        name = call.id if len(call.id or "") > WEAK_ID else identity(call)
        content = request.family, call.tool, _arguments(call)
        earlier = by_id.get((request.family, name))
        is_repeat = name == call.id and earlier is by_content.get(content)
        if earlier and (request.is_history or is_repeat):
            earlier.call.ok &= call.ok
            earlier.call.result = earlier.call.result or call.result
        elif (twin := earlier or by_content.get(content)) and _is_same_reply(twin, request):
            _fill(twin.call, call)
            by_id[request.family, name] = twin
        else:
            call.copied = request.is_history and identity(call) in anywhere
            request.turn = f"{request.step.id} {request.is_history} {call.turn}"
            by_id[request.family, name] = by_content[content] = request
            anywhere.add(identity(call))
            kept.append(request)
    return kept


def _is_same_reply(earlier: Placed, later: Placed) -> bool:
    """A framework and the model's client may each trace one request, side by side."""
    ids = {earlier.call.id, later.call.id} - {None}
    overlap = earlier.step is not later.step and later.step.start < earlier.time
    return overlap and len(ids) < 2 and earlier.call.session == later.call.session


# Ways to tell that a tool's span ran a request, the surest first. Each is tried on what is left.
_MATCHES: tuple[Callable[[Call], Hashable], ...] = (
    lambda call: call.id and identity(call),
    lambda call: call.id,
    lambda call: call.args is not None and (call.tool, _arguments(call)),
    lambda call: call.tool,
    lambda call: bool(call.args) and _arguments(call),
)


def _match(
    runs: list[Placed], requests: list[Placed], key: Callable[[Call], Hashable]
) -> tuple[list[Placed], list[Placed]]:
    """Give each run what its request knows, and return those of both that found no partner."""
    waiting: defaultdict[Hashable, deque[Placed]] = defaultdict(deque)
    for request in requests:
        if mark := key(request.call):
            waiting[request.family, mark].append(request)
    paired = set()
    for run in runs if waiting else ():
        queue = waiting.get((run.family, key(run.call)))
        # A tool runs after the model was asked. A request's history is of earlier calls.
        if queue and (queue[0].is_history or queue[0].step.start <= run.time or not run.time):
            request = queue.popleft()
            _fill(run.call, request.call)
            # Sharing a turn hides taint, so it takes more than a tool's name.
            if not request.is_history and _agree(run.call, request.call):
                run.turn = request.turn
            paired |= {run, request}
    return [each for each in runs if each not in paired], [r for r in requests if r not in paired]
