"""Keeps a draft with many MCP servers short enough to read. No path is lost by it."""

from collections import defaultdict
from collections.abc import Mapping

from threatmodel.inventory.draft import effects
from threatmodel.inventory.draft.catalogue import SOURCES, Entry
from threatmodel.inventory.draft.merge import Merger
from threatmodel.inventory.draft.observed import agent_of
from threatmodel.workspace.departments.renaming import follow

MOST_PATHS = 60
MOST_TOOLS = 40
"""Up to this many, each new tool has a line of its own."""

_RECORDS = {"description": "Issues, comments and what MCP servers return", "sensitive": True}


def shorten(merger: Merger) -> None:
    """Joins only guesses, and as few as will do: sources first, since sinks tell more."""
    steps = (_one_source_for_servers, _servers_among_issues, _one_sink_for_each_effect)
    for step in steps:
        if merger.added["tools"] and _paths(merger) > MOST_PATHS:
            step(merger)
    if len(merger.added["tools"]) > MOST_TOOLS:
        _group_tools(merger)


def _paths(merger: Merger) -> int:
    writers = (each.get("written_by") for each in merger.section("sources").values())
    runtimes = {each.get("runtime") for each in merger.section("agents").values()} - {None}
    brought = (f"{agent_of(str(r))}_{kind}" for r in runtimes for kind in ("config", "credentials"))
    sinks = len({*merger.section("sinks"), *brought})
    return sinks * sum(each not in ("employee", "system") for each in writers)


def _one_source_for_servers(merger: Merger) -> None:
    own = [name for name in merger.added["sources"] if name not in SOURCES]
    _join(merger, "sources", own, "tool_results", SOURCES["tool_results"])


def _servers_among_issues(merger: Merger) -> None:
    name = "issues_and_comments"
    is_untouched = _is(merger, "sources", name, SOURCES[name])
    if "tool_results" in merger.added["sources"]:
        if is_untouched and name in merger.section("sources"):
            merger.section("sources")[name] |= _RECORDS
        _join(merger, "sources", ["tool_results"], name, SOURCES[name] | _RECORDS)


def _one_sink_for_each_effect(merger: Merger) -> None:
    by_effect = defaultdict(list)
    for name, entry in merger.section("sinks").items():
        if entry.get("guess") and (effect := effects.effect_of(name, entry)):
            by_effect[effect].append(name)
    for effect, names in by_effect.items():
        joint, entry = effects.of_any_server(effect)
        if len(names) > 1 or joint in merger.section("sinks"):
            _join(merger, "sinks", [each for each in names if each != joint], joint, entry)


def _is(merger: Merger, section: str, name: str, entry: Entry) -> bool:
    """Whether the department lacks the entry, or has it as a draft wrote it."""
    had = merger.section(section).get(name, entry)
    return all(had.get(key, False) == entry.get(key, False) for key in {*had, *entry} - {"guess"})


def _join(merger: Merger, section: str, names: list[str], joint: str, entry: Entry) -> None:
    """Nothing is joined to an entry that someone has changed."""
    if not names or not _is(merger, section, joint, entry):
        return
    merger.add(section, joint, entry)
    follow(merger.data, section, names, joint)
    for name in names:
        del merger.section(section)[name]
        if name in merger.added[section]:
            merger.added[section].remove(name)
        else:
            merger.extended.append(f"The guess {name} is now part of {joint}.")
    for tool in merger.section("tools").values():
        for key in tool.keys() & {"reads", "writes"}:
            tool[key] = [each for at, each in enumerate(tool[key]) if each not in tool[key][:at]]


def _group_tools(merger: Merger) -> None:
    tools, agents = merger.section("tools"), merger.section("agents").values()
    alike = defaultdict(list)
    for name, (server, prefix) in merger.servers.items():
        if name in merger.added["tools"] and name != prefix:
            users = tuple(name in each.get("tools", ()) for each in agents)
            alike[server, prefix, repr(tools[name]), users].append(name)
    for (server, prefix, *_), names in alike.items():
        if len(names) > 1:
            label = _label(server, tools[names[0]], tools)
            members = [name.removeprefix(prefix) for name in names]
            tools[label] = tools[names[0]] | {"prefix": prefix, "stands_for": members}
            follow(merger.data, "tools", names[:1], label)
            follow(merger.data, "tools", names[1:], None)
            for name in names:
                del tools[name]


def _label(server: str, tool: Entry, taken: Mapping[str, Entry]) -> str:
    """Such as `github queries`. No harness gives a tool a name with a space in it."""
    sinks = [each for each in tool.get("writes", ()) if isinstance(each, str)]
    what = sinks[0].removeprefix(f"{effects.stem_of(server)}_") if sinks else "reading"
    labels = (f"{server} {what}{f' {n}' * (n > 1)}" for n in range(1, len(taken) + 2))
    return next(each for each in labels if each not in taken)
