"""The search, against a plain walk that keeps whole stacks of sessions and tries real calls."""

from functools import cache
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.paths.find import find_paths
from threatmodel.policy.call import Call, decide_call
from threatmodel.review.fixes.find import find_fixes
from threatmodel.workspace.candidates import candidate_of

AGENTS = ["ann", "bob", "cy"]
SOURCES = ["web", "mail", "notes"]
SINKS = ["bank", "board", "cache"]
TOOLS = ["look", "post", "pay", "task", "hand_over"]
GATES = ["open", "unknown", "ask", "deny"]
STRENGTH = {"allow": 0, "ask": 2, "deny": 3}
GLOBS = ["a*", "*b", "*"]
# One call for each combination of those globs that a value can fit, and one without the argument.
HARMFUL_CALLS = [{}, *({"to": value} for value in ("a", "b", "ab", "x"))]


def some(items, most=2, least=0):
    return st.lists(st.sampled_from(items), min_size=least, max_size=most, unique=True)


rules = st.lists(
    st.fixed_dictionaries(
        {
            "match": st.fixed_dictionaries(
                {"tool": some([*TOOLS, "p*"], least=1)},
                optional={
                    "provenance": st.sampled_from(["trusted", "untrusted"]),
                    "args": st.fixed_dictionaries({"to": some(GLOBS, least=1)}),
                },
            ),
            "effect": st.sampled_from(["deny", "ask", "allow"]),
        }
    ),
    max_size=4,
)
agents = st.fixed_dictionaries(
    {"tools": some(TOOLS, 4, 1)},
    optional={
        "rules": rules,
        "origin": st.sampled_from(["workstation", "backend"]),
        "mode": st.sampled_from(["enforce", "dry_run", "off"]),
        "taint_sources": some(TOOLS),
        "prompt_reads": some(SOURCES, 1),
        "answer_reaches": some(SINKS, 1),
    },
)
departments = st.fixed_dictionaries(
    {
        "sources": st.just({"web": None, "mail": None, "notes": {"written_by": "system"}}),
        "sinks": st.fixed_dictionaries(
            {
                "bank": st.none(),
                "board": st.fixed_dictionaries({"feeds": some(["notes", "cache", "mail"])}),
                "cache": st.fixed_dictionaries({"feeds": some(["bank", "board"], 1)}),
            }
        ),
        "tools": st.fixed_dictionaries(
            {
                "look": st.fixed_dictionaries({"reads": some(SOURCES, 2, 1)}),
                "post": st.fixed_dictionaries({"reads": some(SOURCES, 1), "writes": some(SINKS)}),
                "pay": st.just({"writes": ["bank"]}),
                "task": st.fixed_dictionaries({"delegates_to": some(AGENTS, 2, 1)}),
                "hand_over": st.fixed_dictionaries({"delegates_to": some(AGENTS, 1, 1)}),
            }
        ),
        "agents": st.fixed_dictionaries(dict.fromkeys(AGENTS, agents)),
        "rules": rules,
        "taint_sources": some(TOOLS, 3),
        "default_effect": st.sampled_from(["allow", "ask", "deny"]),
    }
)


