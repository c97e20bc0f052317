"""A scope's rules, in whatever languages, as wishes. A wish is never looser than its rule."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from math import factorial, prod
from typing import TYPE_CHECKING

from threatmodel.policy.conditions import (
    ArgumentFits,
    OriginIs,
    ParseCondition,
    PipesInto,
    ProgramFits,
    ProvenanceIs,
    ToolFits,
)
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import Globs, fits, literal_text
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.policy.wishes import Wish, as_tuple, mcp_pattern
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

_BUILT_IN_TOOLS = ("bash", "read", "write", "edit", "glob", "grep", "webfetch", "websearch", "task")
_MOST_SPELLINGS = 12
_CHAINED = ("*;*", "*&*", "*|*", "*`*", "*$(*", "*\n*", "*>*", "*<*")


@dataclass
class Wishes:
    wishes: list[Wish] = field(default_factory=list)
    """In last-match order."""
    unsaid: list[str] = field(default_factory=list)
    """A sentence on each rule that has no wish, or only a stricter one."""


def known_tools(workspace: Workspace, traces: "Traces | None") -> list[str]:
    """The names that a wildcard in a rule is known to stand for."""
    listed = (tool.engine_name for tool in workspace.inventory.tools.values() if not tool.unbound)
    recorded = traces.calls["engine_tool"].unique().drop_nulls() if traces else ()
    return sorted({*_BUILT_IN_TOOLS, *listed, *recorded})


def wishes_of(rulesets: Iterable[RuleSet], tools: Sequence[str]) -> Wishes:
    found = Wishes()
    for ruleset in rulesets:
        language = native_of(ruleset)
        wishes, unsaid = language.wishes(ruleset) if language else _of_engine(ruleset, tools)
        if found.wishes:  # The stricter set wins, so no wish may override another set's.
            denies = [each for each in found.wishes if each.effect == "deny"]
            wishes = [*(each for each in wishes if each.effect != "allow"), *denies]
        found.wishes += wishes
        found.unsaid += unsaid
    return found


def after_any_prefix(wishes: Sequence[Wish]) -> list[Wish]:
    """Each ask or deny for a command also holds for `CI=1 x`, `sudo x` and `/bin/x`."""
    widened = []
    for wish in wishes:
        arguments = dict(wish.arguments)
        if wish.effect != "allow" and (globs := as_tuple(arguments.get("command", ()))):
            later = (f"*{gap}{g}" for g in globs if not g.startswith("*") for gap in " /")
            arguments["command"] = (*globs, *later)
        widened.append(replace(wish, arguments=tuple(arguments.items())))
    return widened


def for_whole_lines(wishes: Sequence[Wish]) -> list[Wish]:
    """A harness judges each command of a line, and the engine's globs see only the whole line."""
    chained, stops = ("comman[d]", _CHAINED), []
    for wish in sorted(wishes, key=lambda each: each.effect == "deny"):
        if wish.effect != "allow" and "bash" in as_tuple(wish.tools):
            globs = as_tuple(dict(wish.arguments).get("command", "*"))
            anywhere = tuple(
                dict.fromkeys(f"*{glob.strip('*')}*".replace("**", "*") for glob in globs)
            )
            name = f"{wish.id or wish.effect}-in-a-chain"
            stops.append(Wish(wish.effect, "bash", (("command", anywhere), chained), id=name))
    return [*wishes, *stops]


def _of_engine(ruleset: RuleSet, tools: Sequence[str]) -> tuple[list[Wish], list[str]]:
    wishes, unsaid = [], []
    rules = [rule for rule in ruleset.rules if OriginIs("backend") not in rule.steps]
    if ruleset.default_effect != "allow":
        rules.insert(0, Rule("the default effect", ruleset.default_effect, ()))
    if left := [rule.name for rule in rules if is_left_behind(rule)]:
        unsaid.append(
            f"The engine's built-in checks of commands ({', '.join(left)}) are not written: as "
            "patterns they would stop ordinary work."
        )
    for rule in (each for each in rules if not is_left_behind(each)):
        globs = tool_globs(rule)
        named = [text for glob in globs if (text := literal_text(glob)) is not None]
        # Written without its conditions, a rule for a pattern would stop far too much.
        sees = any(not isinstance(step, ToolFits | ProvenanceIs) for step in rule.steps)
        stops = rule.effect != "allow" and rule not in ENGINE.built_in and not sees
        servers = tuple(filter(None, map(mcp_pattern, globs))) if stops else ()
        if len(named) + len(servers) < len(globs) and rule.effect != "allow":
            unsaid.append(f"{rule.name} is written only for the tools that are known here.")
        named = [] if rule in ENGINE.built_in else named  # It also lists tools that nobody has.
        own = tuple(dict.fromkeys((*named, *(tool for tool in tools if fits(globs, tool)))))
        arguments, loss = _arguments(rule)
        if ProvenanceIs("trusted") in rule.steps:
            loss = "it is only for sessions that have read no outside text"
        if loss and rule.effect == "allow":
            unsaid.append(f"{rule.name} is not written, since {loss}.")
        elif own or servers:
            unsaid += [f"{rule.name} stops more calls than before, since {loss}."] * bool(loss)
            tainted = ProvenanceIs("untrusted") in rule.steps
            wish = Wish(rule.effect, own, arguments, tainted, rule.id, rule.reason)
            if _parses(rule) and "bash" in own:
                wishes.append(replace(wish, tools="bash"))
                continue
            wishes += [replace(wish, tools=servers, tool_patterns=True)] * bool(servers)
            wishes += [wish] * bool(own)
    return wishes, unsaid


def is_left_behind(rule: Rule) -> bool:
    """Whether it is one of the engine's built-in rules about the text of a command."""
    on_command = any(isinstance(s, ArgumentFits) and s.key == "command" for s in rule.steps)
    return rule in ENGINE.built_in and (on_command or _parses(rule))


def _parses(rule: Rule) -> bool:
    return any(isinstance(step, ParseCondition) for step in rule.steps)


def _arguments(rule: Rule) -> tuple[tuple[tuple[str, Globs], ...], str | None]:
    """Globs that fit all the calls that the rule does, and why they fit others too."""
    arguments = {step.key: step.globs for step in rule.steps if isinstance(step, ArgumentFits)}
    if "*" in arguments and all(tool in ("write", "edit", "read") for tool in tool_globs(rule)):
        arguments["filePath"] = arguments.pop("*")
    parsed = [step for step in rule.steps if isinstance(step, ParseCondition)]
    if not parsed:
        return tuple(arguments.items()), None
    exact = len(parsed) == 1 and "command" not in arguments
    step = next((each for each in parsed if isinstance(each, PipesInto)), parsed[-1])
    needs = step.needs if isinstance(step, ProgramFits) else ()
    programs = step.program if isinstance(step, ProgramFits) else step.globs
    while len(programs) * factorial(len(needs)) * prod(map(len, needs)) > _MOST_SPELLINGS and needs:
        needs, exact = tuple(sorted(needs, key=len)[:-1]), False
    arguments["command"] = tuple(dict.fromkeys(_spellings(programs, needs)))
    exact &= not needs and not isinstance(step, PipesInto)
    return tuple(arguments.items()), None if exact else "only the engine parses a command this way"


def _spellings(programs: Globs, needs: tuple[Globs, ...]) -> Iterator[str]:
    for program, chosen in product(programs, product(*needs)):
        yield from () if chosen else (program, f"{program} *")
        yield from (f"{program} *{'*'.join(each)}*" for each in permutations(chosen) if each)
