"""`threatmodel diff`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.errors import InputError


def command(
    calls: options.Calls,
    candidates: Annotated[
        list[Path], Option("--candidate", metavar="FILE", help="A change to try. Repeatable.")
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
    from threatmodel.review.diff.compare import compare
    from threatmodel.views.diff import describe, describe_several
    from threatmodel.workspace.candidates import read_candidate

    if calls.traces and no_traces:
        raise InputError("Give either traces or --no-traces, not both.")
    # The mode comes before the candidates here, or it would hide one that turns a scope off.
    current = options.Rules(folder, policies, taint_sources, mode=mode).open()
    changes = [read_candidate(path, replaces, add) for path in candidates]
    found = compare(current, changes, None if no_traces else calls.open_if_any(current))
    if len(changes) == 1:
        (only,) = found
        show(output_format, only.to_json, lambda: describe(only), only.warnings)
    else:
        show(output_format, found.to_json, lambda: describe_several(found), found.warnings)
    if fail_on_loosening and any(each.may_loosen for each in found):
        say("Failed: a candidate is looser, or that cannot be ruled out.")
        raise Exit(1)
