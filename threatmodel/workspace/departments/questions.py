"""The questions that workbooks and forms ask.

Those for a department's lead need no knowledge of tools or rules.
"""

from dataclasses import dataclass
from typing import Literal, get_args

from threatmodel.core.terms import ORIGINS, SEVERITIES, TIERS, HarmKind
from threatmodel.runtimes.profile import RUNTIMES
from threatmodel.workspace.departments.model import ROUTES, DestinationKind, Writer

AnswerKind = Literal["text", "choice", "answer", "tick", "names", "yaml"]
"""An `answer` left blank is unanswered. A `tick` left blank is no."""

YES_NO = ("yes", "no")

NAMES_FROM = {
    **dict.fromkeys(("reads", "prompt_reads"), ("sources",)),
    **dict.fromkeys(("writes", "answer_reaches", "read_only"), ("sinks",)),
    **dict.fromkeys(("feeds", "hides"), ("sources", "sinks")),
    "tools": ("tools",),
    "delegates_to": ("agents",),
}
"""For each key that holds names, the sections in which those names are defined."""

OF_A_WRITE = {
    "when": ("when",),
    "argument": ("destination", "argument"),
    "kind": ("destination", "kind"),
    "commands": ("commands",),
}
"""The questions about one sink that a tool writes, each with its keys in that write."""


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    help: str = ""
    example: str = ""
    kind: AnswerKind = "text"
    choices: tuple[str, ...] = ()
    width: int = 24
    """The width of its column in a workbook, in characters."""


def _choice(key: str, text: str, help: str, example: str, choices: tuple[str, ...]) -> Question:
    return Question(key, text, help, example, "choice", choices, 24 if len(help) > 60 else 15)


def _answer(key: str, text: str, help: str, example: str) -> Question:
    return Question(key, text, help, example, "answer", YES_NO, 16)


def _tick(key: str, text: str, help: str = "Leave it blank for no.") -> Question:
    return Question(key, text, help, "", "tick", YES_NO, 15)


def _names(key: str, text: str, help: str, example: str = "") -> Question:
    return Question(key, text, help, example, "names", width=28)


_DESCRIPTION = Question("description", "Description", "Optional.", width=36)
_GUESS = _tick("guess", "Still a guess?", "Clear this once you have checked the row.")

DEPARTMENT = (
    Question("department", "What is your department called?", "One or two words: finance."),
    Question("description", "What do its AI agents do?", "A sentence is enough."),
    Question("owner", "Who answers for this file?", "A role: Head of finance."),
    Question("parent", "Is it part of another department?", "Its name. Otherwise leave it blank."),
    Question("review_due", "When should this be looked at again?", "A date: 2030-06-30."),
)

SOURCES = (
    Question("name", "What do they read?", "A short name.", "Example: supplier quotes", width=30),
    Question(
        "written_by",
        "Who can write there?",
        "The least trusted: stranger (anyone), partner (under contract), employee, "
        "or system (no person).",
        "stranger",
        "choice",
        get_args(Writer),
        34,
    ),
    _answer("sensitive", "Is it confidential?", "Would it hurt if it got out?", "no"),
    _DESCRIPTION,
    _GUESS,
)

SINKS = (
    Question("name", "What can they change or send?", "A short name.", "Example: bank details"),
    Question(
        "outcome",
        "What is the worst result?",
        "Suppose that a stranger is giving the orders.",
        "A supplier's payment goes to someone else's account",
        width=34,
    ),
    _choice(
        "severity", "How bad is that?", "low, medium, high or critical.", "critical", SEVERITIES
    ),
    _choice(
        "tier",
        "May an agent do it?",
        "automatic (on its own), confirm (only with a person's yes) or never.",
        "confirm",
        TIERS,
    ),
    Question("approver", "Who approves?", "A role, if you chose confirm.", "Accounts payable lead"),
    _answer("sends_out", "Does data leave the company?", "As with mail or a web form.", "no"),
    _names(
        "feeds",
        "Where does it go next?",
        "Optional. What agents then read, or what then changes by itself. "
        "Of another department: finance.order_notes.",
    ),
    _tick("credentials", "Passwords or keys?"),
    _tick("permissions", "Access rights?"),
    _tick("harness_config", "The agent's own settings?"),
    _choice(
        "harm",
        "Which harm of a coding agent?",
        "Optional, for IT. It lets a harness's sandbox count against a shell.",
        "",
        get_args(HarmKind),
    ),
    _DESCRIPTION,
    _GUESS,
)

TOOLS = (
    Question("name", "Tool", "Spelt as in the agents' logs.", "Example: send_email"),
    _names("reads", "Reads", "Names from the lead's sheet, with commas between them."),
    _names("writes", "Changes", "Names from the lead's sheet.", "outside mail"),
    Question(
        "argument",
        "Destination arguments",
        "Optional. Those that say where it goes.",
        "to, cc",
        "names",
        width=18,
    ),
    _choice("kind", "Destination kind", "email, url or name.", "email", get_args(DestinationKind)),
    Question(
        "when",
        "Harmful only when",
        'Optional. Arguments and globs: filePath: ["*.json", "*.env"]',
        kind="yaml",
        width=30,
    ),
    _names("delegates_to", "Hands work to", "Agents that it starts or messages."),
    _tick("shell", "Runs commands?", "A tool named bash always does."),
    _choice("route", "Route", "Optional. Else taken from its name.", "", ROUTES),
    _DESCRIPTION,
    _GUESS,
    Question("input_schema", "Input schema", "Optional. As its server gives it.", kind="yaml"),
    _names("read_commands", "Commands that read it", "Optional, for a shell.", "gh issue view"),
    _names("commands", "Commands that change it", "Optional, for a shell.", "git push"),
    _names("stands_for", "Stands for", "Optional. Several tools that are alike."),
    Question("prefix", "Their names start with", "Optional.", "mcp__github__"),
)

AGENTS = (
    Question("name", "Agent", "Spelt as in the logs.", "Example: order_assistant"),
    _names("tools", "Tools", "All that it could use, or none. Blank counts as all.", "send_email"),
    _names("prompt_reads", "Pasted into its prompt", "What it reads with no tool call."),
    _names("answer_reaches", "Its answer reaches", "What it changes with no tool call."),
    _choice("origin", "Runs on", "Blank is workstation.", "", ORIGINS),
    Question("attended", "Is a person there?", "Blank is yes.", "", "choice", YES_NO, 15),
    _choice("runtime", "Harness", "Blank for any other.", "", RUNTIMES),
    _DESCRIPTION,
    _GUESS,
)

BY_SECTION = {"": DEPARTMENT, "sources": SOURCES, "sinks": SINKS, "tools": TOOLS, "agents": AGENTS}
