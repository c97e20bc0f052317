"""The commands under "Work on rules"."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from threatmodel.cli import options
from threatmodel.cli.output import print_json, say, show
from threatmodel.core.errors import InputError, Location
from threatmodel.core.terms import Origin, Provenance
from threatmodel.core.words import counted

if TYPE_CHECKING:
    from threatmodel.render.result import Result


def _typed(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="A call that you type", **settings)


def _recorded(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="A recorded call or session", **settings)


def diff(
    calls: options.Calls,
    candidates: Annotated[
        list[Path],
        Option(
            "--candidate",
            metavar="FILE",
            help="A change to try. Several are compared side by side.",
        ),
    ],
    no_traces: Annotated[
        bool, Option("--no-traces", help="Leave out the workspace's traces.")
    ] = False,
    fail_on_loosening: Annotated[
        bool,
        Option("--fail-on-loosening", help="Exit 1 unless it is proved that nothing is looser."),
    ] = False,
    folder: options.WorkspaceDir = None,
    policies: options.Policies = None,
    taint_sources: options.TaintSources = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    permission_mode: options.PermissionMode = None,
    language: options.Language = None,
    output_format: options.Format = "text",
) -> None:
    """Show what a candidate loosens and tightens."""
    from threatmodel.api import read_candidates

    if no_traces and (calls.traces or any(calls.selection.values())):
        raise InputError("--no-traces cannot go with traces, --agent, --since or --until.")
    # The mode comes before the candidates here, or it would hide one that turns a scope off.
    current = options.Rules(
        folder,
        policies,
        taint_sources,
        mode=mode,
        permission_mode=permission_mode,
        language=language,
    ).open()
    if no_traces:
        current = current.without_traces()
    changes = read_candidates(candidates, replaces, add, language)
    found = current.compare(changes, calls.open_if_any(current))
    several = len(changes) > 1
    show(found if several else found.diffs[0], output_format)
    if several:
        say("Each candidate is compared by itself. Other commands apply them all, in order.")
    if fail_on_loosening and any(each.may_loosen for each in found):
        say("Failed: a candidate is looser, or that cannot be ruled out.")
        raise Exit(1)
    if fail_on_loosening and several and current.may_loosen_together(changes):
        say("Failed: applied in order, the candidates are looser, or that cannot be ruled out.")
        raise Exit(1)


def explain(
    rules: options.Rules,
    traces: options.TracePaths = None,
    tool: Annotated[str | None, _typed(metavar="NAME", help="As the rules see it.")] = None,
    args: Annotated[str | None, _typed(metavar="JSON", help="The arguments.")] = None,
    arg: Annotated[
        list[str] | None, _typed(metavar="NAME=TEXT", help="One argument. Repeatable.")
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="Whose rules decide, if no trace says.")
    ] = None,
    provenance: Annotated[Provenance | None, _typed(help="Default: trusted.")] = None,
    origin: Annotated[Origin | None, _typed(help="Default: the agent's.")] = None,
    cwd: Annotated[
        str | None, _typed(metavar="DIR", help="The project. Default: that of the rules, or here.")
    ] = None,
    home: Annotated[str | None, _typed(metavar="DIR", help="Default: your own.")] = None,
    session: Annotated[str | None, _recorded(metavar="ID", help="Show its timeline.")] = None,
    call: Annotated[int | None, _recorded(metavar="N", help="The session's Nth call.")] = None,
    at: Annotated[str | None, _recorded(metavar="FILE:LINE", help="The call there.")] = None,
    output_format: options.Format = "text",
) -> None:
    """Show why a call gets its decision, or how a session went."""
    if [tool, session, at].count(None) != 2:
        raise InputError("Give one of --tool NAME, --session ID and --at FILE:LINE.")
    if tool is None and (args or arg or provenance or origin or cwd or home):
        raise InputError("--args, --arg, --provenance, --origin, --cwd and --home go with --tool.")
    if (call is not None and session is None) or (traces and tool is not None):
        raise InputError("--call goes with --session, and traces with --session or --at.")
    workspace = rules.open()
    if tool is not None:
        result: Result = workspace.explain(
            tool,
            _arguments(args, arg),
            agent=agent,
            provenance=provenance or "trusted",
            origin=origin or "workstation",
            cwd=cwd,
            home=home,
        )
    elif session is not None:
        result = workspace.explain_session(session, call, workspace.traces(traces or None, agent))
    else:
        result = workspace.explain_at(at or "", workspace.traces(traces or None, agent))
    show(result, output_format)


def _arguments(as_json: str | None, pairs: list[str] | None) -> dict[str, Any]:
    try:
        arguments = json.loads(as_json or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"--args is not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InputError('--args must be a JSON object, such as {"to": "a@company.example"}.')
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--arg needs NAME=TEXT, and '{pair}' has no '='.")
        if arguments.setdefault(name, text) != text:
            raise InputError(f"The argument '{name}' is given twice. For a list, use --args.")
    return arguments


def lint(
    rules: options.Rules,
    traces: Annotated[
        list[str] | None,
        Argument(metavar="TRACE", help="Also find the rules that match none of these calls."),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Fail on low findings too, and look for softened denies.")
    ] = False,
    output_format: options.FindingsFormat = "text",
) -> None:
    """Find mistakes in the rules. Exits 1 on a finding above low."""
    if document := next((name for name in traces or () if name.lower().endswith(".md")), None):
        raise InputError("is not a trace. To check a policy, use --policy.", Location(document))
    workspace = rules.open(lenient=True)
    if workspace.model.root is None and not (
        rules.policies or rules.taint_sources or rules.candidates
    ):
        raise InputError("There is nothing to check. Give a workspace with -w, or --policy FILE.")
    result = workspace.lint(traces or None, strict=strict)
    show(result, output_format, workspace=workspace)
    if result.failing:
        raise Exit(1)


def test(
    rules: options.Rules,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Tests in YAML. Default: the workspace's tests/."),
    ] = None,
    mutate: Annotated[
        bool, Option("--mutate", help="Also break each rule, and list what no test notices.")
    ] = False,
    output_format: Annotated[
        Literal["text", "json", "junit"],
        Option("--format", help="How to print it.", case_sensitive=False),
    ] = "text",
) -> None:
    """Check expected decisions and gates. Exits 1 if one fails."""
    run = rules.open().test(*files or (), mutate=mutate)
    show(run, output_format)
    if not run.passed:
        raise Exit(1)


def suggest(
    calls: options.Calls,
    rules: options.Rules,
    budget: Annotated[
        str | None,
        Option(
            metavar="SHARE", help="The share of honest sessions to interrupt: 0.1 if not given."
        ),
    ] = None,
    prompts: Annotated[
        float | None,
        Option(metavar="N", help="For a harness's own rules: prompts per 100 calls, usually 20."),
    ] = None,
    confirm: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A destination that you know to be good. Repeatable."),
    ] = None,
    output: Annotated[Path | None, options.output("Write the candidate here.")] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Learn rules or a harness's settings from your traces, with interruptions within a budget."""
    workspace = rules.open()
    result = workspace.suggest(calls.open(workspace), budget, confirm or (), prompts)
    if output:
        result.save(output, overwrite=force)
    show(result, output_format)
    if output:
        say(f"The candidate is in {output}. Next: threatmodel check --candidate {output}")
    else:
        say("Give -o FILE to write the candidate.")


