"""What a replay says about whose rules it used, and about rules that a harness applies itself."""

import os
import shlex
from collections.abc import Iterator

import polars as pl

from threatmodel.core.words import listed, share
from threatmodel.policy.languages.lookup import natives
from threatmodel.render.blocks import Block, Table, Text
from threatmodel.replays.decisions import Decisions

_OWN_RULES = {
    "claude-code": "--policy ~/.claude/settings.json --policy .claude/settings.json",
    "opencode": "--policy opencode.json",
    "codex": "--policy ~/.codex/rules/default.rules",
}
_MOST_DOUBTS = 4


def whose_rules(replay: Decisions) -> list[Text]:
    """The first line, unless a workspace or the user has named only rules of the engine's."""
    workspace = replay.workspace
    if workspace.root is None and not workspace.policies:
        return _baseline(replay)
    scopes = replay.placement.scopes
    policies = {id(policy): policy for scope in scopes for _, policy in scope.documents}.values()
    owners = []
    for language in natives():
        if files := [f"{p.name} ({p.layer})" for p in policies if p.language == language.name]:
            owners.append(f"{language.title}'s own rules in {listed(files)}")
    if not owners:
        return []
    if replay.has_engine:
        return [Text(f"Under the engine's rules and {listed(owners)}. The stricter decides.")]
    return [Text(f"Under {listed(owners)}.")]


def _baseline(replay: Decisions) -> list[Text]:
    line = "No rules were named, so these are the built-in rules of the agentic-organization engine"
    used = replay.traces.calls["harness"].drop_nulls().cast(pl.String).value_counts(sort=True)
    names = [name for name in used["harness"] if name in _OWN_RULES]
    if not names:
        return [Text(f"{line}. Name your own with --policy FILE.")]
    titles = [each.title for each in natives() if each.name in names]
    files = [each.path for each in replay.traces.files]
    try:
        traces = shlex.quote(os.path.commonpath(files) or ".")
    except ValueError:
        traces = "TRACES"
    options = " ".join(_OWN_RULES[name] for name in names)
    return [
        Text(
            f"{line}, not those of {listed(titles, last='or')}. "
            f"For your own: threatmodel replay {traces} {options}",
            "warn",
        )
    ]


def notes(replay: Decisions) -> list[Text]:
    """The sandbox and the permission modes, which change what an allow means."""
    scopes, total = [each for each in replay.placement.scopes if each.native], len(replay.traces)
    lines = list(_other_harnesses(replay)) if scopes and not replay.has_engine else []
    if boxed := sum(n for each, n in replay.totals if each.sandboxed and each.effect == "allow"):
        lines.append(Text(f"{share(boxed, total)} calls are allowed inside the sandbox."))
    if stated := sorted({mode for each in scopes if (mode := each.context.permission_mode)}):
        lines.append(
            Text(f"The permission mode is set to {listed(stated)}, whatever was recorded.")
        )
    return lines


def _other_harnesses(replay: Decisions) -> Iterator[Text]:
    """A folder of transcripts often holds several harnesses', whose asks would never happen."""
    named = {language.name for scope in replay.placement.scopes for language, _ in scope.native}
    stopped = replay.traces.calls["harness"].filter(replay.interrupted).cast(pl.String)
    for language in natives():
        if language.name not in named and (number := int((stopped == language.name).sum())):
            yield Text(
                f"{share(number, len(stopped))} asks and denies are on {language.title}'s calls, "
                f"and it does not read these files. Add {_OWN_RULES[language.name]}",
                "warn",
            )


def doubts(replay: Decisions) -> list[Text]:
    """The uncertain calls, by reason."""
    reasons = replay.rows["doubt"].drop_nulls().cast(pl.String).value_counts()
    ordered = reasons.sort("count", "doubt", descending=[True, False]).rows()
    total = len(replay.traces)
    lines = [f"{share(n, total)} calls are uncertain: {why}." for why, n in ordered[:_MOST_DOUBTS]]
    if rest := sum(n for _, n in ordered[_MOST_DOUBTS:]):
        lines.append(
            f"{share(rest, total)} calls are uncertain for other reasons: see --format csv."
        )
    return [Text(line, "warn") for line in lines]


def by_mode(replay: Decisions) -> list[Block]:
    """Rules that seem to ask little may only have been bypassed."""
    scopes = (each for each in replay.placement.scopes if not each.context.permission_mode)
    if not (names := [language.name for each in scopes for language, _ in each.native]):
        return []
    own = pl.when(pl.col("harness").cast(pl.String).is_in(names)).then("permission_mode")
    modes = replay.traces.calls.select(own.cast(pl.String)).to_series().filter(replay.calls.counted)
    if not modes.count():
        return []
    counts = (
        replay.rows.select("effect", mode=modes)
        .group_by("mode")
        .agg(pl.len(), *((pl.col("effect") == each).sum().alias(each) for each in ("ask", "deny")))
        .sort("len", "mode", descending=[True, False])
    )
    rows = [
        (mode or Text("(unknown)", "muted"), calls, share(asks, calls), denies)
        for mode, calls, asks, denies in counts.rows()
    ]
    title = "By the permission mode of the time. Try another with --permission-mode."
    return [Table(("Mode", "Calls", "Asks", "Denies"), rows, title)]
