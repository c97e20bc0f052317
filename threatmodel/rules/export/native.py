"""Each scope's rules as one file of a harness's own, merged into the file that is there."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Self

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import read_text, replace_file
from threatmodel.core.findings import Finding
from threatmodel.core.locks import locked
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.native import NativeLanguage, Written
from threatmodel.policy.wishes import Wish, as_tuple
from threatmodel.render.result import Result
from threatmodel.rules.export.engine import left_out, refuse_broken
from threatmodel.rules.export.file_names import file_name
from threatmodel.rules.export.read_back import Gap, gaps
from threatmodel.rules.export.wishes import after_any_prefix, known_tools, wishes_of
from threatmodel.rules.export.withdrawn import earlier_versions, withdrawn
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import TOP, Scope

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.rules.export.price import Price
    from threatmodel.traces.table import Traces


@dataclass(frozen=True)
class ExportedFile:
    scope: Scope
    name: str
    """Its path within the export's folder."""
    text: str
    merged: bool
    unsaid: tuple[str, ...]
    """What the language cannot say exactly, with what was written in its place."""
    gaps: tuple[Gap, ...]
    """Where the file, read back, is looser than its source or may be."""
    price: "Price | None"
    taken_out: tuple[str, ...] = ()
    """The allow rules that the file which was there loses."""
    has_rules: bool = True
    """False for another of the harness's files, which changes with the file of rules."""

    @property
    def no_looser(self) -> bool:
        return not self.gaps and not (self.price and self.price.loosened)

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.name,
            "scope": self.scope.name,
            "merged": self.merged,
            "taken_out": list(self.taken_out),
            "no_looser": self.no_looser,
            "looser": [
                {**vars(each), "witness": each.witness and each.witness.to_json()}
                for each in self.gaps
            ],
            "unsaid": list(self.unsaid),
            "price": self.price and self.price._asdict(),
            "text": self.text,
        }


