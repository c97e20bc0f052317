from threatmodel.cli import options, output
from threatmodel.core.errors import InputError


def command(
    calls: options.Calls,
    rules: options.Rules,
    output_format: options.Format = "text",
) -> None:
    """List the calls that the live system decided otherwise than these rules do."""
    from threatmodel.replays.disagreements.comparison import compare_recorded, has_recorded
    from threatmodel.replays.disagreements.view import describe
    from threatmodel.replays.result import replay

    workspace = rules.open()
    replayed = replay(calls.open(workspace), workspace)
    if not has_recorded(replayed):
        raise InputError(
            "The traces record no decision or provenance to compare with. The engine's audit log "
            "does, and so do recorded_effect and recorded_provenance in our own format."
        )
    result = compare_recorded(replayed)
    output.show(output_format, result.to_json, lambda: describe(result, 100), result.warnings)
