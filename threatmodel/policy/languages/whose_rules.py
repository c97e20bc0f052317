"""Which rule sets decide a call, and the call under the names that each of them uses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import Decision, RuleSet, final_decision
from threatmodel.policy.languages.engine.names import translated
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
    return call.with_parts(tool.engine_name, translated(tool, dict(call.args)), call.context)


def in_own_names(language: NativeLanguage, call: Call) -> tuple[Call, str | None]:
    """The call as this language's harness would make it, and the doubt that this leaves."""
    maker = call.context.harness
    if maker == language.name or (maker is None and call.tool in harnesses()[language.name].tools):
        return call, None
    context, seen = _elsewhere(call.context), in_engine_names(call)
    own = language.own_call(seen.with_parts(seen.tool, seen.args, context))
    made = own.with_parts(own.tool, own.args, context)
    if maker:
        title = known.title if (known := harnesses().get(maker)) else maker
        return made, f"{title} made the call, and these rules are {language.title}'s"
    unchanged = (made.tool, made.args) == (call.tool, call.args)
    return made, None if unchanged else f"the call is not in {language.title}'s own names"


@lru_cache(maxsize=1024)
def _elsewhere(context: Context) -> Context:
    """One harness's modes mean nothing to another."""
    mode = None if context.harness else context.permission_mode
    return replace(context, harness=None, permission_mode=mode)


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
