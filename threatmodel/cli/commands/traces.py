from threatmodel.cli import options, output


def command(
    calls: options.Calls,
    rules: options.Rules,
    output_format: options.Format = "text",
) -> None:
    """Show what was read from the traces, what was skipped, and what the inventory lacks."""
    from threatmodel.replays.overview.result import Traces

    workspace = rules.open()
    seen = Traces(calls.open(workspace), workspace)
    output.show(output_format, seen.to_json, seen.blocks, seen.warnings)
