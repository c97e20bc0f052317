from typing import Annotated

from typer import Option

from threatmodel.cli import options, output

MaxCalls = Annotated[
    int | None, Option("--max-calls", metavar="N", help="The most calls that a session may make.")
]
MaxRepeats = Annotated[
    int | None,
    Option("--max-repeats", metavar="N", help="The most times that it may make the same call."),
]


def command(
    calls: options.Calls,
    folder: options.WorkspaceDir = None,
    max_calls: MaxCalls = None,
    max_repeats: MaxRepeats = None,
    output_format: options.Format = "text",
) -> None:
    """Show which sessions a ceiling on calls, or on repeats of one call, would have stopped."""
    from threatmodel.replays.budgets.ceilings import budget
    from threatmodel.replays.budgets.view import describe

    traces = calls.open(options.Rules(folder).open())
    result = budget(traces, max_calls, max_repeats)
    output.show(output_format, result.to_json, lambda: describe(result), result.warnings)
