"""The gate of one call: the weakest decision that the rules give any harmful use of a tool."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from threatmodel.core.terms import Origin, Provenance
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import GATE_OF, is_open
from threatmodel.paths.grounds import ToolRules
from threatmodel.paths.steps import Ruling, for_ruling
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.globs import literal_text
from threatmodel.policy.proofs.gates import weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.harmless import INERT, is_harmless

NO_RULES = RuleSet(mode="off")

# Why a gate is unknown, whoever's rules they are.
NO_REAL_TOOL = "no real tool is named, so no rule is known to apply"
TYPED_INTO_A_PROGRAM = "no rule sees what text sent to a running program does"


def final_gate(
    rules: ToolRules,
    provenance: Provenance,
    origin: Origin,
    harm: Harm,
    sees_arguments: bool,
) -> Ruling:
    """A call to the engine's own MCP server that the plugin lets pass is decided once more."""
    first = gate_of(rules.own, provenance, origin, harm, sees_arguments)
    if origin == "backend" or not is_open(first.gate) or not rules.on_backend:
        return first
    name, ruleset = rules.on_backend
    second = gate_of(ruleset, "trusted", "backend", harm)
    if is_open(second.gate):
        return first
    return replace(second, reason=f"{for_ruling(second)} when the backend decides it as {name}")


@lru_cache(maxsize=1 << 17)
def gate_of(
    ruleset: RuleSet,
    provenance: Provenance,
    origin: Origin,
    harm: Harm,
    sees_arguments: bool = True,
) -> Ruling:
    """`open` has a witness, `ask` and `deny` are proved, and all else is `unknown`.

    The rules name no tool, as in `ToolRules`.
    """
    tool = "any"
    if not sees_arguments:
        decision = decide_call(ruleset, Call(tool, {}, provenance, origin))
        harmful = weakest(NO_RULES, tool, provenance, origin, harm).witness
        ruling = _ruling(decision, harmful)
        return replace(ruling, reason=f"the arguments are not seen, and {for_ruling(ruling)}")
    found = weakest(ruleset, tool, provenance, origin, harm)
    if found.effect is None:
        return Ruling("unknown", reason=why_unknown(found.named, harm))
    if found.decision is None:
        bound = "asked about" if found.effect == "ask" else "denied"
        ruling = Ruling(GATE_OF[found.effect], reason=f"every harmful call is at least {bound}")
    else:
        ruling = _ruling(found.decision, found.witness)
    return (
        replace(ruling, commands=found.named) if harm.shell else replace(ruling, named=found.named)
    )


def why_unknown(let_through: tuple[str, ...], harm: Harm) -> str:
    commands = let_through if harm.shell else ()
    if unlisted := [f"'{each}'" for each in commands if not _known(each, harm)]:
        return f"the rules allow {listed(unlisted)}, which may run a stranger's code"
    if harm.shell:
        return "no proof was found that the allowed commands are harmless. Spell each out in full"
    paths = any(shape.holds in ("path", "patch") for _, shape in harm.shapes)
    advice = "Deny '*..*' after an allowed folder" if paths else "Allow fewer or simpler globs"
    return f"no harmful call was found to get through, and no proof that none does. {advice}"


def _known(glob: str, harm: Harm) -> bool:
    return is_harmless(literal_text(glob) or "", harm.edits_files) or glob.split(" ")[0] in INERT


def _ruling(decision: Decision, arguments: Mapping[str, Any] | None) -> Ruling:
    """What a decision means for the harmful call that got it."""
    if decision.fail_closed:
        reason = f"it is denied, but only because {decision.failure}"
        return Ruling("deny", reason=reason, fail_closed=True)
    rule = decision.rule.name if decision.rule else None
    if decision.enforced:
        return Ruling(GATE_OF[decision.effect], rule)
    unenforced = f"the rules say {decision.effect}, but they are not enforced"
    return Ruling("open", rule, arguments, None if decision.effect == "allow" else unenforced)
