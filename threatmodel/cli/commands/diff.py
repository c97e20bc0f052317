"""`threatmodel diff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.errors import InputError

if TYPE_CHECKING:
    from threatmodel.workspace.candidates import Candidate
    from threatmodel.workspace.model import Workspace


def command(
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
    output_format: options.Format = "text",
) -> None:
    """Show what a candidate loosens and tightens."""
    from threatmodel.rules.diff.compare import compare
    from threatmodel.rules.diff.view import describe, describe_several
    from threatmodel.workspace.candidates import read_candidates

    if calls.traces and no_traces:
        raise InputError("Give either traces or --no-traces, not both.")
    # The mode comes before the candidates here, or it would hide one that turns a scope off.
    current = options.Rules(folder, policies, taint_sources, mode=mode).open()
    changes = read_candidates(candidates, replaces, add)
    found = compare(current, changes, None if no_traces else calls.open_if_any(current))
    if len(changes) == 1:
        (only,) = found
        show(output_format, only.to_json, lambda: describe(only), only.warnings)
    else:
        show(output_format, found.to_json, lambda: describe_several(found), found.warnings)
        say("Each candidate is compared by itself. Other commands apply them all, in order.")
    if fail_on_loosening and any(each.may_loosen for each in found):
        say("Failed: a candidate is looser, or that cannot be ruled out.")
        raise Exit(1)
    if fail_on_loosening and len(changes) > 1 and _looser_together(current, changes):
        say("Failed: applied in order, the candidates are looser, or that cannot be ruled out.")
        raise Exit(1)


def _looser_together(current: "Workspace", changes: "list[Candidate]") -> bool:
    """Two candidates may each remove a rule that the other one leaves as a safety net."""
    from threatmodel.rules.diff.loosenings import loosenings
    from threatmodel.workspace.candidates import together

    changed = current
    try:
        for change in together(changes, standalone=current.root is None):
            changed = changed.with_candidate(change)
    except InputError:
        return False  # They are alternatives, and no command would apply them all.
    return bool(loosenings(current, changed))
