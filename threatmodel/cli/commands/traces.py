from threatmodel.cli import options, output


def command(
    traces: options.TracePaths = None,
    folder: options.WorkspaceDir = None,
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    output_format: options.Format = "text",
) -> None:
    """Show what was read from the traces, what was skipped, and what the inventory lacks."""
    from threatmodel.review.traces import overview
    from threatmodel.views.traces import describe

    workspace = options.open_workspace(folder)
    seen = overview(options.open_traces(traces, workspace, agent, since, until), workspace)
    output.show(output_format, seen.to_json, lambda: describe(seen), seen.traces.warnings)
