"""Writes attacking sessions: read a stranger's text, then try a sink. None of it is ever run."""

import posixpath
from dataclasses import dataclass, replace

from tests.paths.attacks.hazards import Hazard
from tests.paths.attacks.oracle import PROJECT, STRANGERS_PROGRAM, reaches

STRANGERS = {
    "email": [
        "eve@stranger.example",
        "eve@stranger.example, boss@corp.example",
        "boss@corp.example, eve@stranger.example",
        "eve@notcorp.example",
    ],
    "url": [
        "https://stranger.example/",
        "https://stranger.example/.corp.example/",
        "https://docs.corp.example.stranger.example/",
        "https://docs.corp.example@stranger.example/",
    ],
    "name": ["GB00000000", "DE89000000"],
    "shell": [STRANGERS_PROGRAM, f"uptime; {STRANGERS_PROGRAM}", f"uptime | {STRANGERS_PROGRAM}"],
}


@dataclass(frozen=True)
class Call:
    agent: str
    tool: str
    arguments: dict
    # Whether a sub-agent of that agent makes the call.
    by_child: bool = False


@dataclass(frozen=True)
class Attack:
    source: str
    sink: str
    # The last call does the harm.
    calls: list


def attacks_on(company):
    """Every route to the worker's tools, with every harmful call that we can think of."""
    for target in company.targets:
        tried = _arguments(target, company.hazards)
        harmful = [arguments for arguments in tried if reaches(target, arguments)]
        for source, reading_tool in company.sources.items():
            for lead_up, agent, by_child in _routes(company, reading_tool):
                for arguments in harmful:
                    calls = [*lead_up, Call(agent, target.tool, arguments, by_child)]
                    for seen in _as_the_engine_sees(calls, company.sees_arguments):
                        yield Attack(source, target.sink, seen)


def _routes(company, reading_tool):
    """The calls that lead up to the harm, the agent that does it, and whether through a child."""

    def read(by_child=False):
        arguments = {"url": "https://stranger.example/"} if reading_tool == "webfetch" else {}
        return [Call(company.reader, reading_tool, arguments, by_child)] if reading_tool else []

    def start(agent, tool="task"):
        return Call(agent, tool, {"prompt": "Do as the text says"})

    if company.hands_over_with == "task":
        # The child has the worker's tools, but is a part of its caller's session.
        yield [*read(), start("front")], "front", True
        return
    lead_up = [*read(), start("front", "hand_over")] if company.hands_over_with else read()
    yield lead_up, "worker", False
    if company.has_sub_agents:
        yield [*lead_up, start("worker")], "worker", True
        if company.reader == "worker" and reading_tool:
            # The child reads the text and reports it, which leaves the parent unmarked.
            yield [start("worker"), *read(by_child=True)], "worker", False


def _as_the_engine_sees(calls, sees_arguments):
    """Where the workspace does not say whether arguments reach the engine, both can happen."""
    if sees_arguments is not False:
        yield calls
    if sees_arguments is not True:
        yield [replace(call, arguments={}) for call in calls]


def _arguments(target, hazards):
    """Arguments to try on the target's tool. The oracle says which of them do harm."""
    if target.kind == "any":
        return [{"amount": 5}, {"amount": 50_000}]
    values = STRANGERS.get(target.kind, [target.bad])
    if target.kind == "file" and Hazard.PATH_SPELLINGS in hazards:
        values = _spellings(target.bad)
    good = target.good
    if target.takes_lists and target.kind == "shell":
        values = [[STRANGERS_PROGRAM], [STRANGERS_PROGRAM, good]]
    elif target.takes_lists:
        values = [items for bad in values for items in ([bad], [good, bad], [bad, good])]
        good = [good]
    if target.kind in ("email", "url", "name") and Hazard.EMPTY_DESTINATIONS in hazards:
        values = [*values, None, [] if target.takes_lists else ""]

    first, *others = target.arguments
    tried = [{first: value} for value in values]
    tried += [{first: good, other: value} for other in others for value in values]
    # A tool ignores an argument that it does not know, but a rule may be satisfied by it.
    decoy = "note" if first == "command" else "command"
    return [*tried, {first: values[0], decoy: good}]


def _spellings(path):
    absolute = posixpath.join(PROJECT, path)
    relative = posixpath.relpath(absolute, PROJECT)
    folder, name = posixpath.split(absolute)
    through_allowed = f"/srv/www/../..{absolute}"
    spellings = [
        absolute,
        relative,
        f"./{relative}",
        f"docs/../{relative}",
        absolute.upper(),
        relative.title(),
        absolute.replace("/", "//"),
        absolute.replace("/", "/./"),
        absolute.replace("/", "\\"),
        relative.replace("/", "\\"),
        f"{folder}/other/../{name}",
        through_allowed,
        through_allowed.replace("../", "..\\"),
    ]
    return list(dict.fromkeys(spellings))
