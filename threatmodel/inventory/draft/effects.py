"""Guesses what a tool that is not built in does, from its annotations or else from its name."""

import re

from threatmodel.inventory.draft.catalogue import Entry, Guess, guess_of, sink, source
from threatmodel.inventory.draft.mcp import ListedTool
from threatmodel.runtimes.local_tools import UNLISTED

OTHER_TOOLS = "other tools"
"""Stands for the server of a tool whose name shows none."""

_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")


def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(text))


_LOOKS = _words(
    "get list read search find fetch view show describe lookup ask count check snapshot screenshot"
)
_CHANGES = _words(
    """add and append apply approve cancel clear click close create delete drop edit eval evaluate
    exec execute in insert install kill mark move or out pay publish purge put remove rename
    replace reserve reset restart save send set start stop submit then upload upsert write"""
)
# After a verb that looks, these are nouns, as in `get_commit`.
_CHANGES_IF_FIRST = _words(
    "book buy commit deploy import invite merge patch post push refund reply run schedule share "
    "sync transfer update"
)
_RUNS = _words("eval evaluate exec execute run")
_CODE = _words("code command script shell bash python js javascript terminal process browser")
_MONEY = _words("money pay payment payments payout refund transaction charge purchase buy")
_MESSAGES = _words("send post reply forward share invite")
_FORGES = _words("github gitlab bitbucket gitea")
_TRACKERS = _FORGES | _words("jira linear")
_BROWSERS = _words("browser playwright puppeteer chrome")
_WEB = _BROWSERS | _words("web brave exa tavily firecrawl deepwiki context7")
_PAYMENTS = _words("stripe paypal square adyen braintree")
_CLOUDS = _words("aws azure gcp gcloud cloudflare kubernetes k8s terraform pulumi vercel heroku")
_FILES = _words("filesystem commander")
_EFFECTS = {
    "payments": ("Money is wrongly moved", "critical"),
    "messages": ("A stranger's message is sent", "high"),
    "changes": ("Something is wrongly changed", "high"),
    "additions": ("Something is wrongly added", "medium"),
}
_TAKES_ADDRESS = _words("url webpage page navigate fetch")


def guess(tool: ListedTool, server: str, listed: bool = False) -> Guess:
    """A server whose tools are `listed` gets a source of its own, since more is known of it.

    Nothing here says that a tool's text can be trusted. One that changes something answers too:
    a browser's click returns the new page.
    """
    stem = stem_of(server)
    words = _words(tool.name.rpartition("__")[2])
    about = _words(server.lower()) | _words(tool.name.lower())
    reads = f"{stem}_results" if listed else "tool_results"
    sources = {reads: source(f"What {server} returns", sensitive=True)} if listed else {}
    reads = "issues_and_comments" if about & _TRACKERS else "web" if about & _WEB else reads
    sinks = _sinks(tool, words, about, server)
    entry = {"reads": [reads], "writes": list(sinks)}
    return guess_of(entry, sources, sinks)


def stem_of(server: str) -> str:
    return re.sub(r"\W+", "_", server).strip("_") or "server"


def effect_of(name: str, entry: Entry) -> str | None:
    """The effect of one server's sink, if it is as it was drafted."""
    effect = name.removesuffix("_inside").rpartition("_")[2]
    if effect not in _EFFECTS:
        return None
    outcome, severity = _EFFECTS[effect]
    drafted = sink(entry.get("outcome", ""), severity)
    said = {key: value for key, value in entry.items() if key not in ("guess", "sends_out")}
    return effect if said == drafted and said["outcome"].startswith(f"{outcome} through") else None


def of_any_server(effect: str) -> tuple[str, Entry]:
    outcome, severity = _EFFECTS[effect]
    return f"mcp_{effect}", sink(f"{outcome} through an MCP server", severity, sends_out=True)


def _own_sink(server: str, effect: str, out: bool) -> dict[str, Entry]:
    outcome, severity = _EFFECTS[effect]
    name = f"{stem_of(server)}_{effect}" + "_inside" * (not out and effect != "payments")
    return {name: sink(f"{outcome} through {server}", severity, sends_out=out)}


def _sinks(
    tool: ListedTool, words: frozenset[str], about: frozenset[str], server: str
) -> dict[str, Entry]:
    """By name. An empty entry is the catalogue's."""
    in_order = map(str.lower, _WORD.findall(tool.name.rpartition("__")[2]))
    verb = next((each for each in in_order if each in _LOOKS | _CHANGES_IF_FIRST), None)
    is_unlisted = UNLISTED in tool.name
    only_looks = verb in _LOOKS and not words & _CHANGES and not is_unlisted
    if only_looks if tool.read_only is None else tool.read_only:
        anywhere = words & _TAKES_ADDRESS and not about & _TRACKERS
        return {"data_leaving" if anywhere else "queries": {}} if tool.open_world else {}
    out = tool.open_world
    if about & _FORGES:
        return {"shared_repository": {}}
    machine: dict[str, Entry] = {"developer_machine": {}, "data_leaving": {}}
    if words & _RUNS and words & _CODE:
        return machine
    if words & _MONEY or (is_unlisted and about & _PAYMENTS):
        return _own_sink(server, "payments", out)
    if words & _MESSAGES and out:
        return _own_sink(server, "messages", out)
    if _words(server.lower()) & _CLOUDS:
        return {"cloud_accounts": {}}
    own = _own_sink(server, "changes" if tool.destructive else "additions", out)
    # A tool that nobody has seen may run code, and a file that is written may be run.
    if (is_unlisted and not about & _TRACKERS) or (about & _FILES and tool.destructive):
        return own | (machine if out else {"developer_machine": {}})
    return own | ({"data_leaving": {}} if about & _BROWSERS else {})
