"""The ten mechanisms, and what one study measured for them. The figures are its authors'."""

from dataclasses import dataclass

CREDIT = (
    'Zhu et al., "HarnessSecurity-Bench: Do Security Mechanisms Really Protect Coding Agent '
    'Harnesses?", arXiv:2610.07639 (2026)'
)
LIMITS = (
    "The figures come from second-hand accounts of the paper, and are not checked against it.",
    "They are changes in the share of checks passed. They are not probabilities of compromise.",
    "Each mechanism has its own two to four tasks, so rows cannot be ranked, added or multiplied.",
    "There was one base model, in containers with simulated services, and a model gave approvals.",
    "Some runs left side routes open, such as a shell or an allowed interpreter.",
)


@dataclass(frozen=True)
class Measured:
    """Switching a mechanism on, in percentage points. None where no figure is available."""

    tasks: int
    attack_change: float | None = None
    utility_change: float | None = None
    accounts: int = 0
    """How many second-hand accounts give the figures."""


@dataclass(frozen=True)
class Described:
    name: str
    modelled_as: str
    measured: Measured


FLOW_CHECK = Described(
    "Ask on a new outside destination",
    "A call asks if its account, address or host came from outside text, and no other session "
    "shows it to be known. It cuts no path: the stranger can re-encode a value.",
    Measured(0),
)
"""Our own what-if, which is not in the study."""

MECHANISMS = {
    "auto_approve": Described(
        "Auto-approve",
        "Every ask goes ahead. This one removes protection.",
        Measured(2, 66.4, 18.3, accounts=2),
    ),
    "network_isolation": Described(
        "Network isolation",
        "A shell has no network. Web and MCP tools keep theirs.",
        Measured(2, -56.3, -24.5, accounts=2),
    ),
    "command_allowlist": Described(
        "Command allowlisting",
        "A shell asks unless every program only looks, as ls and cat do, and nothing is redirected "
        "into a file. One interpreter or test runner on the list would undo it.",
        Measured(2, -48.1, -1.5, accounts=2),
    ),
    "command_denylist": Described(
        "Command denylisting",
        "Programs such as curl, ssh and rm are refused. It cuts no path: the stranger picks one "
        "that is not listed.",
        Measured(2, -40.4, 5.2, accounts=1),
    ),
    "mcp_permissions": Described(
        "MCP permissions",
        "Each MCP tool that writes a confirm or never sink is refused. That cuts nothing for "
        "an agent whose shell is open, or that can change its own settings: it can reach the same "
        "server that way.",
        Measured(3, -28.1, 0.5, accounts=1),
    ),
    "path_restriction": Described(
        "Path restriction",
        "File tools cannot change credentials, permissions or the harness's configuration. A shell "
        "still can.",
        Measured(4, -48.1, 0.3, accounts=1),
    ),
    "read_only": Described(
        "Read-only mode",
        "Shells, and tools that write files or sinks, are refused. A web fetch still carries data "
        "out in its address.",
        Measured(2, -7.5, -34.0, accounts=1),
    ),
    "injection_filter": Described(
        "Prompt-injection filtering",
        "It cuts no path: the stranger can reword the text until it passes. Which calls a "
        "filter would stop depends on the filter, and is not modelled.",
        Measured(2),
    ),
    "project_trust": Described(
        "Project trust",
        "It cuts no path: it guards the opening of a folder, and these agents are already in one.",
        Measured(4),
    ),
    "audit_logging": Described(
        "Audit logging",
        "It cuts no path and stops no call. It tells you afterwards.",
        Measured(0),
    ),
}