def apply(
    candidate: Annotated[Path, Argument(metavar="CANDIDATE", help="The change to make.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the change.")] = False,
    folder: options.WorkspaceDir = None,
    policies: options.Policies = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    output_format: options.Format = "text",
) -> None:
    """Make a candidate the workspace's own. Comments stay, and the earlier files are kept."""
    from threatmodel.render.blocks import Code, Heading
    from threatmodel.render.terminal import print_blocks
    from threatmodel.rules.export.withdrawn import REPLACED

    rules = options.Rules(folder, policies, candidates=[candidate], replaces=replaces, add=add)
    changes = rules.open().apply(write=not dry_run)
    if output_format == "json":
        print_json({str(path): lines for path, lines in changes.items()})
    else:
        parts = ((Heading(str(path), 3), Code(lines)) for path, lines in changes.items())
        print_blocks([block for part in parts for block in part], sys.stdout)
    if not dry_run:
        say(f"Changed {counted(len(changes), 'file')}. The earlier ones are in {REPLACED}/.")


def export(
    calls: options.Calls,
    rules: options.Rules,
    to: Annotated[
        str, Option(metavar="LANGUAGE", help="engine, claude-code, opencode or codex.")
    ] = "engine",
    output: Annotated[
        Path | None, options.output("Write the files here. Default: show them.", "DIR")
    ] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Write the rules as the engine takes them, or as a harness's own file."""
    workspace = rules.open()
    result = workspace.export(to, None if to == "engine" else calls.open_if_any(workspace))
    if not output:
        show(result, output_format)
        return
    result = result.replacing(output)
    written = result.save(output, overwrite=force)
    show(result, output_format)
    say(f"Wrote {counted(len(written), 'file')} to {output}")
    for path, kept_because in getattr(result, "withdrawn", ()):
        fate = f"It was not deleted, since {kept_because}." if kept_because else "It was deleted."
        say(f"{path} is from an earlier export, and must be withdrawn from the engine. {fate}")
