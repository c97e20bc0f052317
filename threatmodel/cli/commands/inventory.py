from threatmodel.cli import options
from threatmodel.cli.output import show


def command(
    rules: options.Rules,
    brief: options.Brief = False,
    output_format: options.Format = "text",
) -> None:
    """List what agents read, which tools mark a session, what they can change, and the gaps."""
    from threatmodel.inventory.three_lists import take_inventory
    from threatmodel.inventory.view import describe

    workspace = rules.open()
    result = take_inventory(workspace)
    only = "Gaps" if brief else None
    show(output_format, result.to_json, lambda: describe(result), result.warnings, only)
