"""Writes a candidate's file, with each rule as its author typed it."""

import re
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

from threatmodel.policy.languages.engine.editing import as_item
from threatmodel.policy.rules import Rule
from threatmodel.widgets.bench.merging import Texts
from threatmodel.workspace.candidates import candidate_text
from threatmodel.workspace.departments.comments import with_comments
from threatmodel.workspace.departments.document import Comment, value_at
from threatmodel.workspace.departments.yaml_writer import to_node
from threatmodel.workspace.scopes import TOP, ScopeKey


def rule_changes(
    rules: Sequence[Rule], was: Texts, now: Texts, uses: Counter[str | None]
) -> dict[str, Any]:
    """A candidate only removes and appends, so a moved rule and all after it are added anew.

    `uses` counts the rules that have each id.
    """
    kept, dropped = 0, []
    for rule, text in zip(rules, was, strict=True):
        if now[kept : kept + 1] == (text,):
            kept += 1
        else:
            dropped.append(rule.id)
    change: dict[str, Any]
    if all(name and name == name.strip() and uses[name] == 1 for name in dropped):
        change = {"remove_rules": dropped, "rules": now[kept:]}
    else:
        change = {"clear_rules": True, "rules": now}
    return {name: value for name, value in change.items() if value}


def nested(changes: Mapping[ScopeKey, Mapping[str, Any]]) -> dict[str, Any]:
    """Each scope's changes, in the shape of a candidate's file."""
    whole = dict(changes.get(TOP, {}))
    for (kind, name), change in changes.items():
        if change and kind != "organization":
            whole.setdefault(f"{kind}s", {})[name] = dict(change)
    return whole


def changes_text(changes: Mapping[ScopeKey, Mapping[str, Any]], comments: Iterable[Comment]) -> str:
    """`rules` holds texts. They take the place of a stand-in, once all else is written."""
    stand_in = f"rules{secrets.token_hex(8)}" * 4  # Too long to share a line.
    lists: list[Texts] = []
    changes = {key: dict(change) for key, change in changes.items()}
    for change in changes.values():
        if "rules" in change:
            lists.append(change["rules"])
            change["rules"] = f"{stand_in}-{len(lists) - 1}"
    data = nested(changes)
    text = with_comments(candidate_text(data), [_placed(each, data) for each in comments])

    def rules(found: re.Match[str]) -> str:
        items = (as_item(each, len(found[1]) + 2) for each in lists[int(found[2])])
        return f"{found[1]}rules:{found[3]}\n{''.join(items)}"

    return re.sub(rf"(?m)^( *)rules: {stand_in}-(\d+)(.*)\n", rules, text)


def documents_text(documents: Mapping[str, str]) -> str:
    if not documents:
        return ""
    node = to_node({"documents": dict(documents)}, block_levels=2)
    for _, text in node.value[0][1].value:
        text.style = "|"
    return str(yaml.serialize(node, allow_unicode=True))


def _placed(comment: Comment, data: Mapping[str, Any]) -> Comment:
    """A comment on a removed rule names that rule's id, since its position may have changed."""
    if comment.about[-2:-1] != ("remove_rules",):
        return comment
    *at, name = comment.about
    if name not in (removed := value_at(data, tuple(at)) or []):
        return comment._replace(about=(), beside=False)
    # The list may be written on one line, so each comment says which id it is about.
    return Comment((*at, removed.index(name)), f" {name}:{comment.text}")
