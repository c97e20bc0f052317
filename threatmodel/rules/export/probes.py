"""Calls that try what a harness's rules say and its wishes cannot.

An export is written from wishes, so a comparison of wishes alone misses all that they leave out.
"""

from collections.abc import Iterator
from dataclasses import replace
from shlex import quote

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import in_engine_names, native_of
from threatmodel.policy.proofs.search import Wins, find_call

_BUILT_IN = (
    Call("example_tool"),
    Call("read", {"filePath": "/etc/example"}),
    Call("edit", {"filePath": "/etc/example"}),
    Call("edit", {"filePath": ".git/config"}),
)
"""What a harness may ask about with no rule: an MCP tool, and outside or protected files."""


def probes(source: RuleSet, target: RuleSet, context: Context) -> Iterator[Call]:
    """A call for each of the source's stops and the target's allows, as the source would see it."""
    if not (language := native_of(source)):
        return
    calls = [*_BUILT_IN]
    for ruleset, effects in ((source, ("ask", "deny")), (target, ("allow",))):
        if own := native_of(ruleset):
            calls += _examples(own, ruleset, effects, context)
    for call in calls:
        for each in (call, *_by_other_tools(call)):
            made = language.own_call(replace(each, context=replace(context, harness=None)))
            yield replace(made, context=replace(context, harness=language.name))


def _examples(
    language: NativeLanguage, ruleset: RuleSet, effects: tuple[str, ...], context: Context
) -> Iterator[Call]:
    spelt = language.for_proofs(ruleset, context)
    for rule in (each for each in spelt.rules if each.effect in effects and each.location):
        part = find_call(Wins(replace(spelt, rules=(rule,)), rule)).call
        if call := part and language.whole_call(part, context):
            own = replace(call.context, harness=language.name)
            yield in_engine_names(replace(call, context=own))


def _by_other_tools(call: Call) -> Iterator[Call]:
    """A harness may apply a rule for a file to the commands and searches that name it."""
    if isinstance(path := call.args.get("filePath"), str):
        program = "cat" if call.tool == "read" else "touch"
        yield Call("bash", {"command": f"{program} {quote(path)}"})
        if call.tool == "read":
            yield Call("grep", {"pattern": "example", "path": path})
