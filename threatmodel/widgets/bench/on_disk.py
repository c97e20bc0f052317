"""The workspace as its files have it, with each rule and each harness's file as text."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.engine.editing import written_text
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.rules import Rule
from threatmodel.widgets.bench.merging import Texts
from threatmodel.workspace.candidates_documents import file_of, read_again
from threatmodel.workspace.layers import policy_files
from threatmodel.workspace.load import load_workspace
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.receipts import digest
from threatmodel.workspace.scopes import TOP, ScopeKey

Stamps = dict[Path, tuple[int, int]]


def engine_rules(workspace: Workspace, key: ScopeKey) -> list[Rule]:
    """In order, the engine's rules that a scope states itself."""
    scope = workspace.scope_at(key)
    own = (policy for layer, policy in scope.documents if layer is scope.layers[-1])
    return [rule for policy in own if policy.language == ENGINE.name for rule in policy.rules]


def meaning(workspace: Workspace) -> object:
    """What decides calls in each scope, wherever it was written."""
    return [
        (
            [(r.id, r.effect, r.steps) for each in scope.rulesets for r in each.rules],
            [len(each.problems) for each in scope.rulesets],
            (scope.mode, scope.default_effect, scope.taint_sources, scope.context),
        )
        for scope in map(workspace.scope_at, workspace.layers)
    ]


def stamps(paths: Iterable[Path]) -> Stamps:
    found = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                found[path] = (path.stat().st_mtime_ns, path.stat().st_size)
    return found


def workspace_stamps(root: Path) -> Stamps:
    patterns = ("*.y*ml", "departments/[!.]*", "policies/**/[!.]*")
    return stamps(path for each in patterns for path in root.glob(each))


class OnDisk:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._texts: dict[Path, str] = {}
        self._written: dict[tuple[Rule, ...], Texts] = {}

    @cached_property
    def available(self) -> Mapping[str, Path]:
        root = self.workspace.root
        return (
            policy_files(root / "policies") if root else {p.name: p for p in self.workspace.files}
        )

    def stamps(self) -> Stamps:
        """Changes whenever one of the workspace's files does. Traces do not count."""
        if root := self.workspace.root:
            return workspace_stamps(root)
        files = (file_of(policy, self.available) for policy in self.workspace.policies)
        return stamps(filter(None, files))

    def loaded_again(self) -> "OnDisk":
        old = self.workspace
        if old.root:
            new = load_workspace(old.root, lenient=True)
            return OnDisk(replace(new, logged_arguments=old.logged_arguments))
        policies = tuple(
            read_again(policy, path) if (path := file_of(policy, self.available)) else policy
            for policy in old.layers[TOP].policies
        )
        layers = {TOP: replace(old.layers[TOP], policies=policies)}
        return OnDisk(replace(old, layers=layers, digests={f: digest(f) for f in old.files}))

    def text_of(self, path: Path) -> str:
        """With the line ends that a text box gives."""
        if path not in self._texts:
            self._texts[path] = read_text(path).replace("\r\n", "\n")
        return self._texts[path]

    def document(self, policy: Policy) -> str | None:
        path = file_of(policy, self.available)
        return self.text_of(path) if path else None

    def written(self, rules: Iterable[Rule]) -> Texts:
        """The text of rules that are on disk."""
        if (key := tuple(rules)) not in self._written:
            self._written[key] = self.rule_texts(key)
        return self._written[key]

    def rule_texts(self, rules: Iterable[Rule], unsaved: Mapping[str, str] | None = None) -> Texts:
        """`unsaved` has the text of files that are not on disk, by the name in a rule's place."""
        lines = {file: text.splitlines() for file, text in (unsaved or {}).items()}
        texts = []
        for rule in rules:
            file = rule.location.file if rule.location and rule.location.line else ""
            if file not in lines:
                lines[file] = []
                with suppress(InputError):
                    lines[file] = self.text_of(Path(file)).splitlines() if file else []
            texts.append(written_text(rule, lines[file]))
        return tuple(texts)
