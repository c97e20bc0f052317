"""The ways round a gate. A family of the test switches on one, so a failure names its cause."""

from enum import Enum


class Hazard(Enum):
    SUB_AGENTS = "sub-agents"
    PATH_SPELLINGS = "path-spellings"
    HARNESS_NAMES = "harness-names"
    LISTS = "lists"
    SHELL_SHAPES = "shell-shapes"
    EMPTY_DESTINATIONS = "empty-destinations"
    DOCUMENT_ORDER = "document-order"
    UNSEEN_ARGUMENTS = "unseen-arguments"
