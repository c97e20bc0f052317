"""`threatmodel explain`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import show
from threatmodel.core.errors import InputError
from threatmodel.core.terms import Origin, Provenance

if TYPE_CHECKING:
    from threatmodel.replays.explain.call import Explanation


def _typed(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="A call that you type", **settings)


def _recorded(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="A recorded call or session", **settings)


def command(
    rules: options.Rules,
    traces: options.TracePaths = None,
    tool: Annotated[str | None, _typed(metavar="NAME", help="As the rules see it.")] = None,
    args: Annotated[str | None, _typed(metavar="JSON", help="The arguments.")] = None,
    arg: Annotated[
        list[str] | None, _typed(metavar="NAME=TEXT", help="One argument. Repeatable.")
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="Whose rules decide, if no trace says.")
    ] = None,
    provenance: Annotated[Provenance | None, _typed(help="Default: trusted.")] = None,
    origin: Annotated[Origin | None, _typed(help="Default: the agent's.")] = None,
    session: Annotated[str | None, _recorded(metavar="ID", help="Show its timeline.")] = None,
    call: Annotated[int | None, _recorded(metavar="N", help="The session's Nth call.")] = None,
    at: Annotated[str | None, _recorded(metavar="FILE:LINE", help="The call there.")] = None,
    output_format: options.Format = "text",
) -> None:
    """Show why a call gets its decision, or how a session went."""
    from threatmodel.policy.call import Call
    from threatmodel.replays.explain.call import explain_call

    if [tool, session, at].count(None) != 2:
        raise InputError("Give one of --tool NAME, --session ID and --at FILE:LINE.")
    if tool is None and (args or arg or provenance or origin):
        raise InputError("--args, --arg, --provenance and --origin go with --tool.")
    if (call is not None and session is None) or (traces and tool is not None):
        raise InputError("--call goes with --session, and traces with --session or --at.")
    workspace = rules.open()
    if tool is not None:
        typed = Call(tool, _arguments(args, arg), provenance or "trusted", origin or "workstation")
        _show(explain_call(workspace, typed, agent), output_format)
        return

    from threatmodel.replays.explain.session import call_at, explain_recorded, timeline
    from threatmodel.replays.explain.timeline_view import describe
    from threatmodel.replays.result import replay
    from threatmodel.replays.selection import around_session

    calls = options.Calls(traces, agent).open(workspace)
    replayed = replay(calls if session is None else around_session(calls, session), workspace)
    name, number = (session, call) if session is not None else call_at(replayed, at or "")
    if number is None:
        story = timeline(replayed, name)
        show(output_format, story.to_json, lambda: describe(story), story.warnings)
    else:
        _show(explain_recorded(replayed, name, number), output_format)


def _show(explanation: "Explanation", output_format: str) -> None:
    from threatmodel.replays.explain.view import describe

    show(output_format, explanation.to_json, lambda: describe(explanation), explanation.warnings)


def _arguments(as_json: str | None, pairs: list[str] | None) -> dict[str, Any]:
    try:
        arguments = json.loads(as_json or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"--args is not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InputError('--args must be a JSON object, such as {"to": "a@company.example"}.')
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--arg needs NAME=TEXT, and '{pair}' has no '='.")
        if arguments.setdefault(name, text) != text:
            raise InputError(f"The argument '{name}' is given twice. For a list, use --args.")
    return arguments
