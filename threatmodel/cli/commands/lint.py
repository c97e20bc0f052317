"""`threatmodel lint`."""

from typing import Annotated

from typer import Argument, Exit, Option

from threatmodel.cli import options, verdict
from threatmodel.core.errors import InputError, Location


def command(
    rules: options.Rules,
    traces: Annotated[
        list[str] | None,
        Argument(metavar="TRACE", help="Also find the rules that match none of these calls."),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Fail on low findings too, and look for softened denies.")
    ] = False,
    output_format: verdict.Format = "text",
) -> None:
    """Find mistakes in the rules. Exits 1 on a finding above low."""
    from threatmodel.rules.lint.all_checks import lint
    from threatmodel.rules.lint.view import describe
    from threatmodel.verdict.exports.sarif import findings_sarif
    from threatmodel.workspace.scopes import TOP

    if document := next((name for name in traces or () if name.lower().endswith(".md")), None):
        raise InputError("is not a trace. To check a policy, use --policy.", Location(document))
    workspace = rules.open(lenient=True)
    if workspace.root is None and not (rules.policies or rules.taint_sources or rules.candidates):
        raise InputError("There is nothing to check. Give a workspace with -w, or --policy FILE.")
    result = lint(workspace, options.Calls(traces).open(workspace) if traces else None, strict)
    verdict.show_findings(
        output_format,
        result.to_json,
        lambda: findings_sarif(result.findings, workspace.layers[TOP].location),
        lambda: describe(result),
        result.warnings,
    )
    if result.failing:
        raise Exit(1)
