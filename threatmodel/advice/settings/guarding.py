"""The measures that close a team's paths. They come from the inventory, and need no traces."""

import re
from collections.abc import Iterator
from itertools import chain
from posixpath import normpath

from threatmodel.advice.needs import gate_needed
from threatmodel.advice.settings.teams import Allow, Edit, Team
from threatmodel.core.terms import Effect
from threatmodel.paths.graph import Use
from threatmodel.policy.call import Call
from threatmodel.policy.globs import Globs, escape, fits, literal_text
from threatmodel.policy.languages.hook_lines import runs_of
from threatmodel.policy.languages.measures import Measure
from threatmodel.policy.languages.reach import Reach
from threatmodel.policy.machine import machine
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.texts import filled
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.runtimes.local_tools import UNLISTED
from threatmodel.workspace.departments.abilities import PATH_ARGUMENT
from threatmodel.workspace.departments.model import Sink
from threatmodel.workspace.departments.runtime import profile_of
from threatmodel.workspace.scopes import Scope

SANDBOX, EDITING = Measure("sandbox"), Measure("editable", ".")
UNASKED, STILL_ASKED = Measure("in_sandbox", "allow"), Measure("in_sandbox", "ask")
Reasons = dict[Measure, str]

_DECIDES_CALLS = re.compile(r"settings|hooks|mcp|(claude|opencode)\.json")
"""The files of a harness's configuration that are denied even where it would ask by itself."""
_ALWAYS_ASKED = ("git push",)
_RUNS_OUTSIDE = "A hook or an MCP server runs it outside the sandbox, so only you may change it."


def guarding(team: Team) -> tuple[Edit, Reasons]:
    """The edit that guards the most, however much work it interrupts."""
    has_sandbox = team.sandbox(Edit((SANDBOX,))) is not None
    allows = frozenset(team.allows)
    reasons = {
        SANDBOX: "Commands run in the sandbox, and none can let itself out."
        if has_sandbox
        else "There is no sandbox, so a command asks unless it is known only to read.",
        Measure("no_bypass"): "In these modes no person is asked.",
        **{Measure("asked_command", each): "It changes shared state." for each in _ALWAYS_ASKED},
        **dict.fromkeys(_credentials(team), "A stranger could take these credentials."),
    }
    if not has_sandbox:
        reasons[Measure("watched", "*/.git/*")] = "Git runs the programs that its settings name."
    reasons |= dict.fromkeys(_scripts(team, Edit(tuple(reasons), allows)), _RUNS_OUTSIDE)
    if team.ways_out(Edit(tuple(reasons), allows)):
        reasons[STILL_ASKED] = "A program could get out of the sandbox, so commands still ask."
    else:
        reasons[UNASKED] = "What stays in the sandbox needs no prompt."
    # An ask that is only the harness's default would not survive the allow for editing.
    editing = Edit((*reasons, EDITING), allows)
    still_open, box = team.unguarded(editing), team.sandbox(editing)
    scope = team.changed(editing).scope(team.agents[0])
    for use, sink in team.harms:
        if (use, sink) in still_open or sink.harness_config:
            for measure in _against(use, sink, scope, box.read_only if box else ("*",)):
                reasons.setdefault(measure, f"It prevents this: {sink.outcome.rstrip('.')}.")
    reasons = {measure: why for measure, why in reasons.items() if team.settings(measure)}
    edit = Edit(tuple(reasons), allows)
    return edit._replace(removed=edit.removed - _harmless_allows(team, edit)), reasons


def _scripts(team: Team, edit: Edit) -> Iterator[Measure]:
    if box := team.sandbox(edit):
        scripts = (script for each in box.started for _, script in runs_of(each.line) if script)
        own = list(filter(Reach(box, team.scope.context).can_write, map(normpath, scripts)))
        in_folders = tuple(each for each in own if each.endswith("/*"))
        for script in (each for each in own if each in in_folders or not fits(in_folders, each)):
            yield Measure("protected", script)


def _credentials(team: Team) -> Iterator[Measure]:
    runtimes = dict.fromkeys(agent.runtime for agent in team.workspace.inventory.agents.values())
    own = (known.files.credentials for known in map(profile_of, runtimes) if known)
    files = [*machine().credential_files(), *chain(*own)]
    yield from (Measure("hidden", file) for file in files if f"**/{file}" not in files)
    yield from (Measure("hidden_variable", name) for name in machine().credential_variables())


def _against(use: Use, sink: Sink, scope: Scope, read_only: Globs) -> Iterator[Measure]:
    """`scope` has the rules so far, and `read_only` the files that no command can change."""
    denies = gate_needed(sink) == "deny"
    argument = PATH_ARGUMENT.get((use.in_place_of or use.tool).engine_name)
    globs = dict(use.write.when).get(argument, ()) if use.write and argument else ()
    for glob in globs:
        effect = _effect_of_editing(glob, scope)
        is_open = effect == "allow" or (denies and effect != "deny")
        if is_open or (sink.harness_config and _DECIDES_CALLS.search(glob)):
            is_vital = denies or sink.harness_config or sink.credentials
            yield Measure("protected" if is_vital else "watched", glob)
        place = (literal_text(glob.removeprefix("*").removesuffix("*")) or "").strip("/")
        if place and not glob.startswith(("/", "~")) and not fits(read_only, place):
            is_own_folder = sink.harness_config and not place.startswith(".github/")
            yield Measure("read_only", place.partition("/")[0] if is_own_folder else place)
    if not globs and not use.tool.shell:
        name = use.tool.short_name if use.tool.route == "mcp" else use.tool.engine_name
        yield Measure("denied_tool" if denies else "asked_tool", name.replace(UNLISTED, "*"))


def _effect_of_editing(glob: str, scope: Scope) -> Effect:
    example = filled(re.sub(r"\A\*/", f"{scope.context.cwd}/", glob))
    example = re.sub(r"\A~", str(scope.context.home), example)
    effect = scope.decide(Call("edit", {"filePath": example}))[0].effect
    harm = Harm(when=(("filePath", (escape(example),)),))
    for language, ruleset in scope.obeyed if effect == "ask" else ():
        gates = (language.gate(ruleset, tool, harm, scope.context) for tool in ("edit", "write"))
        if language.has_approvers() and not all(found.effect for found, _ in gates):
            return "allow"
    return effect


def _harmless_allows(team: Team, edit: Edit) -> set[Allow]:
    """Today's allows that open nothing. Those for commands are learnt afresh."""
    shell, editor = (team.language.own_call(Call(tool)).tool for tool in ("bash", "edit"))
    others = [key for key, rule in team.allows.items() if not _is_about(rule, shell)]
    before = team.unguarded(edit) if others else set()
    kept: set[Allow] = set()

    def try_keeping(allows: list[Allow]) -> None:
        """Most are harmless, so they are tried in halves."""
        tools = (tool for key in allows for tool in tool_globs(team.allows[key]))
        on_files = any(fits((tool,), editor) or "write" in tool.lower() for tool in tools)
        trial = edit._replace(removed=edit.removed - kept - set(allows))
        if team.unguarded(trial, edits=on_files) <= before:
            kept.update(allows)
        elif half := len(allows) // 2:
            try_keeping(allows[:half])
            try_keeping(allows[half:])

    if others:
        try_keeping(others)
    return kept


def _is_about(rule: Rule, tool: str) -> bool:
    """A rule for every tool is not about this one: the new rules for it come later."""
    return tool_globs(rule) != ("*",) and fits(tool_globs(rule), tool)
