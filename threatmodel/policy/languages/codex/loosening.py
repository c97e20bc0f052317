"""What is looser: a rule's mutants, and the settings that a change has opened."""

from collections.abc import Iterator
from dataclasses import replace

from threatmodel.policy.languages.codex.config import SANDBOXES
from threatmodel.policy.languages.codex.prefixes import Pattern, pattern_of, prefix_rule
from threatmodel.policy.languages.codex.session import Loaded, Session
from threatmodel.policy.rules import Rule


def mutants(rule: Rule) -> Iterator[tuple[str, Rule]]:
    pattern = pattern_of(rule)

    def changed(new: Pattern) -> Rule:
        made = prefix_rule(new, rule.effect)
        return replace(rule, steps=(*made.steps, *rule.steps[2:]), raw=made.raw)

    if rule.effect == "allow":
        if len(pattern) > 1:
            yield "without its last word", changed(pattern[:-1])
        return
    for at, words in enumerate(pattern):
        for word in words if len(words) > 1 else ():
            rest = tuple(each for each in words if each != word) or words
            yield f"without '{word}'", changed((*pattern[:at], rest, *pattern[at + 1 :]))


def looser_settings(before: Session, after: Session) -> Iterator[str]:
    old, new = before.loaded, after.loaded
    if SANDBOXES.index(after.sandbox) > SANDBOXES.index(before.sandbox):
        yield f"The sandbox goes from {before.sandbox} to {after.sandbox}."
    if before.approval != after.approval and after.approval != "untrusted":
        yield from _approvals(before, after)
    old_box, new_box = old.config.sandbox_workspace_write, new.config.sandbox_workspace_write
    if new_box.network_access and not old_box.network_access:
        yield "Commands in the sandbox can now reach any host."
    for root in after.writable if before.writable else ():
        if root not in before.writable:
            yield f"Commands in the sandbox can now write to {root}."
    for host in dict.fromkeys(each for each in new.hosts if each not in old.hosts):
        yield f"A network rule now allows {host}."
    if new.config.approvals_reviewer != "user" == old.config.approvals_reviewer:
        yield "A model now answers prompts in place of a person."
    if after.doubt and after.doubt != before.doubt:
        yield f"The settings may be looser: {after.doubt}."
    yield from _tables(old, new)


def _tables(old: Loaded, new: Loaded) -> Iterator[str]:
    for folder, project in new.config.projects.items():
        if project.trust_level == "trusted" and old.config.projects.get(folder) != project:
            yield f"The project {folder} is now trusted, so its own rules and settings count."
    for name in sorted(old.pins.keys() | new.pins.keys()):
        if old.pins.get(name) != new.pins.get(name):
            yield f"Other paths now count as the program {name}, which can lift or widen its rules."
    for name, server in new.config.mcp_servers.items():
        was = old.config.mcp_servers.get(name)
        if was is None:
            yield f"The MCP server {name} is new."
        elif was.enabled_tools is not None and set(server.enabled_tools or ()) - {
            *was.enabled_tools
        }:
            yield f"More tools of the MCP server {name} are enabled."


def _approvals(before: Session, after: Session) -> Iterator[str]:
    if before.approval == "untrusted":
        yield "Commands that no rule matches now run unasked."
    elif before.approval == "never":
        yield "A person can now approve what was refused, such as leaving the sandbox."
    elif after.sandbox == SANDBOXES[-1]:
        yield "MCP tools now run unasked."
