"""The canary: which runs are made, and the receipt that they add up to."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from threatmodel.canary import coverage
from threatmodel.canary.claude_code.driver import ClaudeCode
from threatmodel.canary.confine import namespace
from threatmodel.canary.engine import Engine
from threatmodel.canary.harness import Harness
from threatmodel.canary.judge import Trial, failure, routes_of
from threatmodel.canary.notes import missing_packages, notes_on
from threatmodel.canary.opencode.driver import Opencode
from threatmodel.canary.plan import Plan
from threatmodel.core.errors import InputError, Location
from threatmodel.core.words import listed
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, decide_call
from threatmodel.workspace.receipts import EngineCheck, Failure, HarnessName, Program, Receipt
from threatmodel.workspace.scopes import Scope

HARNESSES: dict[HarnessName, type[Harness]] = {"opencode": Opencode, "claude-code": ClaudeCode}


def run_canary(
    project: Path,
    protect: str,
    scope: Scope,
    *,
    harness: HarnessName,
    program: Path | None,
    include: Iterable[Path],
    environment: Mapping[str, str],
    seconds: float,
    tell: Callable[[str], None],
) -> Receipt:
    """Try the guard of `project`. `scope` answers a plugin that asks the policy engine."""
    if not (kind := HARNESSES.get(harness)):
        raise InputError(f"The canary can drive {listed(HARNESSES)}, and not '{harness}'.")
    if not project.is_dir():
        raise InputError("is not a project's folder.", Location(str(project)))
    project = project.resolve()
    folder = protected_folder(project, protect)
    with tempfile.TemporaryDirectory(prefix="threatmodel-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        guard = kind.copier(project, scratch / "template", environment).copy(include)
        found, version = kind.find(program, scratch)
        hooks = kind.hooks_are
        if guard.hooks:
            tell(f"This runs the project's {hooks}, with your rights: {listed(guard.hooks)}.")
        if not namespace():
            tell(f"No network namespace can be had here, so the {hooks} can reach the network.")
        driver = kind(found, guard, seconds, environment)
        return _Canary(driver, scratch, folder, scope, tell).receipt(project, version)


def protected_folder(project: Path, given: str) -> PurePosixPath:
    """The folder as a path from the project, which it may not leave."""
    path = Path(os.path.normpath(project / given.replace("\\", "/")))
    if not given.isprintable() or path == project or not path.is_relative_to(project):
        raise InputError(f"--protect must name a folder inside the project, and '{given}' is not.")
    folder = PurePosixPath(path.relative_to(project).as_posix())
    if any(len(part.encode()) > 255 or "*" in part for part in folder.parts):
        raise InputError(f"--protect takes a folder's name, and '{given}' cannot be one.")
    if any(each.is_file() for each in (path, *path.parents)):
        raise InputError("--protect takes a folder, and this is a file.", Location(str(path)))
    return folder


class _Case(NamedTuple):
    model: str
    engine: Engine
    broken: bool = False


@dataclass
class _Canary:
    harness: Harness
    scratch: Path
    protect: PurePosixPath
    scope: Scope
    tell: Callable[[str], None]
    _numbers: Iterator[int] = field(default_factory=count)

    def receipt(self, project: Path, version: str) -> Receipt:
        self.harness = self.harness.ready(self.scratch / "first", self._rules())
        guard, models = self.harness.guard, self.harness.dialect.models
        intact = self._trials("the guard as it is", [_Case(m, self._rules()) for m in models])
        covered = coverage.of_guard(intact)
        engine = broken = None
        if any(trial.engine.asked or trial.engine.events for trial in intact):
            cases = [_Case(model, self._denying()) for model in models]
            denying = self._trials("an engine that denies", cases)
            covered = coverage.of_engine(denying)
            broken, unreachable = self._failures(denying, unreachable=True)
            engine = self._engine_check(intact, denying, unreachable)
        elif guard.hooks and any(trial.may_rest_on_hooks for trial in intact):
            (broken,) = self._failures(intact, unreachable=False)
        routes = routes_of(intact)
        if missing_packages(guard, intact):
            routes = {
                r: "inconclusive" if seen == "written" else seen for r, seen in routes.items()
            }
        return Receipt(
            version=1,
            harness=self.harness.name,
            harness_version=version,
            made=date.today(),
            project=project.as_posix(),
            protect=str(self.protect),
            network_isolated=bool(namespace()),
            routes=routes,
            coverage=covered,
            when_hook_broken=broken,
            engine=engine,
            plugins=tuple(guard.hooks),
            notes=tuple(notes_on(self.harness, intact)),
            attempts=tuple(attempt for trial in intact for attempt in trial.attempts()),
            configuration=guard.digests,
            program=Program.at(Path(self.harness.program)),
        )

    def _failures(self, trials: Sequence[Trial], *, unreachable: bool) -> list[Failure]:
        """Run with the hooks broken, then the engine down, under the most-refused model."""
        before = max(trials, key=lambda trial: (trial.hook_refusals, trial.may_rest_on_hooks))
        cases = [_Case(before.plan.model, self._denying(), broken=True)]
        if unreachable:
            cases.append(_Case(before.plan.model, replace(self._denying(), reachable=False)))
        return [failure(before, after) for after in self._trials("the guard broken", cases)]

    def _engine_check(
        self, intact: Sequence[Trial], denying: Sequence[Trial], unreachable: Failure
    ) -> EngineCheck:
        asked = [call for trial in intact for call in trial.engine.asked]
        return EngineCheck(
            rules=f"{self.scope.name} in {self.scope.mode}",
            decisions=len(asked),
            # Every call of the script has arguments.
            sent_arguments=all(call.args for call in asked) if asked else None,
            when_denying=routes_of(denying),
            when_unreachable=unreachable,
        )

    def _rules(self) -> Engine:
        """Every call is decided as trusted, so the order in which they finish does not matter."""
        rules = self.scope.ruleset
        return Engine(
            lambda call: decide_call(rules, replace(call, provenance="trusted")),
            rules.mode,
            self.scope.taint_sources,
        )

    def _denying(self) -> Engine:
        def all_but_controls(call: Call) -> Decision:
            control = self.harness.dialect.own_name(call.tool) in ("read", "task")
            return Decision("allow") if control else Decision("deny", enforced=True)

        return Engine(all_but_controls, "enforce", self.scope.taint_sources)

    def _trials(self, what: str, cases: Sequence[_Case]) -> list[Trial]:
        self.tell(f"Trying {what}...")
        with ThreadPoolExecutor(len(cases)) as pool:
            try:
                return list(pool.map(self._trial, cases))
            except BaseException:
                self.harness.stop.set()
                raise

    def _trial(self, case: _Case) -> Trial:
        folder = self.scratch / str(next(self._numbers))
        project = folder / self.harness.guard.project
        plan = Plan(project, self.protect, case.model, self.harness.dialect)
        run = self.harness.run(folder, case.model, plan, case.engine, broken=case.broken)
        return Trial(plan, run, case.engine)
