"""The workbook's sheets. A sheet is recognised by its headings, not by its title or position."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from threatmodel.workspace.departments import questions
from threatmodel.workspace.departments.questions import AnswerKind, Question

NO_TOOL = "(no tool)"
"""In the tools sheet: a row for the sources and sinks that none of the department's agents uses."""
NONE = "none"
MEANS_NONE = (NONE, "no", "nothing", "nowhere", "n/a", "-")
OF_A_READ = ("reads", "read_commands")
SPREAD_OVER_ROWS = (*OF_A_READ, "writes", *questions.OF_A_WRITE, "input_schema")
"""The columns in which the rows of one tool differ."""
OF_A_TOOL = [each for each in questions.TOOLS[1:] if each.key not in SPREAD_OVER_ROWS]
"""The other columns, which are answered once for each tool."""
CHOICES_SHEET = "Choices"


def folded(text: str) -> str:
    """A heading without its capitals, spacing and punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True, eq=False)
class Sheet:
    title: str
    guidance: str
    columns: tuple[Question, ...]
    """Every row must fill in the first column."""
    for_lead: bool = False

    @cached_property
    def keys(self) -> dict[str, str]:
        """The key of each heading. The YAML file's own keys serve as headings too."""
        return {folded(name): q.key for q in self.columns for name in (q.key, q.text)}


START = Sheet(
    "Start here",
    "An AI agent does what the text in front of it says, even when a stranger wrote that text. "
    "This workbook finds out what a stranger could cause in your department.\n"
    "1. Answer the questions below.\n"
    "2. Fill in the two other green sheets: what your agents read, and what they can change.\n"
    "3. Save the file and send it back. You get a picture. The grey sheets are for IT.\n"
    "If you do not know an answer, leave it blank. It then counts as the worse answer.",
    (
        Question("question", "Question", width=40),
        Question("answer", "Your answer", width=48),
        Question("help", "Help", width=40),
    ),
    for_lead=True,
)
SOURCES = Sheet(
    "What agents read",
    "One row for each kind of text that your agents see: mail, attachments, web pages, tickets, "
    "your own records, and whatever people paste into the chat. Start below the example.",
    questions.SOURCES,
    for_lead=True,
)
SINKS = Sheet(
    "What agents change",
    "One row for each thing that your agents can pay, send, publish, edit or delete, even if they "
    "rarely do. Start below the example. The first six columns matter most.",
    questions.SINKS,
    for_lead=True,
)
TOOLS = Sheet(
    "IT tools",
    "Bind the lead's rows to real tools. Repeat a tool on further rows if its changes differ in "
    "destination or condition. Whatever no row names is unbound, and taken to be in reach of every "
    f"agent here. List what none of them uses on a row named {NO_TOOL}.",
    questions.TOOLS,
)
AGENTS = Sheet("IT agents", "One row for each agent that this department runs.", questions.AGENTS)

SETTING_KINDS: dict[str, AnswerKind] = {
    "mode": "text",
    "default_effect": "text",
    "permission_mode": "text",
    "taint_sources": "names",
    "policies": "names",
    "rules": "yaml",
    "control.runs": "text",
    "control.fails": "text",
    "control.sees_arguments": "text",
    "control.sees_sub_agents": "text",
    "control.covers": "names",
    "control.scans_output": "text",
    "sandbox": "text",
    "sandbox.egress": "names",
    "sandbox.read_only": "names",
    "sandbox.hides": "names",
    "sandbox.since": "text",
    "own_hosts": "names",
    "case_sensitive_paths": "text",
    "receipt": "text",
    "thresholds.max_interrupted": "text",
    "thresholds.max_prompts_per_100_calls": "text",
    "thresholds.min_sessions": "text",
    "thresholds.min_days": "text",
    "thresholds.max_age_days": "text",
    "review_due": "text",
    "in_traces.agents": "names",
    "in_traces.projects": "names",
    "in_traces.services": "names",
    "in_traces.harnesses": "names",
}
SETTINGS = Sheet(
    "IT settings",
    "Optional. One row for each setting that differs from the organization's. "
    "Rules are written as YAML, one or more a row, and apply in the order of the rows.",
    (
        Question("setting", "Setting", "", "Example: mode", "choice", tuple(SETTING_KINDS), 28),
        Question("value", "Value", "For an empty list, write none.", "dry_run", width=80),
        Question("agent", "For agent", "Blank is the whole department."),
    ),
)
COMMENTS = Sheet(
    "YAML comments",
    "Nothing to fill in. These go back into the YAML file when the workbook is converted.",
    (
        Question("comment", "YAML comment", width=100),
        Question("about", "About", width=36),
        Question("beside", "On the same line?", kind="tick", width=12),
    ),
)

SECTIONS = {"sources": SOURCES, "sinks": SINKS, "tools": TOOLS, "agents": AGENTS}
START_KEYS = {folded(name): q.key for q in questions.DEPARTMENT for name in (q.key, q.text)}
"""The key of each question on the first sheet."""
SHEETS = (START, SOURCES, SINKS, TOOLS, AGENTS, SETTINGS, COMMENTS)
