from threatmodel.cli import options, output
from threatmodel.core.errors import InputError


def command(
    traces: options.TracePaths = None,
    folder: options.WorkspaceDir = None,
    policies: options.Policies = None,
    taint_sources: options.TaintSources = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    output_format: options.Format = "text",
) -> None:
    """List the calls that the live system decided otherwise than these rules do."""
    from threatmodel.replay.recorded import compare_recorded, has_recorded
    from threatmodel.replay.run import replay
    from threatmodel.views.recorded import describe

    rules = options.open_workspace(folder, policies, taint_sources, candidate, replaces, add, mode)
    replayed = replay(options.open_traces(traces, rules, agent, since, until), rules)
    if not has_recorded(replayed):
        raise InputError(
            "The traces record no decision or provenance to compare with. The engine's audit log "
            "does, and so do recorded_effect and recorded_provenance in our own format."
        )
    result = compare_recorded(replayed)
    output.show(output_format, result.to_json, lambda: describe(result, 100), result.warnings)
