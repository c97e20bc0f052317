"""A shell under a harness's own sandbox has two gates, and the weaker stands.

Inside, the stranger runs any program that the rules allow, and the sandbox limits its harm. The
commands that are let out meet only the rules.
"""

from dataclasses import replace
from functools import lru_cache

from threatmodel.core.terms import HarmKind
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import STRENGTH, is_open
from threatmodel.paths.graph import Use
from threatmodel.paths.sandbox import OwnHosts, containment, shared_hosts, trusted_hosts
from threatmodel.paths.steps import Ruling, for_ruling
from threatmodel.policy.globs import literal_text
from threatmodel.policy.languages.reach import Opening, Reach
from threatmodel.policy.machine import machine
from threatmodel.policy.proofs.hosts import allowlist, allows
from threatmodel.workspace.departments.abilities import PATH_ARGUMENT, secret_files
from threatmodel.workspace.departments.model import Inventory, Sink
from threatmodel.workspace.departments.runtime import brought_by, own_files
from threatmodel.workspace.settings import Sandbox

_SHARED_STATE: dict[HarmKind, str] = {
    "repository": "the repository",
    "releases": "publishing",
    "cloud": "the cloud",
}


def weaker_side(by_rules: Ruling, inside: Ruling | None, outside: Ruling) -> Ruling:
    """`by_rules` is on all commands, wherever they run. `inside` is what the sandbox stops."""
    if inside is None or STRENGTH[by_rules.gate] > STRENGTH[inside.gate]:
        inside = by_rules
    else:
        evidence = by_rules if inside.gate == "open" else Ruling(inside.gate, named=inside.named)
        inside = replace(evidence, reason=inside.reason, harness=by_rules.harness)
        inside = replace(inside, tool=by_rules.tool)
    if STRENGTH[outside.gate] > STRENGTH[inside.gate] or outside.gate == "deny":
        return inside
    if is_open(outside.gate):
        return outside
    if inside.gate == "ask":
        return replace(inside, commands=inside.commands or outside.commands)
    reason = f"{for_ruling(inside)}, and a harmful command leaves it only if someone says yes"
    return replace(outside, rule=None, reason=reason, named=inside.named)


def inside_gate(reach: Reach, use: Use, inventory: Inventory, own: OwnHosts) -> Ruling | None:
    """What the sandbox does to any program of the stranger's. None if it has no bearing."""
    kept = _kept(reach, use, inventory, own)
    if kept and kept.gate != "open" and (escape := _surest_escape(reach)):
        return Ruling("open" if escape.certain else "unknown", reason=escape.clause)
    return kept


@lru_cache(maxsize=256)
def _surest_escape(reach: Reach) -> Opening | None:
    return max(reach.escapes(), key=lambda each: each.certain, default=None)


def _kept(reach: Reach, use: Use, inventory: Inventory, own: OwnHosts) -> Ruling | None:
    """The gate for a program that stays inside."""
    sink = inventory.sinks.get(use.write.sink) if use.write else None
    if use.write and (sink is None or sink.harm == "machine"):
        return Ruling("deny", reason="a stranger's program stays in the sandbox")
    if sink and sink.harm == "credentials":
        return _credentials(reach)
    if sink and sink.harm == "data":
        return _data(reach, own)
    if sink and sink.harm:
        return _shared_state(reach, sink.harm)
    if not sink and (files := secret_files(inventory, use.target)):
        if shown := [each.rstrip("/") for each in files if reach.can_read(each)]:
            return Ruling("open", reason=f"{listed(shown)} can be read from inside the sandbox")
        return Ruling("deny", reason=f"the sandbox hides {use.target}")
    if sink and (places := _places(use, sink)):
        return _files(reach, places, sink)
    if cut := containment(Sandbox(egress=reach.box.hosts), use, inventory, own):
        return _unless_a_host_is_added(reach, cut)
    if sink and not use.in_place_of:
        return Ruling("open", reason=f"{sink.name} states no `harm` that the sandbox would stop")
    return None


