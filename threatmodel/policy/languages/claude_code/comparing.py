"""The rules as diff's prover should see them, and the whole call for a part that it finds.

A part has several texts and marks. The prover would choose each freely, and so find parts that no
call has. Here each part has one text, and what is built in is spelt out.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits, Condition, Fault, ToolFits
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import escape
from threatmodel.policy.languages.claude_code.built_in import BUILT_IN, BYPASSING, SANDBOXING
from threatmodel.policy.languages.claude_code.compiling import (
    LINE,
    READERS,
    READS,
    WRITES,
    Entry,
    entry_of,
)
from threatmodel.policy.languages.claude_code.gates import Gates
from threatmodel.policy.languages.claude_code.known import known, readers
from threatmodel.policy.languages.claude_code.settings import BYPASS
from threatmodel.policy.rules import Rule

_MODES = {"bypass": BYPASS, "accepted edit": "acceptEdits"}


def for_proofs(gates: Gates) -> RuleSet:
    own = (
        replace(rule, steps=tuple(_step(step, entry, gates) for step in rule.steps))
        for rule in gates.ruleset.rules
        if (entry := entry_of(rule))
    )
    # Under these a removed ask matters, even where the default mode would ask anyway.
    sandbox = gates.settings.sandbox
    edits = tuple(rule for rule in BUILT_IN if rule.id == "accepted edit")
    lifts = BYPASSING if gates.settings.can_bypass else edits
    lifts += SANDBOXING if sandbox and sandbox.auto_allows else ()
    return replace(gates.ruleset, rules=(*lifts, *_allowances(gates), *own))


def whole_call(part: Call, gates: Gates) -> Call | None:
    marks = [value for key, value in part.args.items() if "mark" in key]
    if modes := [_MODES[mark] for mark in marks if mark in _MODES]:
        gates = replace(gates, context=replace(gates.context, permission_mode=modes[0]))
    texts = [str(value) for key, value in part.args.items() if "mark" not in key]
    if part.tool in ("Bash", LINE):
        return gates.example("Bash", "".join(texts[:1]))
    path = str(part.args.get("path", ""))
    if label := re.search(r"<(\w+) \w+ (.*)>", str(part.args.get("covered by", ""))):
        pattern = Entry(label[2], "allow", label[1]).path
        path = pattern.example(gates.place) if pattern else path
    if part.tool in (READS, WRITES):
        return gates.example("Bash", f"cat {'>' * (part.tool == WRITES)}{path or '/etc/example'}")
    if part.tool.endswith(" parameters"):
        call = gates.example(part.tool.partition(" ")[0])
        return replace(call, args={**call.args, **part.args})
    return gates.example(
        part.tool, path or str(part.args.get("domain") or part.args.get("name") or "")
    )


def _allowances(gates: Gates) -> Iterator[Rule]:
    programs = sorted({"echo", "find", *known("read_only_with_any_options"), *readers()})
    commands = tuple(glob for each in programs for glob in (each, f"{each} *"))
    spelt: dict[str | None, tuple[Condition, ...]] = {
        "read-only": (ToolFits(("Bash",)), ArgumentFits("command", commands)),
        "in the project": (ToolFits(READERS), ArgumentFits("path", _project(gates))),
        "needs no permission": (ToolFits(("Agent", "Skill", *sorted(known("free_tools")))),),
    }
    yield from (replace(rule, steps=spelt[rule.id]) for rule in BUILT_IN if rule.id in spelt)


def _project(gates: Gates) -> tuple[str]:
    return (escape(gates.place.cwd.lower()) + "/*",)


def _step(step: Condition | Fault, entry: Entry, gates: Gates) -> Condition | Fault:
    if isinstance(step, ToolFits):
        # What a rule does to a line, it also does to a command. Files follow their tools.
        return ToolFits(tuple(each for each in step.globs if each not in (LINE, READS, WRITES)))
    if not isinstance(step, ArgumentFits):
        return step
    if entry.tool == "Bash" and "*" in step.key:
        return replace(step, key="command")
    if step.key == "where":
        return ArgumentFits("path", _project(gates))
    excepted = any(each.is_exception for each in gates.settings.paths)
    if entry.path and entry.path.is_plain and not excepted:
        return ArgumentFits("path", entry.path.globs(gates.place))
    return step
