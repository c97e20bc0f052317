"""Uses that any rules must treat alike, and which therefore share their rulings.

A large company has thousands of uses, and only a few hundred kinds of them.
"""

from collections.abc import Hashable

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.terms import Provenance
from threatmodel.paths.graph import Use
from threatmodel.paths.harms import command_arguments, harm_of
from threatmodel.paths.named_commands import reading
from threatmodel.paths.sessions import Session
from threatmodel.policy.commands.table import Added
from threatmodel.policy.proofs.harm import EVERY_CALL, Harm
from threatmodel.policy.running_shell import is_typing_tool
from threatmodel.workspace.departments.model import Inventory, Tool, Write


class AlikeUses:
    """Makes the uses of a workspace's family."""

    def __init__(self, inventory: Inventory, added: Added) -> None:
        self._inventory, self.added = inventory, added
        self._first: dict[Hashable, Use] = {}
        """By all that bears on a ruling. It holds the tools whose identity is in the key."""
        self._first_of_kind: dict[Hashable, Use] = {}

    def use(
        self,
        session: Session,
        tool: Tool,
        provenance: Provenance,
        target: str | None = None,
        write: Write | None = None,
        like: Tool | None = None,
    ) -> Use:
        writers = tuple(map(id, session.file_writers)) if tool.shell else ()
        key = id(tool), provenance, target, write, id(like), writers, session.setting
        if first := self._first.get(key):
            return Use(session, tool, provenance, target, write, like, first.rulings, first.harm)
        use = self._first[key] = Use(session, tool, provenance, target, write, like)
        use.harm = harm_in(use, self._inventory, self.added)
        # A sandbox and a harness's own rules tell one source or sink from another.
        if not (session.scope.sandbox or session.scope.native):
            use.rulings = self._first_of_kind.setdefault(_kind(use), use).rulings
        return use


def _kind(use: Use) -> Hashable:
    """All that the engine's control can tell of a use, besides the rules about its tool."""
    session, tool = use.session, use.tool
    misses, name = session.scope.control.misses, tool.engine_name
    is_special = tool.short_name in misses.tools or name in misses.arguments_of
    return (
        *(use.harm, use.provenance, bool(use.target and not use.write), session.setting),
        _traits(tool) if tool.shell or is_special else (tool.route, tool.unbound),
        name if is_typing_tool(name) or backend_name(name) else None,
        *map(_traits, session.file_writers if tool.shell else ()),
    )


def _traits(tool: Tool) -> Hashable:
    return tool.engine_name, tool.short_name, tool.route, tool.unbound, id(tool.input_schema)


def harm_in(use: Use, inventory: Inventory, added: Added) -> Harm:
    """The calls that serve the stranger, as far as the inventory tells."""
    tool, session = use.tool, use.session
    if use.write is None:
        is_own = tool.shell and not use.in_place_of
        if is_own and (named := reading(tool, use.target, added)):
            return named
        return any_command(tool) if tool.shell else EVERY_CALL
    # The other tool's arguments mean nothing to a shell that does its work.
    write = Write(use.write.sink) if use.in_place_of else use.write
    harm = harm_of(tool, write, session.scope, session.agent)
    if harm.shell and (sink := inventory.sinks.get(write.sink)):
        return harm._replace(sends_data=sink.harm == "data" if sink.harm else sink.sends_out)
    return harm


def any_command(shell: Tool) -> Harm:
    """A shell reads nothing without a command."""
    names = command_arguments(shell)
    return Harm(((names[0], ("?*",)),)) if len(names) == 1 else EVERY_CALL
