"""The parts of a shell call: its simple commands, their files, and last the line as a whole."""

import posixpath
import re
from itertools import pairwise

from threatmodel.policy.evaluate import Texts
from threatmodel.policy.languages.claude_code.commands import Command, command_of, spelled
from threatmodel.policy.languages.claude_code.compiling import LINE, READS, WRITES
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.parts import Parts
from threatmodel.policy.languages.claude_code.paths import is_protected, is_within
from threatmodel.policy.languages.claude_code.read_only import sed_is_simple
from threatmodel.policy.languages.claude_code.script import (
    UNKNOWN,
    Script,
    Simple,
    Word,
    read_script,
)
from threatmodel.policy.languages.claude_code.wrappers import (
    Words,
    layers,
    typed,
)
from threatmodel.policy.shell.programs import TooComplex

_SPACES = re.compile(" +")
_REMOVES = re.compile(r"\brm(dir)?\b")
_SHELL = re.compile(r"(.*/)?(ba|z|da|k)?sh")
_SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*")
_JOINS_STREAMS = re.compile(">&|&>")
_CLIMBS_BACK = re.compile(r"(^|/)(?!\.\.?/)[^/]+/\.\.(/|$)")


def add_shell(parts: Parts) -> None:
    if parts.call.tool == "PowerShell":
        parts.doubt("PowerShell is not modelled")
    elif not isinstance(parts.call.args.get("command"), str):
        parts.doubt("the command is not recorded")
    line = _Line(parts, str(parts.call.args.get("command") or ""))
    line.add()
    own = len(parts.found)
    for script in line.removing:
        _Line(parts, script).add()
    parts.handed_over = len(parts.found) - own


def may_hand_over(text: str) -> bool:
    """False if this line or command is sure to give no shell a script that removes files."""
    return "sh" in text and _REMOVES.search(text) is not None


def _script(line: str) -> Script:
    try:
        return read_script(line)
    except TooComplex:
        return Script([Simple((Word(line, line),))], [], "syntax", False, True)


def _squeezed(text: str) -> str:
    return _SPACES.sub(" ", text) if "  " in text else text


def _is_removal(command: Command) -> bool:
    runners = command.words if command.program == "xargs" else command.words[:1]
    return any(word.value.rpartition("/")[2] in ("rm", "rmdir") for word in runners)


def _handed_over(words: Words) -> str:
    """The script of `sh -c`."""
    given = (after for option, after in pairwise(words) if _SCRIPT_OPTION.fullmatch(option.value))
    return next((each.value for each in given if _SHELL.fullmatch(words[0].value)), "")


