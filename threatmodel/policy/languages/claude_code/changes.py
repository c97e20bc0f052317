"""Settings that grew looser, and looser versions of a rule."""

from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.terms import EFFECTS
from threatmodel.core.words import listed
from threatmodel.policy.call import Context
from threatmodel.policy.languages.claude_code.compiling import Entry
from threatmodel.policy.languages.claude_code.settings import BYPASS, SandboxSettings, Settings

_STRICTEST_FIRST = ("dontAsk", "plan", "default", "acceptEdits", "auto", BYPASS)


def looser_settings(old: Settings, new: Settings) -> Iterator[str]:
    before, after = old.mode(Context()), new.mode(Context())
    if _STRICTEST_FIRST.index(after) > _STRICTEST_FIRST.index(before):
        yield f"Sessions start in {after} mode, in place of {before}."
    elif new.names_bypass > old.names_bypass and new.can_bypass:
        yield f"defaultMode becomes {BYPASS}. Claude Code ignores that in a project's file."
    elif new.starting_mode == "auto" != old.starting_mode and old.can_use_auto:
        yield f"With no defaultMode, interactive sessions start in auto mode, in place of {before}."
    if gone := dict.fromkeys(hook[0] for hook in old.hooks if hook not in new.hooks):
        yield f"A PreToolUse hook for {listed(gone)} is gone or changed. It may stop calls."
    if added := [each.what for each in new.approving_hooks if each not in old.approving_hooks]:
        yield f"Calls may now be approved by {listed(dict.fromkeys(added))}."
    lost = {
        "A hook may now answer asks.": new.hook_answers_asks > old.hook_answers_asks,
        "bypassPermissions mode is no longer disabled.": new.can_bypass > old.can_bypass,
        "auto mode is no longer disabled.": new.can_use_auto > old.can_use_auto,
        "Calls that were denied in place of a prompt now ask.": new.never_asks < old.never_asks,
        "Reads outside the project are no longer blocked.": new.blocks_reads < old.blocks_reads,
        "Writes outside the project are no longer blocked.": new.blocks_writes < old.blocks_writes,
        "Rules outside the managed settings now count.": new.managed_only < old.managed_only,
        "The sandbox is off.": bool(old.sandbox and not new.sandbox),
        "Commands in the sandbox may now run unasked.": _auto_allows(new) > _auto_allows(old),
    }
    yield from (sentence for sentence, happened in lost.items() if happened)
    yield from _added("additionalDirectories", old.folders, new.folders)
    old_exceptions, exceptions = (
        tuple(e.text for e in s.paths if e.is_exception) for s in (old, new)
    )
    yield from _added("The list of exceptions", old_exceptions, exceptions)
    if old.sandbox and new.sandbox:
        yield from _looser_sandbox(old.sandbox, new.sandbox)


def _auto_allows(settings: Settings) -> int:
    """Higher is looser. If it is not stated, it may be on."""
    return (False, None, True).index(settings.sandbox.auto_allows) if settings.sandbox else 0


def _looser_sandbox(old: SandboxSettings, new: SandboxSettings) -> Iterator[str]:
    if new.can_be_left > old.can_be_left:
        yield "A command may now leave the sandbox."
    if new.must_start < old.must_start:
        yield "Commands now run without the sandbox if it cannot start."
    if new.strict < old.strict:
        yield "The sandbox now asks about other hosts, in place of refusing them."
    if new.guards_files < old.guards_files:
        yield "The sandbox no longer limits which files a command reads and writes."
    yield from _added("sandbox.excludedCommands", old.excluded, new.excluded)
    yield from _added("sandbox.network.allowedDomains", old.hosts, new.hosts)
    yield from _added("sandbox.network.allowUnixSockets", old.sockets, new.sockets)
    yield from _added("sandbox.filesystem.allowWrite", old.writable, new.writable)
    yield from _added("sandbox.filesystem.allowRead", old.shown, new.shown)
    yield from _added("sandbox.filesystem.denyWrite", new.read_only, old.read_only, "loses")
    yield from _added("The sandbox's list of hidden files", new.hidden, old.hidden, "loses")
    variables = new.hidden_variables, old.hidden_variables
    yield from _added("sandbox.credentials.envVars", *variables, "loses")
    yield from _added("The list of denied hosts", new.refused_hosts, old.refused_hosts, "loses")


def _added(name: str, old: tuple[str, ...], new: tuple[str, ...], verb: str = "gains") -> list[str]:
    more = [each for each in new if each not in old]
    return [f"{name} {verb} {listed(more)}."] if more else []


def mutants(entry: Entry) -> Iterator[tuple[str, Entry]]:
    def with_text(specifier: str) -> Entry:
        quoted = specifier.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
        return replace(entry, text=f"{entry.tool}({quoted})")

    command = (entry.specifier or "").rstrip(":* ") if entry.tool == "Bash" else ""
    if entry.effect != "allow":
        milder = EFFECTS[EFFECTS.index(entry.effect) - 1]
        yield f"{milder} in place of {entry.effect}", replace(entry, effect=milder)
        if command and "*" not in command and not entry.is_exact:
            yield "with no arguments after it", with_text(command)
    elif command:
        if entry.is_exact:
            yield "with any arguments after it", with_text(f"{command} *")
        if len(words := command.split()) > 1:
            yield f"for all of {words[0]}", with_text(f"{words[0]} *")
    elif not entry.is_bare:
        yield f"for all of {entry.tool}", replace(entry, text=entry.tool)
