"""What a harness's own rules make of one use of a tool."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from threatmodel.core.words import listed
from threatmodel.paths.gate_order import GATE_OF, STRENGTH
from threatmodel.paths.gates import NO_REAL_TOOL, TYPED_INTO_A_PROGRAM, why_unknown
from threatmodel.paths.graph import Use
from threatmodel.paths.steps import Ruling, for_ruling
from threatmodel.policy.call import Call, Context
from threatmodel.policy.commands.table import meaning_of
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import literal_runs, literal_text
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import decided_by
from threatmodel.policy.machine import globs_of
from threatmodel.policy.proofs.described import Shape
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import tool_globs
from threatmodel.policy.running_shell import is_typing_tool
from threatmodel.workspace.departments.abilities import secret_files
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.departments.runtime import brought_by, own_files
from threatmodel.workspace.scopes import Native, Scope


def in_their_places(harm: Harm, use: Use, language: NativeLanguage, inventory: Inventory) -> Harm:
    """A harness's own rules know the home folder and the project, so its files can be placed."""
    if use.write is None:
        reads_files = use.tool.engine_name in language.file_readers
        if reads_files and (globs := globs_of(secret_files(inventory, use.target))):
            return Harm((("filePath", globs),), shapes=(("filePath", Shape("path")),))
        return harm
    sink = inventory.sinks.get(use.write.sink)
    known = own_files(brought_by(sink)) if sink and not harm.shell else {}
    # Instructions are read in any folder, and settings only where the harness is started.
    known = {glob: places for glob, places in known.items() if not glob.endswith(".md")}
    when = ((k, tuple(p for g in globs for p in known.get(g, (g,)))) for k, globs in harm.when)
    return harm._replace(when=tuple(when))


def native_ruling(native: Native, context: Context, use: Use, harm: Harm) -> Ruling:
    language, ruleset = native
    tool = use.tool.short_name if use.tool.route == "mcp" else use.tool.engine_name
    if harm.unsandboxed and is_typing_tool(tool):
        tool = "bash"  # What is typed goes to a program that had to be let out first.
    ruling = _gate(language, ruleset, tool, harm._replace(sends_data=False), context)
    if harm.sends_data and (sending := [f"'{g}'" for g in ruling.commands if _takes_a_host(g)]):
        reason = f"the rules allow {listed(sending)}, whose arguments can name a stranger's host"
        return replace(ruling, gate="unknown", rule=None, reason=reason, commands=())
    if use.tool.route == "mcp" and not tool.startswith("mcp__") and ruling.gate != "open":
        servers = _servers(ruleset)
        for server in () if any(tool.startswith(f"{each}_") for each in servers) else servers:
            if _gate(language, ruleset, f"mcp__{server}__{tool}", harm, context).gate == "open":
                reason = f"it is allowed if its MCP server is {server}. Name it mcp__SERVER__{tool}"
                return replace(ruling, gate="unknown", reason=reason)
    if ruling.gate != "open" and use.tool.unbound:
        return Ruling("unknown", reason=NO_REAL_TOOL)
    if ruling.gate != "open" and is_typing_tool(tool):
        return Ruling("unknown", reason=TYPED_INTO_A_PROGRAM)
    return ruling


@lru_cache(maxsize=256)
def _servers(ruleset: RuleSet) -> list[str]:
    """The MCP servers that the rules name."""
    globs = (glob for rule in ruleset.rules for glob in tool_globs(rule))
    return sorted({glob.split("__")[1] for glob in globs if glob.startswith("mcp__")})


@lru_cache(maxsize=1 << 15)
def _gate(
    language: NativeLanguage, ruleset: RuleSet, tool: str, harm: Harm, context: Context
) -> Ruling:
    found, call = language.gate(ruleset, tool, harm, context)
    own_name = call.tool if call else language.own_call(Call(tool, context=context)).tool
    ruling = Ruling("unknown", harness=language.title, tool=own_name)
    # A glob with a star says all that the bare command beside it does.
    prefixes = {glob.removesuffix(" *") for glob in found.named if glob.endswith(" *")}
    commands = tuple(glob for glob in found.named if glob not in prefixes)
    where = "outside the sandbox" + (f" if {found.only_if}" if found.only_if else "")
    if found.effect is None:
        why = found.why or why_unknown(commands, harm)
        return replace(ruling, reason=f"{where}, {why}" if harm.unsandboxed else why)
    ruling = replace(ruling, gate=GATE_OF[found.effect])
    if rule := found.decision and found.decision.rule:
        ruling = replace(ruling, rule=rule.name, built_in=rule.location is None)
    if found.effect == "allow":
        reason = f"{for_ruling(ruling)}, and it runs {where}" if harm.unsandboxed else None
        return replace(ruling, witness=found.witness, reason=reason)
    return replace(ruling, commands=commands) if harm.shell else replace(ruling, named=found.named)


def _takes_a_host(glob: str) -> bool:
    words = literal_runs(glob)[0].split()
    return bool(words and literal_text(glob) is None and meaning_of(words).hosts)


def together(
    engine: Ruling, own: Ruling, scope: Scope, natives: Sequence[Native], use: Use
) -> Ruling:
    """The stricter of the two. An open gate needs one call that gets past both."""
    if engine.gate != "open" or own.gate != "open":
        return max(engine, own, key=lambda each: STRENGTH[each.gate])
    if engine.reason or own.reason or not scope.engine:  # One of them has no say.
        return own if engine.reason else engine

    def passes(ruling: Ruling, rulesets: Sequence[RuleSet], harness: str | None) -> bool:
        tool, context = ruling.tool or use.tool.engine_name, replace(scope.context, harness=harness)
        call = Call(tool, ruling.witness or {}, use.provenance, scope.origin, context)
        return any(not decided_by(each, call).enforced for each in rulesets)

    name = next(language.name for language, _ in natives if language.title == own.harness)
    if passes(own, [scope.engine], name):
        return own
    if passes(engine, [ruleset for _, ruleset in natives], None):
        return engine
    reason = f"the engine and {own.harness} each stop only some of the harmful calls"
    return Ruling("unknown", reason=reason)
