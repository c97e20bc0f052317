"""The engine's decision, written as plainly as it can be: the specification of the evaluator.

It shares only the shell parser and the baseline's text with the product.
"""

import gzip
import json
from fnmatch import fnmatchcase
from pathlib import Path

from threatmodel.policy.languages.engine.baseline import BASELINE
from threatmodel.policy.shell.parse import parse_command

BASELINE_RULES = [rule.raw for rule in BASELINE]


def engine_cases():
    """Our policies and calls, each with the answer that the real engine gave."""
    for path in sorted((Path(__file__).parent / "data").glob("engine-cases*.jsonl.gz")):
        with gzip.open(path, "rb") as lines:
            yield from map(json.loads, lines)


def decide(rules, call, mode="dry_run", default_effect="allow", parse=parse_command):
    """`rules` follow the baseline. `call` has tool and args, and may have provenance and origin."""
    if mode == "off":
        return {"effect": "allow", "rule": None, "enforced": False, "fail_closed": False}
    command = call["args"].get("command")
    parsed = None if command is None else parse(str(command))
    winner = {"effect": default_effect}
    try:
        for rule in BASELINE_RULES + list(rules):
            if matches(rule, call, parsed):
                winner = rule
    except (KeyError, TypeError):
        return {"effect": "deny", "rule": None, "enforced": True, "fail_closed": True}
    effect = winner["effect"]
    enforced = mode == "enforce" and effect != "allow"
    return {"effect": effect, "rule": winner.get("id"), "enforced": enforced, "fail_closed": False}


def matches(rule, call, parsed):
    match, args = typed(rule["match"], dict), call["args"]
    if rule["effect"] not in ("allow", "ask", "deny"):
        raise TypeError
    if "tool" in match and not some([call["tool"]], match["tool"]):
        return False
    if "provenance" in match and match["provenance"] != call.get("provenance", "trusted"):
        return False
    if "source" in match and match["source"] != call.get("origin", "workstation"):
        return False
    for key, wanted in typed(match.get("args") or {}, dict).items():
        typed(key, str)
        if not some([str(args[name]) for name in args if fnmatchcase(name, key)], wanted):
            return False
    if "command" not in match:
        return True
    if args.get("command") is None:
        return False
    if parsed is None:
        raise TypeError
    return command_matches(typed(match["command"], dict), parsed)


def command_matches(wanted, parsed):
    programs = [program for program, _ in parsed.commands]
    piped = [stage for stages in parsed.pipelines for stage in stages[1:]]
    if "any_program" in wanted and not some(programs, wanted["any_program"]):
        return False
    if "pipes_into" in wanted and not some(piped, wanted["pipes_into"]):
        return False
    if "program" not in wanted:
        return True
    all_of, any_of = globs(wanted.get("args_all_of", [])), globs(wanted.get("args_any_of", []))
    return any(
        some([program], wanted["program"])
        and all(some(arguments, glob) for glob in all_of)
        and (not any_of or some(arguments, any_of))
        for program, arguments in parsed.commands
    )


def some(texts, patterns):
    return any(fnmatchcase(text, glob) for glob in globs(patterns) for text in texts)


def globs(value):
    return [value] if isinstance(value, str) else [str(each) for each in typed(value, list)]


def typed(value, kind):
    if not isinstance(value, kind):
        raise TypeError
    return value
