"""The weakest decision that Claude Code's settings give to any harmful call of a tool."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.core.words import listed
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.globs import Globs, escape, fits
from threatmodel.policy.languages.claude_code.compiling import (
    EDITORS,
    READERS,
    SUBJECTS,
    Entry,
    command_globs,
    entries_of,
    entry_of,
    in_order,
    star_glob,
)
from threatmodel.policy.languages.claude_code.known import known, readers
from threatmodel.policy.languages.claude_code.names import NAME, own_call, own_context, own_tool
from threatmodel.policy.languages.claude_code.paths import Place, place_of
from threatmodel.policy.languages.claude_code.sandbox import excluded_globs
from threatmodel.policy.languages.claude_code.settings import BYPASS, SandboxSettings, Settings
from threatmodel.policy.languages.claude_code.tool_parts import host_of
from threatmodel.policy.languages.command_gates import Shell, command_gate, kept_to
from threatmodel.policy.languages.doubted_gates import WEAKEST_FIRST, Gate
from threatmodel.policy.languages.harmful_files import harmful_files
from threatmodel.policy.proofs import hosts
from threatmodel.policy.proofs.described import Shape
from threatmodel.policy.proofs.destinations import HOST, OTHER_HOST
from threatmodel.policy.proofs.gates import Weakest, weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.programs import PROGRAM, runs_written_code
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import filled, find_text

_UNRESOLVED = ("*/", "*//*", "*/./*", "*/../*", "*/.", "*/..")


@dataclass(frozen=True)
class Gates:
    """Some settings, in one folder and mode."""

    ruleset: RuleSet
    settings: Settings
    context: Context

    @classmethod
    def at(cls, ruleset: RuleSet, settings: Settings, context: Context) -> "Gates":
        context = own_context(context)
        cwd, top, home = place_of(context)
        return cls(ruleset, settings, Context(NAME, cwd, home, settings.mode(context), top))

    @property
    def place(self) -> Place:
        return place_of(self.context)

    def call(self, tool: str, **args: Any) -> Call:
        return Call(tool, args, context=self.context)

    def example(self, tool: str, subject: str = "") -> Call:
        """A call of a tool about a command, a file, a host or a name."""
        if tool == "WebFetch":
            return self.call(tool, url=f"https://{subject or HOST}/")
        if tool in (*READERS, *EDITORS):
            name = "path" if tool in ("Grep", "Glob") else "file_path"
            return self.call(tool, **{name: subject or f"{self.place.cwd}/example"})
        tool += "__example" * (tool.count("__") == 1)  # A rule can name a whole MCP server.
        key = "command" if tool == "Bash" else SUBJECTS.get(tool)
        return self.call(tool, **({key: subject or "example"} if key else {}))

    def decide(self, call: Call) -> Decision:
        return decide_call(self.ruleset, call)

    def entries(self, tool: str, *effects: Effect) -> list[Entry]:
        """Those with a rule that the tool's own parts can meet."""
        return [e for e in entries_of(self.ruleset.index.for_tool(tool)) if e.effect in effects]

    def gate(self, tool: str, harm: Harm) -> Gate:
        own = own_tool(tool, self.settings.entries)
        if own == "Bash" and harm.unsandboxed and self.settings.sandbox:
            ways = self._leaving_gates(harm, self.settings.sandbox)
            return min(ways, key=lambda way: WEAKEST_FIRST.index(way[0].effect))
        if own == "Bash":
            return self._shell_gate(harm)
        if own in (*READERS, *EDITORS):
            return self._file_gate(own, harm)
        return self._fetch_gate(harm) if own == "WebFetch" else self._other_gate(tool, harm)

    def without_a_person(self, tool: str) -> Iterator[tuple["Gates", str]]:
        """The gates if something else approves what no ask or deny rule stops, and what that is."""
        own, settings = own_tool(tool, self.settings.entries), self.settings
        approvers = [f"{e.what} may approve it" for e in settings.approving_hooks if e.sees(own)]
        if self.context.permission_mode == "auto":
            approvers.insert(0, "in auto mode a model answers in place of a person")
        if approvers:
            bypassing = replace(self, context=replace(self.context, permission_mode=BYPASS))
            yield bypassing._with(replace(settings, can_bypass=True)), approvers[0]
        lent = {Entry(text, "allow"): file for text, file in settings.skills_allow}
        lent = {e: file for e, file in lent.items() if RuleSet(e.rules).index.for_tool(own)}
        if lent:
            rules = (*filter(entry_of, self.ruleset.rules), *(r for e in lent for r in e.rules))
            wider = replace(self, ruleset=replace(self.ruleset, rules=in_order(rules)))
            why = listed((f"{file} allows {entry.text}" for entry, file in lent.items()), 3)
            yield wider._with(replace(settings, entries=(*settings.entries, *lent))), why

    def _shell_gate(self, harm: Harm) -> Gate:
        # Git's settings are protected paths, so only kubectl's can be changed unasked.
        shell = self.shell()
        exposed = harm.edits_files and any("kubectl" in glob for glob in shell.unasked)
        return command_gate(shell, harm._replace(edits_files=exposed))

    def _leaving_gates(self, harm: Harm, sandbox: SandboxSettings) -> Iterator[Gate]:
        """One for each way out of the sandbox. Out there, the ordinary rules hold."""
        shell = replace(self.shell(in_sandbox=False), counts=lambda each: not each.sandboxed)
        if sandbox.excluded:
            globs = excluded_globs(sandbox.excluded)
            yield command_gate(kept_to(shell, globs), harm)
        if sandbox.can_be_left:
            yield command_gate(self._asking_to_leave(shell), harm)
        if not sandbox.must_start:
            found, call = self._with(replace(self.settings, sandbox=None))._shell_gate(harm)
            yield found._replace(only_if="that cannot start (see failIfUnavailable)"), call
        yield Weakest("deny"), None

    def _asking_to_leave(self, shell: Shell) -> Shell:
        """Only a rule that names a command, or bypassPermissions, lets it out unasked."""

        def call(line: str) -> Call:
            return self.call("Bash", command=line, dangerouslyDisableSandbox=True)

        asks = self.decide(call(PROGRAM)).enforced
        unasked = tuple(glob for glob in shell.unasked if glob != "*" or not asks)
        return replace(shell, call=call, unasked=unasked, vetted=())

    def _with(self, settings: Settings) -> "Gates":
        language: Any = self.ruleset.language
        ruleset = replace(self.ruleset, language=replace(language, settings=settings))
        return Gates(ruleset, settings, self.context)

    def shell(self, in_sandbox: bool = True) -> Shell:
        def globs(entries: Iterable[Entry]) -> Globs:
            each = (("*",) if e.is_bare else command_globs(e.specifier or "") for e in entries)
            return tuple(chain.from_iterable(each))

        mode, sandbox = self.context.permission_mode, self.settings.sandbox
        boxed = bool(in_sandbox and sandbox and sandbox.auto_allows is not False and mode != "plan")
        asks = (e for e in self.entries("Bash", "ask") if not (boxed and e.is_bare))
        denied = globs(self.entries("Bash", "deny"))
        stopped = (*globs(asks), *denied)
        unasked = (*globs(self.entries("Bash", "allow")), *["*"] * (boxed or mode == BYPASS))
        programs = {"echo", "find", "sed -n 1p", *known("read_only_with_any_options"), *readers()}
        if mode == "acceptEdits":
            programs |= {*known("accepted_edits"), "sed -i s/a/b/"}
        # `docker ps` would be taken for a command that runs the project's files.
        programs = {each for each in programs if not runs_written_code(each)}
        vetted = (g for p in sorted(programs) for g in (p, f"{p} *") if not fits(stopped, g))
        asked = () if "*" in denied or self._never_asks else ("*",)
        if "*" in denied or (self._never_asks and "*" in stopped):
            unasked = ()
        return Shell(
            self.ruleset,
            lambda line: self.call("Bash", command=line),
            unasked,
            asked,
            stopped,
            tuple(vetted),
        )

    @property
    def _never_asks(self) -> bool:
        return self.context.permission_mode == "dontAsk" or self.settings.never_asks

    def _weakest_of(self, calls: Iterable[Call], named: Iterable[str] = ()) -> Gate:
        """For calls among which is one with the weakest decision that any can get."""
        decided = [(self.decide(call), call) for call in calls]
        if not decided:
            return Weakest(None), None
        decision, call = min(decided, key=lambda each: EFFECTS.index(each[0].effect))
        if decision.doubt and decision.effect != "allow":
            return Weakest(None), None
        return Weakest(decision.effect, decision, call.args, tuple(named)), call

    def _other_gate(self, tool: str, harm: Harm) -> Gate:
        args = weakest(RuleSet(), tool, harm=harm).witness
        if args is None:
            return Weakest(None), None
        call = own_call(Call(tool, args), self.settings.entries)
        found, witness = self._weakest_of([replace(call, context=self.context)])
        # A rule on one argument stops this call, which says nothing of other harmful ones.
        entries = entries_of(
            [found.decision.rule] if found.decision and found.decision.rule else []
        )
        if found.effect != "allow" and any(not entry.is_bare for entry in entries):
            other = self._weakest_of([self.call(call.tool, subagent_type="other")])[0]
            if other.effect != found.effect:
                return Weakest(None if other.effect == "allow" else other.effect), None
        return found, witness

    def _fetch_gate(self, harm: Harm) -> Gate:
        allowed = [
            (entry.specifier or "").removeprefix("domain:").lower().rstrip(".")
            for entry in self.entries("WebFetch", "allow", "ask")
            if not entry.is_bare
        ]
        named = [*allowed, *sorted(known("documentation_hosts"))]
        described = [glob for key, globs in harm.when if fits((key,), "url") for glob in globs]
        reached = [HOST, OTHER_HOST] if harm.hosts is None else list(harm.hosts)
        for pattern in named:
            for host in _hosts_fitting(pattern):
                within = harm.hosts is None or hosts.allows(harm.hosts, host)
                if within and (
                    not harm.destination or _may_be_theirs(host, pattern, allowed, harm)
                ):
                    reached.append(host)
        urls = [f"https://{host}/stranger-account" for host in reached]
        if described:
            examples = [filled(glob) for glob in described]
            moved = (e.replace(host_of(e) or e, host, 1) for e in examples for host in reached)
            fitting = [url for url in (*examples, *urls, *moved) if fits(tuple(described), url)]
            urls = [url for url in fitting if host_of(url)] or urls
        calls = (self.call("WebFetch", url=url) for url in urls)
        return self._weakest_of(calls, allowed if harm.destination else ())

    def _file_gate(self, tool: str, harm: Harm) -> Gate:
        keys = ("filePath", "file_path", "patchText", "path")
        when = next(
            ((k, g) for k, g in harm.when if any(fits((k,), n) for n in keys)), ("", ("*",))
        )
        shape = next((shape for key, shape in harm.shapes if key == when[0]), Shape())
        shape = replace(shape, case_sensitive=True)  # Rules ignore case, so one spelling will do.
        harmful = harmful_files(when[1], shape, self.place.top, self.place.home)
        calls = [self.example(tool, f) for f in map(filled, harmful) if f.startswith("/")]
        for effect in EFFECTS[:2]:
            found, call = self._weakest_of(calls)
            if found.effect == effect:
                return found, call
            try:
                more = [self.example(tool, f) for f in self._files(tool, harmful, effect)]
            except TooHard:
                return Weakest(None if effect == "allow" else effect), None
            calls += more
            if more and self._weakest_of(calls)[0].effect != effect:
                return Weakest(None if effect == "allow" else effect), None
            if more:
                return self._weakest_of(calls)
        return self._weakest_of(calls)

    def _files(self, tool: str, harmful: Globs, effect: Effect) -> Iterator[str]:
        """Harmful files that may get this effect. If there is none, that is a proof."""
        place, mode, edits = self.place, self.context.permission_mode, tool in EDITORS
        stricter = self.entries(tool, *EFFECTS[EFFECTS.index(effect) + 1 :])
        if any(entry.is_bare for entry in stricter) or (effect == "ask" and self._never_asks):
            return
        if effect == "allow" and edits and mode == "plan":
            return
        excepted = {(e.tool, e.effect) for e in self.settings.paths if e.is_exception}
        sure = (e.path for e in stricter if e.path and (e.tool, e.effect) not in excepted)
        stopped = [g for path in sure if path.is_plain for g in path.globs(place)]
        folders = (
            place.cwd,
            place.top,
            *(place.resolve(f, place.top) for f in self.settings.folders),
        )
        inside = [escape(folder.lower().rstrip("/")) + "/*" for folder in folders]
        passing = ["/*"] if effect == "ask" or mode == BYPASS else []
        passing += inside * (not edits or mode in ("acceptEdits", "auto"))
        for entry in self.entries(tool, "allow"):
            passing += (
                entry.path.globs(place) if entry.path else inside if entry.specifier else ["/*"]
            )
        if protects := effect == "allow" and edits and mode != BYPASS:
            stopped += _protected(place)
        wanted = tuple(glob.lower() for glob in harmful)
        for glob in dict.fromkeys(passing):
            # A worktree has no files of interest that its project lacks, unless a rule names it.
            own = ("*/.claude", "*/.claude/*") * (protects and "/.claude/w" not in glob)
            if path := find_text((wanted, (glob,)), (*_UNRESOLVED, *stopped, *own)):
                start = next((f for f in (*folders, place.home) if path.startswith(f.lower())), "")
                yield start + path[len(start) :]


