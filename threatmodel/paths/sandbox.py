"""What a declared sandbox takes away. It binds only the tools that run inside it."""

import re
from functools import lru_cache

from threatmodel.paths.graph import Use
from threatmodel.paths.steps import Ruling
from threatmodel.policy.proofs.hosts import allowlist, is_own_host, is_shared_host
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.settings import Sandbox

_ONE_HOST = re.compile(r"[\w.-]+")

OwnHosts = tuple[str, ...] | None
"""If given, strangers are taken to have accounts on all other public hosts."""


def containment(sandbox: Sandbox, use: Use, inventory: Inventory, own: OwnHosts) -> Ruling | None:
    """The deny that the sandbox gives this use, if it stops it."""
    if not runs_inside(use) or use.target is None:
        return None
    if use.target in sandbox.hides:
        return Ruling("deny", reason=f"{use.target} cannot be reached from inside the sandbox")
    if use.write and use.target in sandbox.read_only:
        return Ruling("deny", reason=f"{use.target} is mounted read-only")
    if sandbox.egress == () and needs_network(use, inventory):
        return Ruling("deny", reason="the sandbox has no network")
    if sandbox.egress and reachable_hosts(sandbox, use, inventory, own) == ():
        reason = "the sandbox allows no host where a stranger is known to have an account"
        return Ruling("deny", reason=reason, named=trusted_hosts(sandbox))
    return None


def runs_inside(use: Use) -> bool:
    """A tool of an MCP server does its work wherever that server is, and so does a web search."""
    return use.tool.route != "mcp" and use.tool.engine_name != "websearch"


def needs_network(use: Use, inventory: Inventory) -> bool:
    if (use.in_place_of or use.tool).route == "web":
        return True
    # A file in a shared folder can also be sent out, by something else.
    sends = use.write is not None and inventory.sinks[use.write.sink].sends_out
    return sends and use.tool.shell and not use.in_place_of


def reachable_hosts(
    sandbox: Sandbox | None, use: Use, inventory: Inventory, own: OwnHosts
) -> tuple[str, ...] | None:
    """The allowed hosts on which the stranger can receive this write. None if any host will do."""
    if sandbox and sandbox.egress and runs_inside(use) and _sends_to_web(use, inventory):
        return shared_hosts(sandbox.egress, own)
    return None


def trusted_hosts(sandbox: Sandbox) -> tuple[str, ...]:
    """The allowed hosts on which no stranger is known to have an account."""
    return tuple(host for host in allowlist(sandbox.egress or ()) if not is_shared_host(host))


@lru_cache(maxsize=256)
def shared_hosts(entries: tuple[str, ...], own: OwnHosts) -> tuple[str, ...] | None:
    """Those of an allowlist on which a stranger can receive data. None if any may be theirs."""
    hosts = allowlist(entries)
    # Nothing can be said of who is behind a pattern or a range.
    if not all(map(_ONE_HOST.fullmatch, hosts)):
        return None
    return tuple(
        h for h in hosts if is_shared_host(h) or (own is not None and not is_own_host(h, own))
    )


def _sends_to_web(use: Use, inventory: Inventory) -> bool:
    """Whether the harm needs the stranger's own host. An allowlist can stop no other harm."""
    if use.write is None:
        return False
    if use.write.destination:
        return use.write.destination.kind == "url"
    sends = inventory.sinks[use.write.sink].sends_out
    return sends and (use.in_place_of or use.tool).route == "web"
