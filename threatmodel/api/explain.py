"""Explanations that display themselves."""

from collections.abc import Mapping
from typing import Any

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.terms import ORIGINS, PROVENANCES, Origin, Provenance
from threatmodel.policy.call import Call
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.replays.decisions import Replay
from threatmodel.replays.explain import call, session
from threatmodel.replays.explain.timeline_view import describe as describe_timeline
from threatmodel.replays.explain.view import describe
from threatmodel.workspace.model import Workspace


class Explanation(Shown, call.Explanation):
    def _describe(self) -> list[Block]:
        return describe(self)


class Timeline(Shown, session.Timeline):
    def _describe(self) -> list[Block]:
        return describe_timeline(self)


def explain(
    workspace: Workspace,
    tool: str,
    args: Mapping[str, Any] | None = None,
    *,
    agent: str | None = None,
    provenance: Provenance = "trusted",
    origin: Origin = "workstation",
) -> Explanation:
    """Why the rules decide a call as they do."""
    for value, valid in ((provenance, PROVENANCES), (origin, ORIGINS)):
        if value not in valid:
            raise InputError(f"'{value}' is not a valid value.{did_you_mean(str(value), valid)}")
    typed = Call(tool, args or {}, provenance, origin)
    return Explanation.of(call.explain_call(workspace, typed, agent))


def explain_recorded(replay: Replay, name: str, number: int) -> Explanation:
    """Why the call at this place in a session, counting from 1, got its decision."""
    return Explanation.of(session.explain_recorded(replay, name, number))


def timeline(replay: Replay, name: str) -> Timeline:
    """A session's calls, each with its provenance and decision."""
    return Timeline.of(session.timeline(replay, name))