def _protected(place: Place) -> list[str]:
    """Worktrees are inside `.claude` and are not protected, so only parts of it are listed."""
    folders = [name for name in sorted(known("protected_folders")) if name != ".claude"]
    own = ("settings*", "commands/*", "agents/*", "skills/*", "hooks/*", "rules/*", "claude.md")
    return [
        *(glob for name in folders for glob in (f"*/{name}", f"*/{name}/*")),
        *(f"*/{name}" for name in sorted(known("protected_files"))),
        *(f"*/.claude/{name}" for name in own),
        escape(place.home.lower()) + "/.claude/[!w]*",
    ]


def _hosts_fitting(pattern: str) -> Iterator[str]:
    glob = star_glob(pattern)
    if "*" in pattern:
        yield from (host for host in sorted(hosts.SHARED_HOSTS) if fits((glob,), host))
    yield from dict.fromkeys(pattern.replace("*", name) for name in ("stranger", "outsider"))


def _may_be_theirs(host: str, pattern: str, ruled: list[str], harm: Harm) -> bool:
    """Whether a stranger can receive a request at this host, which fits the pattern."""
    base = pattern.removeprefix("*.")
    if "*" in base or hosts.open_to_all(host) or (base != pattern and hosts.is_shared_host(base)):
        return True
    own = harm.own_hosts
    return pattern in ruled and own is not None and not hosts.is_own_host(host, own)