@dataclass(frozen=True, eq=False, repr=False)
class NativeExport(Result):
    _VIEW = "native_view"

    workspace: Workspace
    language: NativeLanguage
    traces: "Traces | None" = None
    warnings: tuple[Finding, ...] = ()
    folder: Path | None = None
    """Where it is being saved. Files that are there already are merged into."""

    def replacing(self, folder: str | PathLike[str]) -> Self:
        return self if Path(folder) == self.folder else replace(self, folder=Path(folder))

    @cached_property
    def files(self) -> tuple[ExportedFile, ...]:
        return tuple(e for name, scope in self._scopes.items() for e in self._files_of(scope, name))

    @property
    def no_looser(self) -> bool:
        return all(each.no_looser for each in self.files)

    def to_json(self) -> dict[str, Any]:
        files = [each.to_json() for each in self.files]
        return {"language": self.language.name, "no_looser": self.no_looser, "files": files}

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_json()["files"], columns=["file", "scope", "no_looser"])

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the files. Nothing that one already holds is lost, so `overwrite` is not needed."""
        here = self.replacing(folder)
        with ExitStack() as held:
            for name in here._scopes:
                held.enter_context(locked(Path(folder, name)))
            vars(here).pop("files", None)  # What is there is read again, now that it is locked.
            for file in here.files:
                replace_file(Path(folder, file.name), file.text.encode())
        return [Path(folder, file.name) for file in here.files]

    @cached_property
    def _scopes(self) -> dict[str, Scope]:
        """A scope with rules of its own gets a folder. Its file has the wider scopes' rules too."""
        workspace, name = self.workspace, self.language.name
        layers = workspace.layers.items()
        ruled = [k for k, e in layers if e.policies or e.in_place or e.default_effect]
        scopes = [workspace.scope_at(key) for key in dict.fromkeys((TOP, *ruled))]
        if any(policy.language == name for policy in workspace.policies):
            # The harness has its own files, so what is for other harnesses stays out of them.
            scopes = [
                _for_harness(each, name)
                for each in scopes
                if each.layers[-1].key in ruled and each.runtime in (None, name)
                if each.kind != "agent" or each.runtime or each.files_in(name)
            ] or scopes
        named, taken = {}, list[str]()
        for scope in scopes:
            if scope.kind == "organization" or len(scopes) == 1:
                named[self.language.place_in(self.folder)] = scope
            else:
                taken.append(file_name(scope.layers[-1].label, taken))
                named[f"{taken[-1].removesuffix('.md')}/{self.language.file_name}"] = scope
        return named

    def _files_of(self, scope: Scope, name: str) -> Iterator[ExportedFile]:
        yield self._file(scope, name)
        if self.language.settings_name:
            yield from self._other_rules(scope, PurePosixPath(name))
            yield from self._settings(scope, name, self.language.settings_name)

    def _other_rules(self, scope: Scope, own: PurePosixPath) -> Iterator[ExportedFile]:
        """The harness reads every such file in the folder, so they lose withdrawn allows too."""
        folder = self.folder and (self.folder / own.parent).resolve()
        beside = folder.glob(f"*{own.suffix}") if folder and folder.name == "rules" else ()
        for name in sorted(str(own.with_name(each.name)) for each in beside):
            if name != str(own) and (existing := self._existing(name)):
                text, gone = self._without_withdrawn(scope, existing)
                if gone:
                    yield ExportedFile(scope, name, text, True, (), (), None, gone, has_rules=False)

    def _settings(self, scope: Scope, rules: str, name: str) -> Iterator[ExportedFile]:
        """Those that a candidate changes, or has changed."""
        today = {each.name: each.text for each in self.workspace.before_candidates.policies}
        own = scope.files_in(self.language.name)
        shared = [each for each in own if each.layer == "project"] or own
        applied = [each for each in shared if any(earlier_versions(self.workspace, each))]
        changed = [each for each in own if each.text != today.get(each.name) or each in applied]
        if rules != self.language.place_in(self.folder):
            name = str(PurePosixPath(rules).with_name(name))
        existing = self._existing(name)
        if text := self.language.carry_settings(changed, existing):
            yield ExportedFile(
                scope, name, text, existing is not None, (), (), None, has_rules=False
            )

    def _existing(self, name: str) -> str | None:
        if not self.folder or not (path := self.folder / name).exists():
            return None
        _refuse_unreadable(self.language, path)
        return read_text(path)

    def _file(self, scope: Scope, name: str) -> ExportedFile:
        language, existing = self.language, self._existing(name)
        kept, taken_out = self._without_withdrawn(scope, existing) if existing else (existing, ())
        text = language.in_one_file(scope.files_in(language.name), kept)
        tools = known_tools(self.workspace, self.traces)
        own = [rules for each, rules in scope.native if each.name == language.name]
        wished = wishes_of([each for each in scope.rulesets if each not in own], tools)
        if own:  # The stricter set wins, so another's allow must not loosen this one.
            wished.wishes = [each for each in wished.wishes if each.effect != "allow"]

        def attempt(wishes: list[Wish]) -> tuple[Written, Policy, list[Gap]]:
            written = language.grant(wishes, text)
            if kept:
                written = replace(written, text=language.keeping(kept, written.text))
            policy = language.read_text(written.text, "project")
            return written, policy, gaps(scope, language.combine([policy]), tools)

        written, policy, found = attempt(wished.wishes)
        if found and len((wider := attempt(after_any_prefix(wished.wishes)))[2]) < len(found):
            written, policy, found = wider
        unsaid = [*wished.unsaid, *(f"{_title(wish)}: {why}" for wish, why in written.unsaid)]
        return ExportedFile(
            scope,
            name,
            written.text,
            existing is not None,
            tuple(dict.fromkeys(unsaid)),
            tuple(found),
            self._price(scope, policy),
            taken_out,
        )

    def _without_withdrawn(self, scope: Scope, text: str) -> tuple[str, tuple[str, ...]]:
        gone = withdrawn(self.workspace, scope, self.language)
        had = {each.name for each in self.language.allows(self.language.read_text(text, "project"))}
        return self.language.without(text, gone), tuple(e.name for e in gone if e.name in had)

    def _price(self, scope: Scope, policy: Policy) -> "Price | None":
        if not self.traces:
            return None
        from threatmodel.rules.export.price import price

        return price(self.traces, self.workspace, scope, list(self._scopes.values()), policy)


def export_to(
    workspace: Workspace, language: NativeLanguage, traces: "Traces | None" = None
) -> NativeExport:
    refuse_broken(workspace)
    return NativeExport(workspace, language, traces, (*workspace.warnings, *left_out(workspace)))


def _for_harness(scope: Scope, harness: str) -> Scope:
    own = tuple(rules for language, rules in scope.native if language.name == harness)
    return replace(scope, rulesets=(*filter(None, [scope.engine]), *own)) if own else scope


def _refuse_unreadable(language: NativeLanguage, path: Path) -> None:
    if problems := language.read(path, lenient=True).problems:
        refusal = Problem("is broken, so nothing was merged into it.", Location(str(path)))
        raise InputError([*problems, refusal])


def _title(wish: Wish) -> str:
    return wish.id or f"{wish.effect} for {', '.join(as_tuple(wish.tools))}"
