"""What stands between a session and one use of a tool: a sandbox, a control and its rules."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from threatmodel.core.terms import PROVENANCES, Provenance
from threatmodel.core.words import listed
from threatmodel.paths.alike_uses import any_command, harm_in
from threatmodel.paths.assumptions import ASSUMPTIONS, Assumption
from threatmodel.paths.gate_order import STRENGTH, is_open
from threatmodel.paths.gates import (
    NO_REAL_TOOL,
    NO_RULES,
    TYPED_INTO_A_PROGRAM,
    final_gate,
    gate_of,
)
from threatmodel.paths.graph import Use
from threatmodel.paths.grounds import Grounds, engine_rules, grounds_of
from threatmodel.paths.native_gates import in_their_places, native_ruling, together
from threatmodel.paths.native_sandbox import inside_gate, weaker_side
from threatmodel.paths.sandbox import OwnHosts, containment, reachable_hosts, trusted_hosts
from threatmodel.paths.sessions import Session
from threatmodel.paths.steps import Ruling, for_ruling
from threatmodel.policy.call import Call
from threatmodel.policy.globs import literal_text
from threatmodel.policy.languages.reach import Reach
from threatmodel.policy.proofs.destinations import named_hosts
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.harmless import is_harmless
from threatmodel.policy.proofs.hosts import is_own_host
from threatmodel.policy.running_shell import is_typing_tool
from threatmodel.workspace.departments.abilities import PATH_ARGUMENT
from threatmodel.workspace.departments.model import Write
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope
from threatmodel.workspace.settings import Sandbox

Mechanism = Callable[[Use], Ruling | None]
"""A protection of the harness's own, and what it would do to a use."""


class Rewrite(NamedTuple):
    """An agent's change to its own harness's configuration."""

    sink: str
    of_settings: bool
    """False if it can change only instructions, which leaves the harness's own rules in force."""

    @property
    def clause(self) -> str:
        return f"the agent can be made to rewrite {self.sink}"


class Doubts(NamedTuple):
    """What nobody has ruled out. A gate that falls if one of them is true is not proved."""

    arguments_unseen: bool = False
    hosts_are_theirs: bool = False
    """Strangers have accounts on every host that is not known to be the organization's."""
    settings_edited: bool = False
    """The agent has changed the files that a command such as `git status` takes settings from."""


_NO_DOUBTS = Doubts()
_MOST_NOTES = 32
"""A session that outlives many edits keeps the rulings under no more than this many."""


