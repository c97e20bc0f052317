"""One of the engine's denies on a shell command, which another spelling of it gets past."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ParseCondition
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.evasions import covering_glob, evaded_deny
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.rules import tool_globs


def evaded_denies(
    subject: Subject, denied: Call | None, shells: Sequence[str]
) -> Iterator[Finding]:
    """`denied` is a call that the rule decides."""
    rule = subject.rule
    if rule.effect != "deny" or denied is None or "command" not in denied.args:
        return
    # A tool that is no shell may have a `command` too, such as `delete`.
    is_shell = any(fits(tool_globs(rule), shell) for shell in ("bash", *shells))
    if not is_shell and not any(isinstance(step, ParseCondition) for step in rule.steps):
        return
    command = str(denied.args["command"]).strip()
    glob = json.dumps(covering_glob(command))
    found = evaded_deny(
        subject.ruleset,
        rule,
        command,
        lambda line: replace(denied, args={**denied.args, "command": line}),
        f"Deny the text wherever it stands, with args: {{command: {glob}}}.",
    )
    if found:
        # No rule on a parsed command sees into `bash -c`, so that alone is only advice.
        nested = "bash -c" in str(found.witness) and "bash -c" not in command
        yield replace(found, scope=subject.scope, severity="low" if nested else found.severity)