class _Line:
    def __init__(self, parts: Parts, line: str) -> None:
        self.parts, self.line = parts, line
        self.script = script = _script(line)
        self.tool = "PowerShell" if parts.call.tool == "PowerShell" else "Bash"
        self.pipes = "|" in script.joined or "|&" in script.joined
        self.obstacle = script.obstacle
        self.commands: list[Command] = []
        for simple in script.commands:
            self.commands.append(command := command_of(simple.words))
            if command.runs_commands:
                self.obstacle = self.obstacle or "runs commands"
        self.folder = parts.place.cwd
        self.moves: list[Word] = []
        self.removing: list[str] = []
        """The scripts that it gives to a shell, of those that remove files."""

    def add(self) -> None:
        parts, script, commands, line = self.parts, self.script, self.commands, self.line.strip()
        if script.has_error:
            parts.doubt("we cannot parse the line, and Claude Code has a parser of its own")
        has_files = False
        for at, simple in enumerate(script.commands):
            self._add_command(simple, commands[at])
            has_files = has_files or bool(simple.redirects)
        if self.obstacle or not commands:
            kept = "kept to the project" if parts.settings.blocks_reads else None
            if self.obstacle == "background":
                parts.unopposed |= 1 << len(parts.found)
            self._check(self.obstacle or "syntax", line, kept)
            if script.sets_or_loops and not parts.lifted:
                parts.doubt("in some runs, an assignment or a loop around allowed commands passed")
        elif len(self.moves) > 1 or (self.moves and "git" in [each.program for each in commands]):
            self._check("changes folder", line)
        if len(parts.found) > 1 or not commands or line != commands[0].typed:
            # A rule that spells out the whole line allows it, but not the files of its redirects.
            has_files = has_files and not self.obstacle
            whole = parts.in_words("text", line) if has_files else (("command", line),)
            parts.add(LINE, whole + self._spellings(line), "no objection")

    def _spellings(self, line: str) -> Texts:
        joined = line if self.script.obstacle else self._rejoined()
        if joined == line or "<" in line or ">" in line:
            return (("spelling", _squeezed(joined)),)
        return spelled((_squeezed(joined), _squeezed(line)))

    def _rejoined(self) -> str:
        """The line without its redirects."""
        pieces = [e if isinstance(e, str) else typed(e.words) for e in self.script.joined]
        return " ".join(pieces).replace(" ; ", "; ")

    def _check(self, check: str, text: str, guard: str | None = None) -> None:
        """A part that no rule for a command sees."""
        self.parts.add(self.tool, self.parts.in_words("text", text), check, guard)

    def _add_command(self, simple: Simple, command: Command) -> None:
        program, words, files = command.program, command.words, command.files
        if simple.words:
            removes = program.endswith(("rm", "rmdir")) and self._removes_too_much(words)
            guard = "critical removal" if removes else None
            if not (self.pipes or files.written or program == "sed"):
                self.parts.unopposed |= 1 << len(self.parts.found)
            self.parts.add(self.tool, command.texts, self._allowance(command), guard)
        if may_hand_over(command.typed):
            self._note_removals(words)
        if simple.substituted and self.obstacle:
            return
        if program in ("cd", "pushd", "popd"):
            self._move(words)
        if program in ("cp", "mv") and any(word.value.startswith("-") for word in words):
            self._check("unclear files", typed(words))
        for word in files.read:
            # Where a file is changed too, only the change has to be allowed.
            copied_in = program == "cp" and self._is_outside(word)
            mark = "no objection" if copied_in or word in files.written else None
            self._add_file(READS, word, "in the project", program, mark)
            if copied_in:
                self._add_copied(word)
        for word in files.written:
            self._add_file(WRITES, word, "in the project", program)
        for redirect in simple.redirects:
            writes, word = redirect.writes, redirect.target
            free = "accepted edit" if self.parts.accepts_edits else None
            self._add_file(*((WRITES, word, free) if writes else (READS, word, "in the project")))

    def _note_removals(self, words: Words) -> None:
        for text in filter(_REMOVES.search, map(_handed_over, layers(words))):
            script = _script(text)
            if removes := any(_is_removal(command_of(each.words)) for each in script.commands):
                self.removing.append(text)
            if script.obstacle or "$" in text or not removes:
                self.parts.doubt("Claude Code looks for removals in a script that is not plain")

    def _add_copied(self, word: Word) -> None:
        """It takes an allow for Edit. A deny for Edit only undoes that allow."""
        parts = self.parts
        covering = parts.settings.covering(parts.resolve(word.value, self.folder), parts.place)
        if any((each.tool, each.effect) == ("Edit", "deny") for each in covering):
            self._check("copied in", word.typed)
        else:
            self._add_file(WRITES, word, None, "cp")

    def _allowance(self, command: Command) -> str | None:
        program, words = command.program, command.words
        if program == "cd" and self._stays(words) and words[1].typed[0] not in "~$":
            return "read-only"
        if self.script.plain and (program == "cd" or command.only_reads):
            return "read-only"
        if not (self.parts.accepts_edits and self.script.plain):
            return None
        edits = program == "sed" and sed_is_simple([w.value for w in words[1:]], edits=True)
        return "accepted edit" if edits or program in known("accepted_edits") else None

    def _is_outside(self, word: Word) -> bool:
        place = self.parts.place
        return not self.parts.settings.is_inside(place.resolve(word.value, self.folder), place)

    def _stays(self, words: Words) -> bool:
        cwd = self.parts.place.cwd
        return len(words) == 2 and self.folder == cwd == self.parts.place.resolve(words[1].value)

    def _move(self, words: Words) -> None:
        if self._stays(words):
            return
        target = next((word for word in words[1:] if word.value[:2] not in ("-P", "-L")), None)
        target = target or Word("~", "~")
        self.folder = self.parts.resolve(target.value, self.folder)
        self.moves.append(target)
        self.parts.add_file(READS, self.folder, "in the project")

    def _add_file(
        self, tool: str, word: Word, free: str | None, program: str = "", mark: str | None = None
    ) -> None:
        parts, writes = self.parts, tool == WRITES
        if writes and self.obstacle:
            return
        path = parts.resolve(word.value, self.folder)
        blocks = parts.settings.blocks_writes if writes else parts.settings.blocks_reads
        guard = None
        if blocks and not parts.settings.is_inside(path, parts.place):
            guard = "kept to the project"
        elif (writes or program == "cp") and not parts.lifted:
            named = path if self._follows_the_move() else parts.place.resolve(word.value)
            guard = "protected path" if is_protected(named) else None
        parts.add_file(tool, path, free, guard, mark)
        unclear = (
            UNKNOWN in word.value
            or (".." in word.value and _CLIMBS_BACK.search(word.value))
            or (word.has_glob and (writes or program == "sed"))
            or (not program and word.typed.startswith("~"))
        )
        if unclear:
            self._check("unclear files", word.typed)
        elif self.moves and not self._follows_the_move() and (writes or self._loses_track(word)):
            self._check("changes folder", word.typed)

    def _starts_with_a_clear_move(self) -> bool:
        """Whether it is one line that starts with `cd`, to a path from `/` or `./` with no `..`."""
        if not self.moves or "\n" in self.line:
            return False
        first, target = self.commands[0], self.moves[-1].value
        is_clear = target.startswith(("/", "./")) and ".." not in target.split("/")
        return is_clear and first.program == "cd" and len(first.words) == 2

    def _follows_the_move(self) -> bool:
        """Whether Claude Code is sure of the folder, since nothing runs if the `cd` fails."""
        if not self._starts_with_a_clear_move() or _JOINS_STREAMS.search(self.line):
            return False
        return {each for each in self.script.joined if isinstance(each, str)} == {"&&"}

    def _loses_track(self, word: Word) -> bool:
        """Whether a `cd` keeps Claude Code from telling if a Read deny covers this file."""
        if not self.parts.settings.hides_files or word.value.startswith(("/", "~")):
            return False
        if self._starts_with_a_clear_move():
            self.parts.doubt("Claude Code asks here only if it cannot find the folder of the cd")
        return True

    def _removes_too_much(self, words: Words) -> bool:
        if words[0].value.rpartition("/")[2] not in ("rm", "rmdir"):
            return False
        place = self.parts.place
        for word in words[1:]:
            if re.fullmatch(f"{UNKNOWN}/\\*?", word.value):
                return True
            if word.value and not word.value.startswith("-") and UNKNOWN not in word.value:
                path = place.resolve(word.value, self.folder).removesuffix("/*") or "/"
                if (
                    posixpath.dirname(path) == "/"
                    or path == place.home
                    or is_within(place.cwd, path)
                ):
                    return True
        return False