@lru_cache(maxsize=256)
def _credentials(reach: Reach) -> Ruling:
    if exposed := _exposed(reach, "credentials"):
        return Ruling("open", reason=f"{listed(exposed)} can be read from inside the sandbox")
    at_home = (each for each in machine().credential_files() if each.startswith("~"))
    if files := [each.rstrip("/") for each in at_home if reach.can_write(each)]:
        return Ruling("open", reason=f"{listed(files)} can be replaced from inside the sandbox")
    return Ruling("deny", reason="the sandbox hides the usual credential files and variables")


def _exposed(reach: Reach, kind: HarmKind) -> list[str]:
    files = (each.rstrip("/") for each in machine().credential_files(kind) if reach.can_read(each))
    return [
        *files,
        *(f"${name}" for name in machine().credential_variables(kind) if reach.gets(name)),
    ]


@lru_cache(maxsize=256)
def _shared_state(reach: Reach, kind: HarmKind) -> Ruling:
    """It takes a credential, and a host on which to use it or to hand it over."""
    if not (exposed := _exposed(reach, kind)):
        reason = f"the sandbox hides the usual credentials for {_SHARED_STATE[kind]}"
        return Ruling("deny", reason=reason)
    read = f"{listed(exposed)} can be read from inside the sandbox"
    if reach.box.hosts is None or (shared := shared_hosts(reach.box.hosts, None)) is None:
        return Ruling("open", reason=f"{read}, which can reach any host")
    hosts, known = allowlist(reach.box.hosts), machine()
    if serving := [host for host in hosts if allows(known.hosts(kind), host)]:
        return Ruling("open", reason=f"{read}, and used at {listed(serving)}")
    if shared:
        return Ruling("open", reason=f"{read}, and sent to a stranger at {listed(shared)}")
    if others := [host for host in hosts if host not in known.download_hosts]:
        return Ruling("unknown", reason=f"{read}, and may be of use at {listed(others)}")
    reason = f"the sandbox allows no host that serves {_SHARED_STATE[kind]}"
    return _unless_a_host_is_added(reach, Ruling("deny", reason=reason))


def _data(reach: Reach, own: OwnHosts) -> Ruling:
    hosts = reach.box.hosts
    if hosts is None or (shared := shared_hosts(hosts, own)) is None:
        return Ruling("open", reason="a program in the sandbox can reach a stranger's host")
    if shared:
        reason = f"the sandbox allows {listed(shared)}, where a stranger can receive data"
        return Ruling("open", reason=reason)
    allowed = "no host where a stranger is known to have an account" if hosts else "no host"
    cut = Ruling(
        "deny", reason=f"the sandbox allows {allowed}", named=trusted_hosts(Sandbox(hosts))
    )
    return _unless_a_host_is_added(reach, cut)


def _unless_a_host_is_added(reach: Reach, cut: Ruling) -> Ruling:
    if not reach.box.asks_to_leave:
        return cut
    return replace(cut, gate="ask", reason=f"{cut.reason}, so someone is asked first")


def _files(reach: Reach, places: list[str], sink: Sink) -> Ruling:
    if not reach.box.writable or not (found := [p for p in places if _writable(reach, p)]):
        return Ruling("deny", reason=f"the sandbox lets no command write {sink.name}")
    what = "the project" if "*" in found else listed(each.removesuffix("/*") for each in found)
    return Ruling("open", reason=f"{what} can be written from inside the sandbox")


def _writable(reach: Reach, glob: str) -> bool:
    start = literal_text(glob.removesuffix("*"))
    if not start:
        return True  # It may be in any folder.
    return reach.can_write(start + "name" * (glob.endswith("*") and not start.endswith("/")))


def _places(use: Use, sink: Sink) -> list[str]:
    """Globs for the files that a shell writes in place of a file tool."""
    name = use.in_place_of and PATH_ARGUMENT.get(use.in_place_of.engine_name)
    if not (use.write and name):
        return []
    harness = brought_by(sink) or use.session.scope.runtime
    known = own_files(harness) if sink.harness_config or sink.credentials else {}
    return [p for glob in dict(use.write.when).get(name, ("*",)) for p in known.get(glob, (glob,))]
