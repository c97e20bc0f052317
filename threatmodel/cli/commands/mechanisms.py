"""`threatmodel mechanisms`."""

from threatmodel.cli import options
from threatmodel.cli.output import show


def command(
    calls: options.Calls,
    rules: options.Rules,
    output_format: options.Format = "text",
) -> None:
    """Try ten harness mechanisms: the paths that each would cut, and the calls it would stop."""
    from threatmodel.advice.mechanisms.view import describe
    from threatmodel.advice.mechanisms.what_ifs import try_mechanisms

    workspace = rules.open()
    recorded = calls.open_if_any(workspace)
    found = try_mechanisms(workspace, recorded)
    show(output_format, found.to_json, lambda: describe(found), found.warnings)
