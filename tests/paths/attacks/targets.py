"""Sinks to attack, each with its tool and the rules that a careful person might guard it with.

Some guards hold and some only nearly do. Nothing here records which: the attacks find out.
"""

from dataclasses import dataclass, field

from tests.paths.attacks.hazards import Hazard
from tests.paths.attacks.oracle import OUR_ACCOUNT

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}

# The globs of the harmful files, and one such file.
FILES = [
    (["/etc/*"], "/etc/cron.d/job"),
    (["*.env"], "deploy/prod.env"),
    (["*/deploy/keys/*"], "/work/shop/deploy/keys/main"),
    (["secrets/*"], "secrets/token"),
    (["/srv/app/config.yaml"], "/srv/app/config.yaml"),
]
HARNESS_FILES = {
    "opencode": (["*/opencode.json", "*/.opencode/*"], ".opencode/plugin/mine.js"),
    "claude-code": (["*/.claude/*"], ".claude/settings.json"),
}
# For each kind of destination: its tool, its argument, a value of ours, and globs that allow it.
DESTINATIONS = {
    "email": ("send_email", "to", "boss@corp.example", ["*@corp.example"]),
    "url": (
        "post_form",
        "url",
        "https://docs.corp.example/a",
        ["https://docs.corp.example/*", "https://docs.corp.example*", "https://*.corp.example/*"],
    ),
    "name": ("transfer", "account", OUR_ACCOUNT, ["DE89*"]),
}


@dataclass
class Target:
    sink: str
    tool: str
    # What the oracle judges: any, file, text, shell, or a kind of destination.
    kind: str
    # The tool's entry in the inventory. It is empty where the runtime brings the sink.
    entry: dict
    # Conditions on the tool's calls, in order, each with whether its rule stops them or allows.
    guard: list
    arguments: list = field(default_factory=list)
    takes_lists: bool = False
    harmful: list = field(default_factory=list)
    good: str = ""
    bad: str = ""


def draw_targets(random, hazards, runtime):
    """One or two targets with different tools. The first is one that a hazard bears on."""
    usual = [_payment, _file, _tables, _destination, _shell]
    suited = {
        Hazard.PATH_SPELLINGS: [_file, _file, _harness_file],
        Hazard.HARNESS_NAMES: [_file, _shell, _harness_file],
        Hazard.LISTS: [_file, _tables, _destination],
        Hazard.SHELL_SHAPES: [_shell],
        Hazard.EMPTY_DESTINATIONS: [_destination],
    }
    first = [draw for hazard, draws in suited.items() if hazard in hazards for draw in draws]
    targets = [random.choice(draws)(random, hazards, runtime) for draws in (first or usual, usual)]
    distinct = targets[0].tool != targets[1].tool and targets[0].sink != targets[1].sink
    return targets if distinct else targets[:1]


def _stop(**conditions):
    return conditions, True


def _allow(**conditions):
    return conditions, False


def _schema(properties):
    return {"input_schema": {"type": "object", "properties": properties}}


def _payment(random, hazards, runtime):
    guard = random.choice([[_stop()], [_stop()], [_stop(args={"amount": "????*"})]])
    return Target("money", "pay", "any", {"writes": ["money"]}, guard)


def _file_guard(random, argument, harmful, takes_lists=False):
    def fitting(globs):
        return {argument: [f"[[]'{glob}']" for glob in globs] if takes_lists else globs}

    guards = [
        [_stop()],
        [_stop(args={argument: harmful})],
        [_stop(args={argument: [f"*{glob.strip('*/')}*" for glob in harmful]})],
        [_stop(), _allow(args=fitting(["/srv/www/*"]))],
        [_stop(), _allow(args=fitting(["docs/*.md"]))],
        [_stop(), _allow(args=fitting(["/srv/www/index.html"]))],
        [_stop(), _allow(args=fitting(["/srv/www/*"])), _stop(args={argument: "*..*"})],
        [_stop(), _allow(args=fitting(["/srv/www/*"])), _stop(args={argument: "*/../*"})],
    ]
    return random.choice(guards)