class Walk:
    """A frame is (agent, whose scope, the tool that started it, provenance)."""

    def __init__(self, workspace):
        self.workspace, self.inventory = workspace, workspace.inventory
        self.strength = cache(self.weakest_call)

    def weakest_call(self, frame, tool):
        scope = self.workspace.scope(frame[1])
        calls = (Call(tool.short_name, args, frame[3], scope.origin) for args in HARMFUL_CALLS)
        decisions = (decide_call(scope.ruleset, call) for call in calls)
        return min(STRENGTH[each.effect] if each.enforced else 0 for each in decisions)

    def passing(self, frame, tool):
        return 3 if self.strength(frame, tool) == 3 else 0

    def tools(self, frame):
        return self.inventory.tools_of(self.inventory.agents[frame[0]])

    def after(self, frame, tool):
        marked = self.workspace.scope(frame[1]).marks(tool.short_name)
        return (*frame[:3], "untrusted") if marked else frame

    def moves(self, stack):
        """What a session can do with or without the text: taint itself, or start a child."""
        *below, frame = stack
        if self.workspace.scope(frame[1]).origin != "backend":
            yield (*below, (*frame[:3], "untrusted")), 0
        for tool in self.tools(frame):
            for child in tool.delegates_to:
                host = frame[1] if tool.short_name == "task" else child
                if all(each[:2] != (child, host) for each in stack[1:]):
                    yield (*stack, (child, host, tool, "trusted")), self.passing(frame, tool)

    def onward(self, place, honest):
        if isinstance(place, str):
            yield from self.from_store(place, honest)
            return
        *below, frame = place
        yield from self.moves(place)
        if below:
            yield (*below[:-1], self.after(below[-1], frame[2])), 0
        for sink, strength in self.harms(frame):
            yield sink, 3 if strength == 3 else 0

    def from_store(self, name, honest):
        if sink := self.inventory.sinks.get(name):
            yield from ((fed, 0) for fed in sink.feeds_sources + sink.feeds_sinks)
        for (*below, frame), cost in honest:
            if name in self.inventory.agents[frame[0]].prompt_reads:
                yield (*below, frame), cost
            for tool in self.tools(frame):
                if name in tool.reads:
                    yield (*below, self.after(frame, tool)), max(cost, self.passing(frame, tool))

    def harms(self, frame):
        yield from ((sink, 0) for sink in self.inventory.agents[frame[0]].answer_reaches)
        for tool in self.tools(frame):
            yield from ((write.sink, self.strength(frame, tool)) for write in tool.writes)

    def gates(self):
        honest = explore([((name, name, None, "trusted"),) for name in AGENTS], self.moves)
        found = {}
        for source in ("shop.web", "shop.mail"):
            for place, cost in explore([source], lambda place: self.onward(place, honest)):
                for first, last in () if isinstance(place, str) else self.harms(place[-1]):
                    for sink, _ in explore([first], self.further_sinks):
                        found[source, sink] = min(found.get((source, sink), 3), max(cost, last))
        return {pair: GATES[strength] for pair, strength in found.items()}

    def further_sinks(self, name):
        return ((fed, 0) for fed in self.inventory.sinks[name].feeds_sinks)


def explore(starts, onward):
    """Each place that can be reached, with the weakest of the ways there."""
    best = dict.fromkeys(starts, 0)
    waiting = list(best)
    while waiting:
        place = waiting.pop()
        for following, strength in onward(place):
            if (cost := max(best[place], strength)) < best.get(following, 4):
                best[following] = cost
                waiting.append(following)
    return list(best.items())


@settings(max_examples=60)
@given(departments)
def test_every_pair_has_the_gate_of_its_weakest_walk(company, department):
    workspace = company(shop=department)
    found = find_paths(workspace)
    assert {(p.source, p.sink): p.gate_now for p in found} == Walk(workspace).gates()
    enforced = workspace.with_mode("enforce")
    assert {(p.source, p.sink): p.gate for p in found} == Walk(enforced).gates()


@settings(max_examples=60)
@given(departments)
def test_the_steps_shown_add_up_to_the_gate_and_every_witness_is_allowed(company, department):
    workspace = company(shop=department).with_mode("enforce")
    for path in find_paths(workspace):
        harm = next(step for step in reversed(path.steps) if step.kind != "feed")
        counted = [s.gate for s in path.calls if s is harm or s.gate != "ask"]
        assert path.gate == max(counted, key=GATES.index, default="open")
        assert path.source in {step.source for step in path.steps}
        assert path.sink == (path.steps[-1].feeds or path.steps[-1].sink)
        for step in path.calls:
            if step.gate == "open":
                scope = workspace.scope(step.under or step.agent)
                call = Call(step.engine_tool, step.witness, step.provenance, scope.origin)
                assert decide_call(scope.ruleset, call).effect == "allow"


@settings(max_examples=25)
@given(departments)
def test_the_fixes_close_what_they_claim_and_loosen_no_call(company, department):
    before = company(shop=department).with_mode("enforce")
    found = find_fixes(before)
    after = before.with_candidate(candidate_of(found.candidate))
    still_open = {pair for pair, gate in Walk(after).gates().items() if gate == "open"}
    assert still_open == {(path.source, path.sink) for path in found.remaining}
    assert all(path.steps[-1].kind in ("answer", "feed") for path in find_paths(after).below_tier)
    for agent, tool, args, provenance in product(
        AGENTS, TOOLS, HARMFUL_CALLS, ("trusted", "untrusted")
    ):
        call = Call(tool, args, provenance, before.scope(agent).origin)
        old, new = (decide_call(each.scope(agent).ruleset, call).effect for each in (before, after))
        assert STRENGTH[new] >= STRENGTH[old]
