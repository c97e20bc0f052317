"""What each recorded call needs in order to run unasked: commands, hosts, folders and tools."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from threatmodel.core.urls import remote_host
from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.columns.arrays import Mask, Numbers
from threatmodel.policy.commands.contacts import part_contacts
from threatmodel.policy.commands.parts import Words, parts_of
from threatmodel.policy.commands.table import Added, Meaning, meaning_of, meanings, operands
from threatmodel.policy.languages.measures import Measure
from threatmodel.policy.machine import HOME, machine
from threatmodel.policy.proofs.harmless import is_harmless_start
from threatmodel.replays.decisions import Decisions
from threatmodel.runtimes.local_tools import READERS, WRITERS
from threatmodel.traces.stored import arguments

Wants = Mapping[Measure, Numbers]
"""For each measure, the rows of the calls that it bears on."""

ANY_COMMAND = Measure("any_command")
WRITING = Measure("writable", ".")
"""Only a read-only sandbox withholds this."""

_TEMPORARY = re.compile(r"(?<![\w/.])(/private)?/tmp/")
_NEED_A_SOCKET = ("docker", "docker-compose", "podman")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")


def wants_of(replay: Decisions, among: Mask, added: Added) -> Wants:
    rows = np.flatnonzero(among)
    table = replay.calls.table[rows]
    on_mac = table["cwd"].cast(pl.String).str.starts_with("/Users/").fill_null(False)
    of_line = cache(lambda line, mac: frozenset(_of_line(line, mac, added)))
    found = defaultdict(list)
    given = decode(arguments(replay.traces, pl.Series(rows)).fill_null("{}").to_list())
    for row, tool, name, mac, args in zip(
        rows.tolist(), table["tool"], table["engine_tool"], on_mac, given, strict=True
    ):
        if name == "bash":
            own = of_line(str(args.get("command", "")), mac)
        else:
            own = frozenset(_of_tool(tool, name, args))
        for measure in own:
            found[measure].append(row)
    return {measure: np.array(found[measure]) for measure in sorted(found)}


def _of_tool(tool: str, name: str, args: Mapping[str, Any]) -> Iterator[Measure]:
    path = HOME.sub("~", str(args.get("filePath") or args.get("path") or ""))
    if name == "webfetch":
        if host := remote_host(str(args.get("url"))):
            yield Measure("site", host)
    elif name in WRITERS:
        yield Measure("editable", "/tmp" if _TEMPORARY.match(path) else ".")
    elif name in READERS and name != "skill":
        folders = (folder for each in machine().builds for folder in each.folders)
        yield from (Measure("readable", each) for each in folders if path.startswith(f"{each}/"))
        if _TEMPORARY.match(path):
            yield Measure("readable", "/tmp")
    else:
        yield Measure("tool", tool)


def _of_line(line: str, on_mac: bool, added: Added) -> Iterator[Measure]:
    yield ANY_COMMAND
    if _TEMPORARY.search(line):
        yield Measure("writable", "/tmp")
    for words in parts_of(line):
        yield from (Measure("writable", each) for each in machine().folders_of(words[0], on_mac))
        meaning = meaning_of(words, added)
        if meaning.does - {"brings_in", "sends_out", "reads_credentials"}:
            yield WRITING
        if _needs_login(meaning, added):
            name = _narrowest(words, meaning, added)
            yield Measure("outside", name)
            if meanings(added)[meaning.name].does <= {"brings_in"} and name != "gh api":
                yield Measure("command", name)
            # Within a longer line it stays in the sandbox.
            yield from (Measure("host", host) for host in meaning.hosts)
        elif meaning.hosts or "sends_out" in meaning.does:
            reached = part_contacts(words, added)
            yield from (Measure("host", host) for host in reached.named | reached.usual)
        elif meaning.name and is_harmless_start(f"{meaning.name} ", edits_files=False):
            yield Measure("command", meaning.name)


def _needs_login(meaning: Meaning, added: Added) -> bool:
    """Whether a command uses credentials that the sandbox hides, or a service that it cannot reach.

    What an option adds does not count: `curl -d` needs only its host.
    """
    if not meaning.name or meaning.addresses == "operands":
        return False
    does = meanings(added)[meaning.name].does
    asks_a_forge = bool(meaning.hosts) and does <= {"brings_in"} and not meaning.addresses
    uses_network = "sends_out" in does or bool(meaning.hosts)
    return (
        ("changes_shared" in does and uses_network)
        or asks_a_forge
        or meaning.addresses == "remotes"
        or meaning.name.partition(" ")[0] in _NEED_A_SOCKET
    )


def _narrowest(words: Words, meaning: Meaning, added: Added) -> str:
    """`gh pr merge`, since an ask on all of `gh pr` would also catch `gh pr view`."""
    count = len(meaning.name.split())
    following = [words[0], *operands(words[0], words[1:])][count : count + 1]
    has_kinds = any(name.startswith(f"{meaning.name} ") for name in meanings(added))
    if has_kinds and following and _SUBCOMMAND.fullmatch(following[0]):
        return f"{meaning.name} {following[0]}"
    return meaning.name
