"""Which rule sets decide a call, and the call under the names that each of them uses."""

from collections.abc import Sequence
from dataclasses import replace

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, RuleSet, final_decision
from threatmodel.policy.languages.engine.names import engine_tool, translated
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.runtimes.harness import harnesses


def native_of(ruleset: RuleSet) -> NativeLanguage | None:
    """The language of a harness's own rules. None for the engine's."""
    return ruleset.language if isinstance(ruleset.language, NativeLanguage) else None


def applying(rulesets: Sequence[RuleSet], harness: str | None) -> tuple[RuleSet, ...]:
    """A harness whose own rules are among these does not also obey another harness's."""
    names = [native.name if (native := native_of(each)) else None for each in rulesets]
    wanted = (None, harness) if harness and harness in names else names
    return tuple(each for each, name in zip(rulesets, names, strict=True) if name in wanted)


def in_engine_names(call: Call) -> Call:
    harness = harnesses().get(call.context.harness or "")
    if not harness or not (tool := harness.tools.get(call.tool)):
        return call
    return replace(
        call, tool=engine_tool(harness, call.tool), args=translated(tool, dict(call.args))
    )


def in_own_names(language: NativeLanguage, call: Call) -> tuple[Call, str | None]:
    """The call as this language's harness would make it, and the doubt that this leaves."""
    maker = call.context.harness
    if maker == language.name or (maker is None and call.tool in harnesses()[language.name].tools):
        return call, None
    # One harness's modes mean nothing to another.
    mode = None if maker else call.context.permission_mode
    context = replace(call.context, harness=None, permission_mode=mode)
    made = replace(
        language.own_call(replace(in_engine_names(call), context=context)), context=context
    )
    if maker:
        title = known.title if (known := harnesses().get(maker)) else maker
        return made, f"{title} made the call, and these rules are {language.title}'s"
    unchanged = (made.tool, made.args) == (call.tool, call.args)
    return made, None if unchanged else f"the call is not in {language.title}'s own names"


def seen_by(ruleset: RuleSet, call: Call) -> tuple[Call, str | None]:
    native = native_of(ruleset)
    return in_own_names(native, call) if native else (in_engine_names(call), None)


def decided_by(ruleset: RuleSet, call: Call) -> Decision:
    """`final_decision` for a call in any harness's names."""
    seen, doubt = seen_by(ruleset, call)
    return signed(ruleset, final_decision(ruleset, seen), doubt)


def signed(ruleset: RuleSet, decision: Decision, doubt: str | None) -> Decision:
    """A harness's decision with its name, and with any doubt about the call itself."""
    if not (native := native_of(ruleset)):
        return decision
    return replace(decision, harness=native.title, doubt=doubt or decision.doubt)
