"""Codex's gates against the evaluator, on random rules and settings."""

import json
import random
from itertools import product

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.codex.config import SANDBOXES
from threatmodel.policy.languages.codex.own_calls import patch_of
from threatmodel.policy.languages.codex.session import APPROVALS
from threatmodel.policy.proofs.harm import Harm

PREFIXES = [
    *("ls", "cat", "head", "git", "git status", "git push", "python3", "env", "find"),
    *("rm", "bash", "bash -c", "/bin/bash", "/bin/ls"),
]
THEIR_PROGRAM = [
    *("stranger-program", "other-program", "ls; other-program", "ls $(other-program)"),
    *("env other-program", "python3 -c 'import os'", "bash -c other-program"),
    *("find . -exec other-program ';'", "git -c core.pager=other-program log"),
]
PUSHES = ["git push a", "git push a 2>&1", "git push a && ls"]
PLACES = ["/h/p/k/*", "/h/p/.git/*", "/h/k/*", "/tmp/*", "/w/*", "*/k/*", "*.md", "k/*", "~/k/*"]
FOLDERS = ["", "../", "~/", "/h/", "/h/p/", "/h/p/.git/", "/tmp/", "/w/", "/w/.git/"]


def scopes(codex, rounds):
    chance = random.Random(5)
    for _ in range(rounds):
        rules = "".join(
            f"prefix_rule({json.dumps(prefix.split())}, '{decision}')\n"
            for prefix in chance.sample(PREFIXES, chance.randrange(5))
            for decision in chance.choices(["allow", "prompt", "forbidden"])
        ) + chance.choice(["", 'host_executable("ls", ["/bin/ls"])'])
        config = chance.choice(["", 'sandbox_workspace_write.writable_roots = ["/w"]'])
        mode = f"{chance.choice(APPROVALS)}/{chance.choice(SANDBOXES)}"
        yield codex(user=rules, config=config), Context("codex", "/h/p", "/h", mode), chance


def assert_none_is_weaker(ruleset, context, tool, harm, calls):
    found, witness = ruleset.language.gate(ruleset, tool, harm, context)
    assert witness is None or decide_call(ruleset, witness).effect == found.effect
    for name, args in calls if found.effect else ():
        decision = decide_call(ruleset, Call(name, args, context=context))
        if not (harm.unsandboxed and decision.sandboxed):
            names = [rule.id for rule in ruleset.rules if rule.location]
            assert EFFECTS.index(decision.effect) >= EFFECTS.index(found.effect), (args, names)
    return found.effect


def running(commands):
    ways = product(commands, ("use_default", "require_escalated"))
    return [("exec_command", {"cmd": each, "sandbox_permissions": way}) for each, way in ways]


def test_no_harmful_command_gets_less_than_the_gate_says(codex, rounds=80):
    seen = set()
    for ruleset, context, chance in scopes(codex, rounds):
        harm = Harm(shell=True, unsandboxed=chance.random() < 0.5)
        seen.add(assert_none_is_weaker(ruleset, context, "bash", harm, running(THEIR_PROGRAM)))
        harm = Harm(when=(("command", ("git push *",)),))
        assert_none_is_weaker(ruleset, context, "bash", harm, running(PUSHES))
    assert seen >= set(EFFECTS)


def test_no_harmful_file_gets_less_than_the_gate_says(codex, rounds=80):
    seen = set()
    for ruleset, context, chance in scopes(codex, rounds):
        glob = chance.choice(PLACES)
        harm = Harm(when=(("filePath", (glob,)),))
        paths = [f + name for f in FOLDERS for name in ("k/a", "a.md") if fits((glob,), f + name)]
        edits = [("apply_patch", {"input": patch_of(path)}) for path in paths]
        seen.add(assert_none_is_weaker(ruleset, context, "edit", harm, edits))
        reads = running(f"{program} {paths[0]}" for program in ("cat", "head", "env cat", "od"))
        assert_none_is_weaker(ruleset, context, "read", harm, reads)
    assert seen >= set(EFFECTS)
