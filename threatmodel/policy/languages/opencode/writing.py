"""Adds entries to the text of an opencode.json, where no rule already in it overrides them."""

import json
from collections.abc import Sequence

from threatmodel.core.errors import InputError
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.opencode.editing import node_at, put_last, with_object
from threatmodel.policy.languages.opencode.entries import ACTION_ONLY, Entry, as_globs, entry_of
from threatmodel.policy.languages.opencode.files import read_config

EMPTY = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'


def with_entries(existing: str | None, entries: Sequence[Entry]) -> str:
    """An agent's own rules come last, so the asks and denies are repeated among them."""
    text = existing if existing and existing.strip() else EMPTY
    policy = read_config(text, "opencode.json")
    if policy.problems:
        raise InputError(policy.problems)
    old = list(map(entry_of, policy.rules))
    for agent, key in dict.fromkeys((entry.agent, entry.key) for entry in entries):
        new = [entry for entry in entries if (entry.agent, entry.key) == (agent, key)]
        on_key = [entry for entry in old if fits(as_globs(entry.key), key)]
        text = _with_key(text, new, [entry for entry in on_key if entry.agent == agent])
        if any(entry.action != "deny" for entry in new):
            # A key with a wildcard would override the denies of the keys that it fits.
            under = (e for e in old if e.key != key and fits(as_globs(key), e.key))
            if denies := [e for e in under if e.action == "deny" and e.agent == agent]:
                text = with_entries(text, denies)
        for other in dict.fromkeys(entry.agent for entry in on_key if entry.agent and not agent):
            own = [entry for entry in on_key if entry.agent == other]
            closed = any(entry.is_blanket and entry.action == "deny" for entry in own)
            stops = [e for e in new if e.action == "deny" or (e.action == "ask" and not closed)]
            if stops and any(entry.action != "deny" for entry in own):
                moved = [entry._replace(agent=other, section=own[-1].section) for entry in stops]
                text = _with_key(text, moved, own)
    return text


def with_old_denies(existing: str, merged: str) -> str:
    """A tool that `existing` denies as a whole gains no ask and no allow."""
    old, new = (
        list(map(entry_of, read_config(each, "opencode.json").rules)) for each in (existing, merged)
    )

    def is_shut(entry: Entry) -> bool:
        own = (e for e in old if e.agent in (None, entry.agent) and e.is_blanket)
        return [e.action for e in own if fits(as_globs(e.key), entry.key)][-1:] == ["deny"]

    if not any(is_shut(e) and e.action != "deny" and e not in old for e in new):
        return merged
    kept = [e for e in new if not is_shut(e) or (e.action == "deny" and e not in old)]
    return with_entries(existing, kept)


def _with_key(text: str, new: Sequence[Entry], old: Sequence[Entry]) -> str:
    """Writes one key's entries. The asks and denies of single patterns in `old` stay in force."""
    key, agent = new[0].key, new[0].agent
    holder = "mode" if new[0].section == "mode" else "agent"
    block = ("permission",) if agent is None else (holder, agent, "permission")
    text = with_object(text, block)
    path = (*block, key)
    denies = [entry for entry in old if entry.action == "deny" and not entry.is_blanket]
    if key in ACTION_ONLY or (new[-1].is_blanket and all(e.is_blanket for e in old)):
        return put_last(text, path, json.dumps(new[-1].action))
    # The key goes last, and takes along what wildcard keys and `tools` said about it.
    start = max((at for at, entry in enumerate(old) if entry.is_blanket), default=0)
    borrowed = any(entry.key != key or entry.section == "tools" for entry in old[start:])
    if borrowed and (node := node_at(text, path)):
        text = put_last(text, path, text[node.start : node.end])
    carried = old[start:] if borrowed else ()
    loosens = any(entry.action != "deny" for entry in new)
    text = with_object(text, path)
    restated = {entry.pattern for entry in new if entry.action != "allow"}
    asks = [e for e in old if e.action == "ask" and not e.is_blanket and e.pattern not in restated]
    if asks and any(entry.action == "allow" for entry in new):
        denies = [*asks, *(entry for entry in new if entry.action == "deny"), *denies]
    for entry in (*carried, *new, *(denies if loosens else ())):
        text = put_last(text, (*path, entry.pattern or "*"), json.dumps(entry.action))
    return text
