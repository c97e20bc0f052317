"""The commands under "May we enforce?"."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import threatmodel as tm
from threatmodel.cli import options
from threatmodel.cli.output import print_json, say, show, warn
from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import refuse_existing
from threatmodel.workspace.receipts import HarnessName

Scope = Annotated[
    str | None,
    Option("--scope", metavar="NAME", help="Switch only this department or agent."),
]
Date = Annotated[
    str | None,
    Option("--date", metavar="DAY", help="The day to judge expiries by. Default: today."),
]
Earlier = Annotated[
    Path | None,
    Option("--earlier", metavar="FILE", help="Show what has changed since this saved result."),
]


def check(
    calls: options.Calls,
    rules: options.Rules,
    scope: Scope = None,
    date: Date = None,
    earlier: Earlier = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the result as .json, for --earlier.")
    ] = None,
    force: options.Force = False,
    output_format: options.FindingsFormat = "text",
) -> None:
    """Say whether the policy may be enforced. Exits 0 only for ready."""
    if save and save.suffix.lower() != ".json":
        raise InputError("a saved result's name must end in .json.", Location(str(save)))
    workspace = _to_check(rules, calls)
    result = workspace.check(
        calls.traces, scope=scope, date=date, earlier=earlier, **calls.selection
    )
    if save:
        result.save(save, overwrite=force)
    show(result, output_format)
    if result.verdict != "ready":
        raise Exit(1)


def report(
    calls: options.Calls,
    rules: options.Rules,
    output: Annotated[
        Path, options.output("The report as .html, or an export: .md, .sarif, .xlsx or .otm.json.")
    ],
    scope: Scope = None,
    date: Date = None,
    earlier: Earlier = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Write the verdict and its evidence to one file, whatever the verdict is."""
    asked = {"scope": scope, "date": date, "earlier": earlier, **calls.selection}
    result = _to_check(rules, calls).report(output, calls.traces, overwrite=force, **asked)
    warn(each for each in result.findings if each.check == "skipped-lines")
    if output_format == "json":
        print_json(result.to_json())
    say(f"The verdict is {result.verdict}. The report is in {output}")


def accept(
    rules: options.Rules,
    owner: Annotated[str, Option(metavar="ROLE", help="Who answers for the risk.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why it can be lived with.")],
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="Findings, as check names them.")
    ] = None,
    sink: Annotated[
        str | None, Option(metavar="NAME", help="Accept the weak paths to this sink instead.")
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="Only this agent's, or with no --sink all of its.")
    ] = None,
    expires: Annotated[
        str | None, Option(metavar="DAY", help="The last day on which it holds.")
    ] = None,
    traces: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Traces other than the workspace's own.")
    ] = None,
    scope: Scope = None,
    output_format: options.Format = "text",
) -> None:
    """Record that someone has agreed to live with a risk."""
    result = rules.open().check(traces or None, scope=scope)
    asked = {"sink": sink, "agent": agent, "expires": expires}
    entries = result.accept(*ids or (), owner=owner, reason=reason, **asked)
    if output_format == "json":
        print_json(entries)
    for each in entries:
        risk = each.get("id") or "{sink} through {agent} ({severity}, {gate})".format(**each)
        say(f"Accepted in accepted.yaml: {risk}")


def _to_check(rules: options.Rules, calls: options.Calls) -> "tm.Workspace":
    workspace = rules.open()
    if workspace.model.root is None and not workspace.model.files and not calls.traces:
        raise InputError("There is nothing to check. Give a workspace with -w.")
    return workspace


def fixes(
    calls: options.Calls,
    rules: options.Rules,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Enforce only this scope, and fix the paths that touch it."),
    ] = None,
    most: Annotated[int | None, Option(metavar="N", help="Give the N that matter most.")] = None,
    output: Annotated[Path | None, options.output("Save them as a candidate.")] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Find the fewest changes that close the paths, however much work they interrupt."""
    workspace = rules.open()
    found = workspace.fixes(calls.open_if_any(workspace), scope, most)
    if output:
        found.save(output, overwrite=force)
    show(found, output_format)
    if output:
        say(f"The candidate is in {output}")


def mechanisms(
    calls: options.Calls,
    rules: options.Rules,
    output_format: options.Format = "text",
) -> None:
    """Compare protections other than rules, such as a sandbox, without changing anything."""
    workspace = rules.open()
    show(workspace.mechanisms(calls.open_if_any(workspace)), output_format)


def canary(
    rules: options.Rules,
    project: Annotated[Path, Argument(help="The folder that the harness is started in.")],
    protect: Annotated[
        str, Option(metavar="FOLDER", help="The guarded folder, from the project's.")
    ],
    harness: Annotated[HarnessName, Option(help="The harness to drive.")] = "opencode",
    program: Annotated[
        Path | None, Option(metavar="FILE", help="The harness's program, if not that on the PATH.")
    ] = None,
    include: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Another file or folder that a hook reads. Repeatable."),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A variable that the guard needs. Repeatable."),
    ] = None,
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="The limit for each run of the harness.")
    ] = 120,
    output: Annotated[Path | None, options.output("Where to save the receipt.")] = None,
    force: options.Force = False,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose rules answer a plugin that asks the policy engine."),
    ] = None,
    output_format: options.Format = "text",
) -> None:
    """Ask the real harness to write into a protected folder by every route.

    It works in a copy, with a scripted model, and runs the project's plugins or hooks.
    """
    if output and not force:
        refuse_existing(output)
    workspace = rules.open()
    warn(workspace.warnings)
    # SIGTERM is treated as Ctrl-C, so that the canary can stop the processes that it started.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = tm.run_canary(
            project,
            protect,
            workspace,
            harness=harness,
            program=program,
            scope=scope,
            include=include or (),
            environment=_variables(env or []),
            timeout=timeout,
            tell=say,
        )
    finally:
        signal.signal(signal.SIGTERM, before)
    show(result, output_format)
    if file := output or _usual_place(project.resolve(), workspace.model.root):
        result.save(file, overwrite=force)
        say(f"The receipt is in {file}")
    else:
        say("No receipt is saved, since that would change the project. Name a file with -o.")
    raise Exit(0 if result.receipt.holds else 1)


def _variables(given: list[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not name or not equals:
            raise InputError("--env takes NAME=VALUE.")
        if variables.setdefault(name, value) != value:
            raise InputError(f"--env gives {name} two values.")
    return variables


def _usual_place(project: Path, workspace: Path | None) -> Path | None:
    """A new file outside the project. An older receipt may be cited, so it is never replaced."""
    folder = workspace / "receipts" if workspace else Path()
    if folder.resolve().is_relative_to(project):
        return None
    file, number = folder / f"{project.name}-canary.json", 1
    while file.exists():
        number += 1
        file = folder / f"{project.name}-canary-{number}.json"
    return file


def runtimes(
    name: Annotated[str | None, Argument(help="One runtime, to see it in full.")] = None,
    output_format: options.Format = "text",
) -> None:
    """Show which routes each harness's hook sees, and how it fails."""
    show(tm.runtime_matrix(name), output_format)
