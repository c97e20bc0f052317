"""Splits a call into the values that opencode puts to its rules, and joins their decisions."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from threatmodel.core.errors import Problem
from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import (
    Decision,
    Part,
    RuleSet,
    Splitter,
    as_calls,
    decide_call,
    strictest,
)
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.engine.names import translated
from threatmodel.policy.languages.opencode.entries import (
    AGENT,
    AGENTS,
    FROM_HOME,
    OUTSIDE,
    VALUE,
    as_globs,
    entry_of,
)
from threatmodel.policy.languages.opencode.places import place_of
from threatmodel.policy.languages.opencode.requests import key_of, request_of
from threatmodel.policy.rules import Rule
from threatmodel.runtimes.harness import harnesses

_BY_PATH = ("read", "edit")
"""Their rules see a path from the git root."""
_MCP_NAME = re.compile(r"mcp__(.+?)__(.+)")


@dataclass(frozen=True)
class Deciding(Splitter):
    rules: tuple[Rule, ...] = field(default=(), repr=False)
    """The merged rules. They tell which tools are withheld, and when a guess matters."""
    problems: tuple[Problem, ...] = ()
    agents: frozenset[str] = frozenset(AGENTS)
    default_agent: str = "build"
    unknown_keys: tuple[str, ...] = ()

    def own_call(self, call: Call) -> Call:
        name = call.context.harness
        if name in (None, "opencode"):
            return call
        # Of other harnesses' modes, only `plan` is an agent here.
        mode = "plan" if call.context.permission_mode == "plan" else None
        context = replace(call.context, harness="opencode", permission_mode=mode)
        harness = harnesses().get(name)
        if harness and (tool := harness.tools.get(call.tool)):
            args = translated(tool, dict(call.args))
            return replace(call, tool=tool.engine_name, args=args, context=context)
        mcp = _MCP_NAME.fullmatch(call.tool)
        return replace(call, tool=f"{mcp[1]}_{mcp[2]}" if mcp else call.tool, context=context)

    def split(self, call: Call) -> Sequence[Call | Decision]:
        return as_calls(self.split_with_key(call)[0], call)

    def split_with_key(self, call: Call) -> tuple[Sequence[Part | Decision], Hashable]:
        call = self.own_call(call)
        place, key = place_of(call.context), key_of(call.tool)
        agent = call.context.permission_mode or self.default_agent
        request = request_of(call.tool, call.args, place)
        values, folders, doubt = request.values, request.folders, request.doubt
        if self.withholds(key, agent):
            values, folders, doubt = values or ("*",), (), None
        parts: list[Part | Decision] = []
        for readings in folders:
            either = [_part(OUTSIDE, folder, agent, place.home) for folder in readings]
            parts.append(either[0])
            if len(either) > 1 and self._effect(either[0]) != self._effect(either[1]):
                doubt = doubt or "it depends on whether a path outside the project is a folder"
        if folders and not call.context.home and self._names_home:
            doubt = doubt or "the home folder is not known"
        for value in values:
            parts.append(_part(key, value, agent, place.home))
        if key in _BY_PATH and not call.context.top and self._root_matters(call, parts):
            doubt = doubt or "the git root is not known, and the rules suggest one further up"
        if agent not in self.agents:
            doubt = f"the agent '{agent}' is in none of these files, and may have rules of its own"
        elif self.unknown_keys and any(
            fits(as_globs(each), key) or (folders and each == OUTSIDE) for each in self.unknown_keys
        ):
            doubt = "a rule takes its text from a variable or from another file"
        if doubt or not values:
            parts.append(Decision("allow", doubt=doubt))
        return parts, (call.tool, len(folders))

    def splits_like(self, other: Splitter) -> bool:
        return isinstance(other, Deciding) and self._for_splitting == other._for_splitting

    @cached_property
    def _for_splitting(self) -> object:
        """All that `split` looks at. Of rules on commands, that is whether they withhold `bash`."""
        entries = map(entry_of, self.rules)
        seen = (e.agent if e.key == "bash" and not e.is_blanket else e for e in entries)
        rest = replace(self, rules=()), self._names_home, self._file_folders
        return [each for each, _ in groupby(seen)], rest

    def join(self, call: Call, decisions: Sequence[Decision]) -> Decision:
        """Outside folders are a request of their own. The first request that is stopped counts."""
        if len(decisions) == 1:
            return decisions[0]
        decision = strictest(decisions)
        if decision.effect == "deny" and any(each.effect == "ask" for each in decisions):
            searches = self.own_call(call).tool in ("grep", "glob")
            first = [
                decided
                for each, decided in zip(self.split(call), decisions, strict=False)
                if isinstance(each, Call) and (each.tool == OUTSIDE) != searches
            ]
            if any(each.effect != "allow" for each in first):
                decision = strictest(first)
        doubt = decisions[-1].doubt
        return replace(decision, doubt=doubt) if doubt else decision

    def withholds(self, key: str, agent: str) -> bool:
        """Whether the model is not even offered the tool, since its last rule is a blanket deny."""
        if (key, agent) not in self._withheld:
            entries = map(entry_of, reversed(self._ruleset.index.for_tool(key)))
            last = next((each for each in entries if each.agent in (None, agent)), None)
            withheld = last is not None and last.is_blanket and last.action == "deny"
            self._withheld[key, agent] = withheld or bool(self.problems)
        return self._withheld[key, agent]

    def _root_matters(self, call: Call, parts: Sequence[Part | Decision]) -> bool:
        """Whether the call is decided otherwise under a git root that the rules point to."""
        if not (roots := self._other_roots(call.context)):
            return False
        rooted = (replace(call, context=replace(call.context, top=root)) for root in roots)
        effects = {
            max((self._effect(p) for p in each if isinstance(p, tuple)), key=EFFECTS.index)
            for each in (parts, *(self.split_with_key(other)[0] for other in rooted))
        }
        return len(effects) > 1

    def _other_roots(self, context: Context) -> list[str]:
        """The folders above `cwd` that hold a project's file, or from which a rule names `cwd`."""
        if (roots := self._roots.get(context)) is None:
            cwd = place_of(context).cwd
            entries = [entry_of(rule) for rule in self.rules if rule.location]
            patterns = [entry.pattern or "" for entry in entries if entry.key in _BY_PATH]
            roots = self._roots[context] = [
                folder
                for folder in place_of(context).folders_above()
                if folder in self._file_folders
                or any(each.startswith(f"{cwd[len(folder) + 1 :]}/") for each in patterns)
            ]
        return roots

    def _effect(self, part: Part) -> Effect:
        return decide_call(self._ruleset, Call(part[0], dict(part[1]))).effect

    @cached_property
    def _roots(self) -> dict[Context, list[str]]:
        return {}

    @cached_property
    def _file_folders(self) -> set[str]:
        files = {rule.location.file for rule in self.rules if rule.location}
        return {str(Path(file).absolute().parent).removesuffix("/.opencode") for file in files}

    @cached_property
    def _ruleset(self) -> RuleSet:
        return RuleSet(self.rules)

    @cached_property
    def _withheld(self) -> dict[tuple[str, str], bool]:
        return {}

    @cached_property
    def _names_home(self) -> bool:
        patterns = (entry_of(rule).pattern or "" for rule in self.rules if rule.location)
        return any(pattern.startswith(("~", "$HOME")) for pattern in patterns)


def _part(key: str, value: str, agent: str, home: str) -> Part:
    value = value.replace("\\", "/")
    if value.startswith(home):
        return key, ((VALUE, value), (FROM_HOME, "~" + value[len(home) :]), (AGENT, agent))
    return key, ((VALUE, value), (AGENT, agent))