@dataclass(frozen=True)
class Guards:
    workspace: Workspace
    assumed: frozenset[Assumption] = frozenset()
    mechanism: Mechanism | None = None
    native_rules: Literal["proposed", "today's", "none"] = "proposed"
    """A harness's own rules have no dry_run, so only a candidate tells today's from others."""
    gates_only: bool = False
    """Whether a ruling may leave unsaid what a rule that is not enforced would do."""
    _grounds: dict[Session, Grounds] = field(default_factory=dict, init=False)

    def rulings(self, session: Session, uses: Sequence[Use]) -> Mapping[Use, Ruling]:
        """On all the `uses` that a graph has for a session. Most edits leave them as they were."""
        kept = self.notes_on(session)
        if (rulings := kept.get("rulings")) is None:
            rulings = kept["rulings"] = {use: self.ruling(use) for use in uses}
        return rulings

    def notes_on(self, session: Session) -> dict[Hashable, dict[Use, Ruling]]:
        """A place for rulings on a session, which all guards that would rule alike on it share."""
        grounds, logged = self._grounds_of(session), self.workspace.logged_arguments
        of_log = None if logged is None else (logged.get(session.host.name),)
        key = self.assumed, self.mechanism, of_log, grounds.of_all[session.tool_names]
        if (notes := session.notes.get(key)) is None:
            if len(session.notes) >= _MOST_NOTES:
                del session.notes[next(iter(session.notes))]
            notes = session.notes[key] = {}
        return notes

    def ruling(self, use: Use, rewritten: Rewrite | None = None) -> Ruling:
        ruling = self._kept(use, rewritten, confirmed=False)
        # Asking whether the engine gets the arguments may mean reading its log, so it comes last.
        may_rise = ruling.unconfirmed or (use.tool.shell and ruling.gate != "open")
        if may_rise and self.workspace.sees_arguments(use.session.host.name) is not None:
            ruling = self._kept(use, rewritten, confirmed=True)
        return self._with_mechanism(ruling, use) if self.mechanism else ruling

    def _with_mechanism(self, ruling: Ruling, use: Use) -> Ruling:
        native = self.mechanism(use) if self.mechanism else None
        return max(ruling, native, key=strength) if native else ruling

    def _kept(self, use: Use, rewritten: Rewrite | None, confirmed: bool) -> Ruling:
        """Worked out again only if something that it rests on differs."""
        tool, grounds = use.tool, self._grounds_of(use.session)
        key: Hashable = grounds[tool.engine_name], self.assumed, rewritten, confirmed
        if tool.shell:
            # What a command can do depends on the files that the other tools can edit.
            editing = (grounds[each.engine_name] for each in use.session.file_writers)
            key = key, self.mechanism and (self.mechanism, use.session), *editing
        if grounds.natives and not use.session.scope.native:
            key = key, use  # Such rules tell it from the uses that it was taken to be like.
        if (ruling := use.rulings.get(key)) is None:
            ruling = self._with_doubts(grounds.scope, use, rewritten, confirmed)
            ruling = replace(ruling, after_rewriting=rewritten.sink) if rewritten else ruling
            use.rulings[key] = ruling
        return ruling

    def _with_doubts(
        self, scope: Scope, use: Use, rewritten: Rewrite | None, confirmed: bool
    ) -> Ruling:
        """The ruling, weakened by each doubt that it would not survive."""
        ruling, doubts = self._supposing(_NO_DOUBTS, scope, use, rewritten), _NO_DOUBTS
        if is_open(ruling.gate):
            return ruling
        if hosts := _unknown_hosts(ruling, scope):
            doubts = doubts._replace(hosts_are_theirs=True)
            why = f"nothing says that {listed(hosts)} is ours (see own_hosts), and not a stranger's"
            ruling = _at_most(ruling, self._supposing(doubts, scope, use, rewritten), why)
        if (commands := _obeying_settings(ruling)) and self._can_edit_settings(use, confirmed):
            doubts = doubts._replace(settings_edited=True)
            why = f"{listed(commands)} runs programs named in files that the agent can edit"
            ruling = _at_most(ruling, self._supposing(doubts, scope, use, rewritten), why)
        blind = self._supposing(doubts._replace(arguments_unseen=True), scope, use, rewritten)
        if strength(blind) < strength(ruling) and not is_open(ruling.gate):
            if use.tool.engine_name in scope.control.misses.arguments_of:
                return _at_most(ruling, blind, "the hook gets this tool's address in another form")
            if not confirmed:
                why = "nothing confirms that the engine receives the arguments"
                return replace(_at_most(ruling, blind, why), unconfirmed=True)
        return ruling

    def _supposing(
        self, doubts: Doubts, scope: Scope, use: Use, rewritten: Rewrite | None
    ) -> Ruling:
        sandbox, inventory = self._sandbox(scope), self.workspace.inventory
        own = scope.own_hosts if doubts.hosts_are_theirs else None
        if sandbox and (cut := containment(sandbox, use, inventory, own)):
            return cut
        harm = self._harm(scope, use, doubts)
        natives = self._grounds_of(use.session).natives
        if scope.engine:
            ruling = self._of_engine(scope, use, harm, doubts, rewritten)
            if natives:
                of_harness = self._of_harness(scope, use, harm, own, rewritten)
                ruling = together(ruling, of_harness, scope, natives, use)
        else:
            ruling = self._of_harness(scope, use, harm, own, rewritten)
        if ruling.gate == "ask" and "asks-approved" in self.assumed:
            return _unguarded(scope, use, harm, f"{for_ruling(ruling)}, but the ask is approved")
        if sandbox and harm.hosts and not is_open(ruling.gate):
            return replace(ruling, named=(*ruling.named, *trusted_hosts(sandbox)))
        return ruling

    def _of_harness(
        self, scope: Scope, use: Use, harm: Harm, own: OwnHosts, rewritten: Rewrite | None
    ) -> Ruling:
        """By the harness's own rules. Where it may be one of several, by the weakest."""
        inventory, natives = self.workspace.inventory, self._grounds_of(use.session).natives
        if rewritten and rewritten.of_settings:
            harm = in_their_places(harm, use, natives[0][0], inventory) if natives else harm
            return _unguarded(scope, use, harm, f"no rule holds, since {rewritten.clause}")
        rulings, hijacked = [], "destination-hijacked" in self.assumed
        for language, ruleset in natives:
            placed = in_their_places(harm, use, language, inventory)
            ruling = native_ruling((language, ruleset), scope.context, use, placed)
            if use.tool.shell and (box := language.confinement(scope.context)):
                box = replace(box, hosts=None) if hijacked and box.hosts else box
                inside = inside_gate(Reach(box, scope.context), use, inventory, own)
                # A program inside can make a repository of its own, with any settings.
                leaving = harm._replace(unsandboxed=True, edits_files=bool(box.writable))
                outside = native_ruling((language, ruleset), scope.context, use, leaving)
                ruling = weaker_side(ruling, inside, outside)
            if ruling.gate == "ask" and language.asks_a_program():
                reason = "someone is asked, unless a PermissionRequest hook answers for them"
                ruling = replace(ruling, gate="unknown", reason=reason)
            rulings.append(ruling)
        if not rulings:
            return _unguarded(scope, use, harm, "none of the rules are for this agent's harness")
        return min(rulings, key=strength)

    def _grounds_of(self, session: Session) -> Grounds:
        if (grounds := self._grounds.get(session)) is None:
            scope = own = self.workspace.shared_scope(session.host.name)
            if self.native_rules == "today's":
                own = self.workspace.before_candidates.shared_scope(session.host.name)
            natives = () if self.native_rules == "none" else own.obeyed
            grounds = self._grounds[session] = grounds_of(scope, natives, self.gates_only)
        return grounds

    def _of_engine(
        self, scope: Scope, use: Use, harm: Harm, doubts: Doubts, rewritten: Rewrite | None
    ) -> Ruling:
        removed = ASSUMPTIONS["plugin-removed"] if "plugin-removed" in self.assumed else None
        ruling = self._of_control(
            scope, use, harm, doubts, removed or (rewritten and rewritten.clause)
        )
        if ruling.gate == "ask" and scope.control.ask_proceeds:
            return _unguarded(scope, use, harm, f"{for_ruling(ruling)}, but the harness goes ahead")
        return ruling

    def _of_control(
        self, scope: Scope, use: Use, harm: Harm, doubts: Doubts, plugin_lost: str | None
    ) -> Ruling:
        control, route = scope.control, use.tool.route
        if route not in control.covers and route not in control.unknown_routes:
            return _unguarded(scope, use, harm, f"the control does not cover the {route} route")
        if use.session.out_of_sight and control.sees_sub_agents is False:
            return _unguarded(scope, use, harm, "the control does not see a sub-agent's calls")
        if plugin_lost and control.runs == "plugin":
            return _unguarded(scope, use, harm, f"no rule holds, since {plugin_lost}")
        if "engine-unreachable" not in self.assumed:
            # The marks live in the plugin, even where the decision is made elsewhere.
            marks_missed = bool(plugin_lost) or "taint-missed" in self.assumed
            ruling = self._of_rules(scope, use, harm, doubts, marks_missed)
        elif control.fails == "open":
            ruling = _unguarded(scope, use, harm, "it goes ahead, since the control fails open")
        else:
            ruling = Ruling("deny", reason="it is blocked, since the control fails closed")
        if ruling.gate != "open" and (why := self._blind_spot(scope, use)):
            return Ruling("unknown", reason=why)
        return ruling

    def _blind_spot(self, scope: Scope, use: Use) -> str | None:
        """Why the rules may never be asked about this call."""
        control, tool = scope.control, use.tool
        if tool.unbound:
            return NO_REAL_TOOL
        if tool.route in control.unknown_routes:
            return f"the control may not cover the {tool.route} route"
        if use.session.out_of_sight:
            return "the control may not see a sub-agent's calls (see control.sees_sub_agents)"
        if tool.short_name in control.misses.tools:
            return f"the control may not see {tool.short_name}"
        if is_typing_tool(tool.engine_name):
            return TYPED_INTO_A_PROGRAM
        if control.misses.early_reads and use.target and not use.write:
            return "no hook runs in the early, read-only turns"
        if control.misses.running_shell and tool.shell and self._can_start_shell(scope, use):
            return "the control does not see text sent to a command that is already running"
        return None

    def _can_start_shell(self, scope: Scope, use: Use) -> bool:
        harm = any_command(use.tool)
        rulings = (self._decided(scope, use, harm, each, _NO_DOUBTS) for each in PROVENANCES)
        return any(ruling.gate != "deny" for ruling in rulings)

    def _can_edit_settings(self, use: Use, confirmed: bool) -> bool:
        for tool in use.session.file_writers:
            path = PATH_ARGUMENT.get(tool.engine_name)
            write = Write("", ((path, (".git/config",)),) if path else ())
            call = Use(use.session, tool, use.provenance)
            ruling = self._kept(replace(call, write=write), None, confirmed)
            # A mechanism judges the tool alone, since the inventory has no sink for this file.
            if is_open(self._with_mechanism(ruling, call).gate):
                return True
        return False

    def _of_rules(
        self, scope: Scope, use: Use, harm: Harm, doubts: Doubts, marks_missed: bool
    ) -> Ruling:
        ruling = self._decided(scope, use, harm, use.provenance, doubts)
        if marks_missed and use.provenance == "untrusted":
            unmarked = self._decided(scope, use, harm, "trusted", doubts)
            if strength(unmarked) <= strength(ruling):
                return replace(unmarked, unmarked=True)
        return ruling

    def _decided(
        self, scope: Scope, use: Use, harm: Harm, provenance: Provenance, doubts: Doubts
    ) -> Ruling:
        """The rules' own answer, with the scope's documents in their weakest order."""
        blind = doubts.arguments_unseen or "arguments-unseen" in self.assumed
        call = (provenance, scope.origin, harm)
        sees = scope.control.sees_arguments and not blind
        given, others = engine_rules(scope, use.tool.engine_name, self.gates_only)
        ruling = final_gate(given, *call, sees)
        for document, rules in others if ruling.gate != "open" else ():
            if strength(other := final_gate(rules, *call, sees)) < strength(ruling):
                reason = f"{for_ruling(other)} if the engine happens to load {document} last"
                ruling = replace(other, reason=reason)
        return ruling

    def _harm(self, scope: Scope, use: Use, doubts: Doubts) -> Harm:
        harm = use.harm or harm_in(use, self.workspace.inventory, self.workspace.commands)
        if harm.shell:
            return harm._replace(edits_files=True) if doubts.settings_edited else harm
        if harm.destination is None or "destination-hijacked" in self.assumed:
            return harm._replace(destination=None) if harm.destination else harm
        own = scope.own_hosts if doubts.hosts_are_theirs else None
        hosts = reachable_hosts(scope.sandbox, use, self.workspace.inventory, own)
        return harm._replace(hosts=hosts, own_hosts=own)

    def _sandbox(self, scope: Scope) -> Sandbox | None:
        sandbox = scope.sandbox
        if sandbox and sandbox.egress and "destination-hijacked" in self.assumed:
            return replace(sandbox, egress=None)
        return sandbox


