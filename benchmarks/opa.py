"""The same rules in Open Policy Agent.

OPA has neither the shell parser nor sessions, so it is given each command already parsed, each
value already as text, and each call's provenance. Only its own evaluation is timed.
"""

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.workload import Json
from threatmodel.policy import conditions as c
from threatmodel.policy.globs import Globs, is_literal, regex
from threatmodel.policy.rules import Rule
from threatmodel.policy.shell.parse import ParsedCommand, parse_commands

_HEAD = """\
package rules

default failed := false

# The number of the last rule that matches, -1 if none does, and -2 for a fail-closed deny.
winner := -2 if failed
else := max(matched | {-1})
"""
_QUERY = "[w | some call in input; w := data.rules.winner with input as call]"


def decide_with_opa(
    program: str, rules: Sequence[Rule], calls: list[Json], folder: Path
) -> tuple[list[Json], float]:
    """The decisions, and the seconds that they took. Each call has its `provenance`."""
    policy, given = folder / "rules.rego", folder / "input.json"
    policy.write_text("\n".join([_HEAD, *dict.fromkeys(_rego(rules))]), encoding="utf-8")
    given.write_text(json.dumps(list(map(_input, calls))), encoding="utf-8")
    command = [program, "eval", "--metrics", "--data", policy, "--input", given, _QUERY]
    output = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    answers = {
        -2: {"effect": "deny", "rule": None, "fail_closed": True},
        -1: {"effect": "allow", "rule": None, "fail_closed": False},
        **{
            number: {"effect": rule.effect, "rule": rule.id, "fail_closed": False}
            for number, rule in enumerate(rules)
        },
    }
    winners = output["result"][0]["expressions"][0]["value"]
    return [answers[each] for each in winners], output["metrics"]["timer_rego_query_eval_ns"] / 1e9


def _input(call: Json) -> Json:
    given = {
        "tool": call["tool"],
        "provenance": call["provenance"],
        "origin": call.get("origin", "workstation"),
        "args": {name: str(value) for name, value in call["args"].items()},
    }
    if (command := call["args"].get("command")) is None:
        return given
    (parsed,) = parse_commands([str(command)])
    if not isinstance(parsed, ParsedCommand):
        return {**given, "has_command": True, "unparseable": True}
    piped = [stage for stages in parsed.pipelines for stage in stages[1:]]
    return {**given, "has_command": True, "commands": parsed.commands, "piped": piped}


def _rego(rules: Sequence[Rule]) -> Iterator[str]:
    for number, rule in enumerate(rules):
        body: list[str] = []
        for step in rule.steps:
            if isinstance(step, c.Fault):
                reached = [*body, *(_tests(step.when) if step.when else ["true"])]
                yield f"failed if {{ {'; '.join(reached)} }}"
            else:
                body += _tests(step)
        yield f"matched contains {number} if {{ {'; '.join(body) or 'true'} }}"


def _tests(condition: c.Condition) -> list[str]:
    match condition:
        case c.ToolFits(globs):
            return [_fits(globs, "input.tool")]
        case c.ProvenanceIs(value):
            return [f"input.provenance == {json.dumps(value)}"]
        case c.OriginIs(value):
            return [f"input.origin == {json.dumps(value)}"]
        case c.ArgumentFits(key, globs):
            return [_fits(globs, _values(key))]
        case c.HasCommand():
            return ["input.has_command"]
        case c.CommandUnparseable():
            return ["input.unparseable"]
        case c.AnyProgram(globs):
            return [_fits(globs, "input.commands[_][0]")]
        case c.PipesInto(globs):
            return [_fits(globs, "input.piped[_]")]
        case c.ProgramFits(program, all_of, any_of):
            needs = [*((glob,) for glob in all_of), *([any_of] if any_of else [])]
            words = (_fits(globs, "one[1][_]") for globs in needs)
            return ["some one in input.commands", _fits(program, "one[0]"), *words]


def _values(key: str) -> str:
    if is_literal(key):
        return f"input.args[{json.dumps(key)}]"
    if key == "*":
        return "input.args[_]"
    return f"[value | some name, value in input.args; {_fits((key,), 'name')}][_]"


def _fits(globs: Globs, text: str) -> str:
    """Equality where that is enough, since OPA indexes rules by it."""
    if len(globs) == 1 and is_literal(globs[0]):
        return f"{text} == {json.dumps(globs[0])}"
    if globs and all(map(is_literal, globs)):
        return f"{text} in {{{', '.join(map(json.dumps, globs))}}}"
    return f"regex.match({json.dumps(regex(globs))}, {text})"
