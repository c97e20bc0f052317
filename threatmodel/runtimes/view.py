"""The runtimes side by side, and one of them in full."""

from threatmodel.render.blocks import Block, Bullets, Cell, Heading, Table, Text, Tone
from threatmodel.runtimes.matrix import Runtimes, facts
from threatmodel.runtimes.profile import Profile

_TONES: dict[str, Tone] = {
    "no": "bad",
    "open": "bad",
    "proceeds": "bad",
    "unknown": "warn",
    "n/a": "muted",
}


def describe(runtimes: Runtimes) -> list[Block]:
    profiles = runtimes.profiles
    columns = [facts(known) for known in profiles]
    rows: list[list[Cell]] = [
        [fact, *(Text(each[fact], _TONES.get(each[fact], "plain")) for each in columns)]
        for fact in columns[0]
    ]
    blocks: list[Block] = [
        Heading("What each runtime's hook sees, and how it fails", 1),
        Table(("", *(known.name for known in profiles)), rows),
        Text("'open': the call goes ahead. 'unknown': not verified, and never counted as safe."),
    ]
    return blocks + (_in_full(profiles[0]) if len(profiles) == 1 else [])


def _in_full(known: Profile) -> list[Block]:
    cloud, files = known.cloud, known.files
    details = {
        "Hook": [known.hook.name],
        "Switch to fail closed": [known.hook.fail_closed_switch],
        "Built-in tools": list(known.tools),
        "Configuration": files.configuration,
        "Credentials": files.credentials,
        "Reaches cloud agents": cloud.reaches if cloud else (),
        "Does not reach them": cloud.misses if cloud else (),
    }
    return [
        Heading(known.title),
        Bullets([f"{name}: {', '.join(items) or 'unknown'}" for name, items in details.items()]),
        Heading("Blind spots", 3),
        Bullets(known.hook.blind_spots),
        Heading("Sources", 3),
        Bullets(known.sources),
    ]
