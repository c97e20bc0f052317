"""What a harness's own sandbox keeps from the commands that it runs."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from threatmodel.paths.graph import Use
from threatmodel.paths.sandbox import OwnHosts, containment
from threatmodel.paths.steps import Ruling
from threatmodel.policy.call import Context
from threatmodel.policy.globs import fits, literal_text
from threatmodel.policy.languages.native import Confinement
from threatmodel.workspace.departments.abilities import PATH_ARGUMENT
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.departments.runtime import own_files
from threatmodel.workspace.settings import Sandbox


def confined(box: Confinement, use: Use, inventory: Inventory, own: OwnHosts) -> Ruling | None:
    """The gate that the sandbox gives this use of a shell, if it gives one."""
    if not use.tool.shell or box.ways_out:
        return None
    cut = containment(Sandbox(egress=box.hosts), use, inventory, own)
    places = list(_places(box, use, inventory))
    if (
        not cut
        and places
        and all(_protects(box, each, use.session.scope.context) for each in places)
    ):
        cut = Ruling("deny", reason=f"the sandbox lets no command write {use.target}")
    if cut and box.asks_to_leave:
        return replace(cut, gate="ask", reason=f"{cut.reason}, so someone is asked first")
    return cut


def _places(box: Confinement, use: Use, inventory: Inventory) -> Iterator[str]:
    """Globs for the files that a shell writes in place of a file tool."""
    if use.write and use.in_place_of and (name := PATH_ARGUMENT.get(use.in_place_of.engine_name)):
        sink = inventory.sinks[use.write.sink]
        known = (
            own_files(use.session.scope.runtime) if sink.harness_config or sink.credentials else {}
        )
        for glob in dict(use.write.when).get(name, ("*",)):
            for place in known.get(glob, (glob,)):
                # In a folder of its own, a harness protects the files that it takes orders from.
                kept = [each for each in box.read_only if each.startswith(place.removesuffix("*"))]
                yield kept[0] if kept and glob in known and place.endswith("/*") else place


def _protects(box: Confinement, glob: str, context: Context) -> bool:
    def absolute(path: str) -> str:
        path = f"{context.home}{path[1:]}" if path.startswith("~") else path
        return posixpath.normpath(posixpath.join(context.cwd or "/", path))

    if not box.writable:
        return True
    start = literal_text(glob.removesuffix("*"))
    if not start:
        return False  # It may be in any folder.
    path = absolute(start + "name" * glob.endswith("*"))
    fixed = tuple(each if each.startswith("*") else absolute(each) for each in box.read_only)
    if fits(fixed, path):
        return True
    folders = (f"{absolute(each).rstrip('/')}/" for each in box.writable)
    within = absolute(start) if glob.endswith("*") else path
    return not any(path.startswith(each) or each.startswith(within) for each in folders)