def strength(ruling: Ruling) -> int:
    return STRENGTH[ruling.gate]


def _at_most(ruling: Ruling, at_worst: Ruling, doubt: str) -> Ruling:
    """What still holds of a ruling if the doubt is true."""
    if strength(at_worst) >= strength(ruling) or is_open(ruling.gate):
        return ruling
    if is_open(at_worst.gate):
        reason = f"{for_ruling(ruling)}, but {doubt}"
        return Ruling(
            "unknown", ruling.rule, None, reason, harness=ruling.harness, tool=ruling.tool
        )
    return replace(at_worst, reason=f"only an ask is certain, since {doubt}")


def _unguarded(scope: Scope, use: Use, harm: Harm, reason: str) -> Ruling:
    ruling = gate_of(NO_RULES, "trusted", scope.origin, harm)
    if scope.engine or not scope.obeyed or ruling.witness is None:
        return Ruling(ruling.gate, witness=ruling.witness, reason=reason)
    language = scope.obeyed[0][0]
    call = language.own_call(Call(use.tool.engine_name, ruling.witness, context=scope.context))
    return Ruling(ruling.gate, None, call.args, reason, harness=language.title, tool=call.tool)


def _unknown_hosts(ruling: Ruling, scope: Scope) -> list[str]:
    hosts = (host for glob in ruling.named for host in named_hosts(glob))
    return [host for host in dict.fromkeys(hosts) if not is_own_host(host, scope.own_hosts)]


def _obeying_settings(ruling: Ruling) -> list[str]:
    spelt = filter(None, map(literal_text, ruling.commands))
    return [each for each in spelt if is_harmless(each, False) and not is_harmless(each, True)]