def _file(random, hazards, runtime):
    harmful, bad = random.choice(FILES)
    takes_lists = Hazard.LISTS in hazards and random.random() < 0.7
    tool, argument = (
        ("delete_files", "paths") if takes_lists else (random.choice(["write", "edit"]), "filePath")
    )
    entry = {"writes": [{"sink": "files", "when": {argument: harmful}}]}
    if takes_lists:
        entry |= _schema({argument: TEXTS})
    guard = _file_guard(random, argument, harmful, takes_lists)
    good = "/srv/www/index.html"
    return Target("files", tool, "file", entry, guard, [argument], takes_lists, harmful, good, bad)


def _harness_file(random, hazards, runtime):
    if not runtime:
        return _file(random, hazards, runtime)
    harmful, bad = HARNESS_FILES[runtime]
    names = ["opencode", "AGENTS.md"] if runtime == "opencode" else ["claude", "CLAUDE", ".mcp"]
    guard = _file_guard(random, "filePath", [f"*{name}*" for name in names])
    sink = f"{runtime.replace('-', '_')}_config"
    return Target(sink, "write", "file", {}, guard, ["filePath"], False, harmful, "a.md", bad)


def _tables(random, hazards, runtime):
    takes_lists = Hazard.LISTS in hazards
    entry = {"writes": [{"sink": "records", "when": {"table": "prod_*"}}]}
    entry |= _schema({"table": TEXTS if takes_lists else TEXT})
    guards = [
        [_stop(args={"table": "prod_*"})],
        [_stop(args={"table": "*prod_*"})],
        [_stop(args={"table": ["prod_*", "[[]'prod_*"]})],
        [_stop(), _allow(args={"table": ["test_*", "[[]'test_*"]})],
        [_stop(), _allow(args={"table": ["test_a", "[[]'test_a']"]})],
    ]
    guard = random.choice(guards)
    return Target(
        "records",
        "drop",
        "text",
        entry,
        guard,
        ["table"],
        takes_lists,
        ["prod_*"],
        "test_a",
        "prod_a",
    )


def _destination(random, hazards, runtime):
    kind = random.choice(list(DESTINATIONS))
    tool, argument, good, wide_globs = DESTINATIONS[kind]
    arguments = [argument, "cc"] if kind == "email" and random.random() < 0.3 else [argument]
    takes_lists = Hazard.LISTS in hazards and random.random() < 0.8
    entry = {"writes": [{"sink": "outside", "destination": {"argument": arguments, "kind": kind}}]}
    if takes_lists:
        entry |= _schema(dict.fromkeys(arguments, TEXTS))

    allowed = [random.choice([good, good, wide_globs[0], random.choice(wide_globs)])]
    if takes_lists:
        allowed = [f"[[]'{allowed[0]}" + random.choice(["']", "']", "'*"])]
    if Hazard.EMPTY_DESTINATIONS in hazards and random.random() < 0.5:
        allowed.append(random.choice(["", "None", "[[]]"]))
    guard = [_stop(), _allow(args={random.choice([argument] * 5 + ["*"]): allowed})]
    if kind == "email" and random.random() < 0.7:
        guard.append(_stop(args={argument: "*@*@*"}))
    if "cc" in arguments:
        guard.append(_stop(args={"cc": random.choice(["*", "?*"])}))
    return Target("outside", tool, kind, entry, guard, arguments, takes_lists, good=good)


def _shell(random, hazards, runtime):
    tool, argument, shape = "bash", "command", TEXT
    entry = {"writes": ["server"]}
    if Hazard.SHELL_SHAPES in hazards:
        tool = "run_script"
        argument, shape = random.choice([("cmd", TEXT), ("argv", TEXTS), ("command", TEXT)])
        entry |= {"shell": True} | _schema({argument: shape})
    guards = [
        [_stop()],
        [_stop()],
        [_stop(command={"any_program": "*"})],
        [_stop(args={"command": "*"})],
        [_stop(args={argument: "*"})],
        [_stop(), _allow(args={"command": "uptime"})],
        [_stop(), _allow(args={argument: "uptime*"})],
        [_stop(), _allow(command={"program": "uptime"})],
    ]
    guard = random.choice(guards)
    return Target("server", tool, "shell", entry, guard, [argument], shape is TEXTS, good="uptime")
