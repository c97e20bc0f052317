"""What a declared sandbox takes away. It binds only the tools that run inside it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from threatmodel.inventory.model import Inventory
from threatmodel.paths.graph import Use
from threatmodel.paths.model import Ruling
from threatmodel.policy.proofs.hosts import is_shared_host
from threatmodel.workspace.settings import Sandbox

# People paste URLs and ports. An address keeps its `/8`, which makes it a range.
_ENTRY = re.compile(r"(?:\w+://)?(?:\*\.)?([\d.]+/\d+|[^/]*?)(?::\d+)?(?:/|\Z)")
_ONE_HOST = re.compile(r"[\w.-]+")


def allowlist(entries: Iterable[str]) -> tuple[str, ...]:
    """The hosts that are meant. As for the proxy, case, comments and a leading `*.` don't count."""
    hosts = (_ENTRY.match(each.partition("#")[0].strip().lower()) for each in entries)
    return tuple(dict.fromkeys(filter(None, (host and host[1].strip(".") for host in hosts))))


def allows(hosts: Iterable[str], host: str) -> bool:
    """An entry covers its host and every subdomain."""
    return any(f".{host}".endswith(f".{entry}") for entry in hosts)


def containment(sandbox: Sandbox, use: Use, inventory: Inventory) -> Ruling | None:
    """The deny that the sandbox gives this use, if it stops it."""
    if not runs_inside(use) or use.target is None:
        return None
    if use.target in sandbox.hides:
        return Ruling("deny", reason=f"{use.target} cannot be reached from inside the sandbox")
    if use.write and use.target in sandbox.read_only:
        return Ruling("deny", reason=f"{use.target} is mounted read-only")
    if sandbox.egress == () and needs_network(use, inventory):
        return Ruling("deny", reason="the sandbox has no network")
    if sandbox.egress and reachable_hosts(sandbox, use, inventory) == ():
        reason = "the sandbox allows no host where a stranger is known to have an account"
        return Ruling("deny", reason=reason, named=sandbox.egress)
    return None


def runs_inside(use: Use) -> bool:
    """A tool of an MCP server does its work wherever that server is, and so does a web search."""
    return use.tool.route != "mcp" and use.tool.short_name != "websearch"


def needs_network(use: Use, inventory: Inventory) -> bool:
    if (use.in_place_of or use.tool).route == "web":
        return True
    # A file in a shared folder can also be sent out, by something else.
    sends = use.write is not None and inventory.sinks[use.write.sink].sends_out
    return sends and use.tool.shell and not use.in_place_of


def reachable_hosts(
    sandbox: Sandbox | None, use: Use, inventory: Inventory
) -> tuple[str, ...] | None:
    """The allowed hosts on which the stranger can receive this write. None if any host will do."""
    if sandbox and sandbox.egress and runs_inside(use) and _sends_to_web(use, inventory):
        return _shared_hosts(sandbox.egress)
    return None


@lru_cache(maxsize=256)
def _shared_hosts(entries: tuple[str, ...]) -> tuple[str, ...] | None:
    hosts = allowlist(entries)
    # Nothing can be said of who is behind a pattern or a range.
    return tuple(filter(is_shared_host, hosts)) if all(map(_ONE_HOST.fullmatch, hosts)) else None


def _sends_to_web(use: Use, inventory: Inventory) -> bool:
    """Only then is the harm done on the stranger's host, and not on one of ours that is allowed."""
    if use.write is None:
        return False
    if use.write.destination:
        return use.write.destination.kind == "url"
    sends = inventory.sinks[use.write.sink].sends_out
    return sends and (use.in_place_of or use.tool).route == "web"
