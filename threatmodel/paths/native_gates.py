"""What a harness's own rules make of one use of a tool."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from threatmodel.paths.gate_order import GATE_OF, STRENGTH
from threatmodel.paths.gates import NO_REAL_TOOL, TYPED_INTO_A_PROGRAM, why_unknown
from threatmodel.paths.graph import Use
from threatmodel.paths.steps import Ruling
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import decided_by
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.rules import tool_globs
from threatmodel.policy.running_shell import is_typing_tool
from threatmodel.workspace.scopes import Native, Scope


def native_ruling(native: Native, context: Context, use: Use, harm: Harm) -> Ruling:
    language, ruleset = native
    tool = use.tool.short_name if use.tool.route == "mcp" else use.tool.engine_name
    ruling = _gate(language, ruleset, tool, harm, context)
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
    if found.effect is None:
        return replace(ruling, reason=why_unknown(found.named, harm))
    ruling = replace(ruling, gate=GATE_OF[found.effect])
    if rule := found.decision and found.decision.rule:
        ruling = replace(ruling, rule=rule.name, built_in=rule.location is None)
    if found.effect == "allow":
        return replace(ruling, witness=found.witness)
    if harm.shell:
        prefixes = {glob.removesuffix(" *") for glob in found.named if glob.endswith(" *")}
        return replace(ruling, commands=tuple(g for g in found.named if g not in prefixes))
    return replace(ruling, named=found.named)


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
