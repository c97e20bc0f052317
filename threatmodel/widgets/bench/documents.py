"""Candidates as documents: the files that a draft is opened from and saved to."""

import json
import time
from pathlib import Path

from threatmodel.core.errors import InputError
from threatmodel.core.files import replace_file
from threatmodel.core.locks import locked
from threatmodel.policy.languages.lookup import LANGUAGES
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.render.blocks import Block, Callout
from threatmodel.rules.diff.calls import compare_replays
from threatmodel.rules.diff.compare import Diff
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.diff.paths import compare_paths
from threatmodel.rules.export.engine import SETTINGS_FILE, export
from threatmodel.rules.export.native import export_to
from threatmodel.rules.export.withdrawn import REPLACED
from threatmodel.widgets.bench.draft import Draft, words_for
from threatmodel.widgets.bench.history import Saved
from threatmodel.widgets.bench.opening import with_candidates
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.bench.trial import Trial
from threatmodel.widgets.bench.user_files import file_in
from threatmodel.workspace.candidates import read_candidate
from threatmodel.workspace.department_store import set_aside
from threatmodel.workspace.receipts import digest

_YAML = (".yaml", ".yml")


class TakenError(InputError):
    """Saving would replace something that the author has not seen."""


def candidate_files(bench: Bench) -> list[str]:
    found = (path for path in bench.folder.glob("[!.]*") if path.is_file())
    return sorted(path.name for path in found if path.stem.lower() != "readme")


def other_drafts(bench: Bench) -> dict[str, Path]:
    """Those that other windows keep, by the words for each."""
    return {
        f"Draft {n} of another window, {time.strftime('%b %d', time.localtime(ns / 1e9))}": path
        for n, (path, ns) in enumerate(bench.shelf.others().items(), start=1)
    }


def open_candidate(bench: Bench, name: str | None) -> None:
    """With None, start again from the workspace. Undo brings back what was there before."""
    bench.follow_files()
    draft = Draft()
    if name:
        path = bench.folder / name
        draft = with_candidates(Trial(bench.disk, Draft(name)), [read_candidate(path)])
        bench.history.saved[name] = Saved(digest(path), Trial(bench.disk, draft).text)
    _replace_draft(bench, f"open {name}" if name else "start again", draft)


def open_draft(bench: Bench, path: Path) -> None:
    history = bench.shelf.take(path)
    bench.history.saved = history.saved | bench.history.saved
    _replace_draft(bench, "open another window's draft", history.now.draft)


def save(bench: Bench, name: str | None = None, *, replacing: bool = False) -> None:
    """Under a new name, or else the draft's own. With `replacing`, the earlier file is copied."""
    bench.follow_files()
    trial = bench.trial
    if not trial.text and not trial.draft.name:
        raise InputError("No change is applied yet, so there is nothing to save.")
    path, note = _file_for(bench, name), ""
    with locked(path):
        known = bench.history.saved.get(path.name) if path.name == trial.draft.name else None
        if path.exists() and (not known or known.digest != digest(path)):
            if not replacing:
                why = "was changed by someone else" if known else "exists already"
                raise TakenError(f"Not saved: {path.name} {why}. Replace it, or change the name.")
            note = f" The earlier file is now {set_aside(bench.home, path, REPLACED)}."
        if not (known and bench.is_saved):
            text = trial.text or "# It changes nothing.\n{}\n"
            replace_file(path, text.encode(errors="replace"))
        bench.history.saved[path.name] = Saved(digest(path), trial.text)
    if left := [words_for(each) for each in trial.waiting] + ["unapplied text"] * bool(
        trial.draft.typed
    ):
        note += f" Left out, and kept in the draft: {', '.join(left)}."
    bench.history.rename(path.name)
    bench.resume(bench.history, f"Saved as {path.parent.name}/{path.name}.{note}")


def comparison(bench: Bench) -> Diff:
    """What the draft loosens and tightens, told from the baseline."""
    old, new = bench.baseline, bench.results
    return Diff(
        " ".join(new.workspace.candidates) or "the workspace",
        loosenings(old.workspace, new.workspace),
        compare_replays(old.replay, new.replay) if old.replay and new.replay else None,
        None if old.paths is None or new.paths is None else compare_paths(old.paths, new.paths),
    )


def exported(bench: Bench, language: str) -> tuple[list[Block], dict[str, str]]:
    """What `export --to` says of the draft, and the files that it writes, by name."""
    if bench.problem:
        raise bench.problem
    if isinstance(target := LANGUAGES[language], NativeLanguage):
        own = export_to(bench.workspace, target, bench.replay.traces if bench.replay else None)
        texts = {each.name.replace("/", "-"): each.text for each in own.files}
        note = (
            "A download holds only the rules. To keep a file's other settings, save the candidate "
            f"and run 'threatmodel export --to {language} -o DIR' with it."
        )
        return [Callout(note), *own.blocks()], texts
    result = export(bench.workspace)
    settings = json.dumps(result.settings(), indent=2) + "\n"
    return list(result.blocks()), {**result.documents, SETTINGS_FILE: settings}


def _replace_draft(bench: Bench, label: str, draft: Draft) -> None:
    unsaved = bench.draft.typed or (bench.trial.text and not bench.is_saved)
    bench.edit(label, draft, note="Undo brings back your unsaved changes." * bool(unsaved))


def _file_for(bench: Bench, name: str | None) -> Path:
    """A harness's file is saved as itself, so its candidate has that file's ending."""
    trial = bench.trial
    endings = (Path(next(iter(trial.documents))).suffix,) if trial.is_one_file else _YAML
    given = (trial.draft.name or "" if name is None else name).strip()
    stem, dot, ending = given.rpartition(".")
    if dot + ending in endings:
        return file_in(bench.folder, stem, dot + ending)
    return file_in(bench.folder, stem if name is None and stem else given, endings[0])
