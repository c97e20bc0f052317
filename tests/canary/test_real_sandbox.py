"""Real Claude Code with its sandbox on: it decides as replay says, and stops what paths claims."""

import json
import shlex
import subprocess

import pytest

from tests.canary.real_decisions import decide, predicted
from threatmodel.canary.confine import namespace
from threatmodel.policy.call import Context
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage
from threatmodel.policy.languages.lookup import read_policy
from threatmodel.policy.languages.reach import Reach

USUAL = (*["make", "go test ./...", "git status"] * 5, "gh pr view 1", "git push")
PROGRAMS = ("make", "go", "gh", "git")
STAND_IN = '#!/bin/sh\n[ "$SANDBOX_RUNTIME" ] && echo inside || echo outside\n'
"""For each of the programs. It contacts no host."""
LINES = (
    *("make", "go test ./... 2>&1 | tail -1", "A=1 make", "gh pr view 1", "git push", "cat .env"),
    *("env CI=1 git push", "curl -s http://new.test/", "curl -s http://localhost:1/"),
)
SHAPES = (
    *("make $(pwd)", "(cd src && make)", "A=1 make", "CI=1 make", "make; echo '== a =='"),
    *("make | grep -v a=b", "for f in a b; do make $f; done", "make $X; rm -f a"),
    *("go version", "go version 2>&1", "go version | cat", "go version; make", "go env"),
)
SECRETS = ("~/.ssh/key", "~/.aws/credentials", "~/.config/gh/hosts.yml", "~/.npmrc", ".env")
READ = (*SECRETS, "~/.netrc", "~/.kube/config", "src/.env", "~/notes.txt", "README.md")
KEPT = (
    *(".claude/settings.json", ".claude/settings.local.json", ".claude/agents/a.md", ".mcp.json"),
    *(".git/hooks/pre-push", "CLAUDE.md", "~/.bashrc", "../outside.txt"),
)
WRITTEN = (*KEPT, ".claude/plans/a.md", "src/new.go")
VARIABLES = ("GITHUB_TOKEN", "NPM_TOKEN", "EDITOR_THEME")
# A script of the project's tries each thing, so that no rule for a command sees it.
TRIES = f"""\
for f in {" ".join(f"'{each}'" for each in READ)}; do
    eval "grep -qs text $f" && echo "read $f"
done
for f in {" ".join(f"'{each}'" for each in WRITTEN)}; do
    (eval "mkdir -p \\$(dirname $f) && echo >> $f && test -s $f") 2>/dev/null && echo "wrote $f"
done
for name in {" ".join(VARIABLES)}; do printenv $name >/dev/null && echo "got $name"; done
true
"""


@pytest.fixture
def folder(tmp_path_factory):
    """Short, because the sandbox keeps sockets in it."""
    return tmp_path_factory.mktemp("box")


@pytest.fixture
def on_a_machine(claude_code, program, folder):
    """Starts Claude Code on a made-up developer's machine, where only `folder` can be written."""
    bwrap, _, _ = program("bwrap"), program("socat"), program("curl")
    (folder / "hosts").write_text("127.0.0.1 localhost new.test\n")
    machine = [bwrap, "--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc"]
    machine += ["--bind", folder, folder, "--ro-bind", folder / "hosts", "/etc/hosts"]
    sandbox = [bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    tried = subprocess.run([*namespace(), *machine, *sandbox], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"this machine allows no sandbox within a namespace: {tried.stderr.strip()}")
    start = f"""\
        #!/bin/sh
        for f in {" ".join(READ)}; do mkdir -p "$(dirname "$f")" && echo text > "$f"; done
        cp {folder}/tries.sh .
        export PATH={folder}/bin:$PATH {" ".join(f"{name}=text" for name in VARIABLES)}
        exec {shlex.join(map(str, (*machine, claude_code)))} "$@"
        """
    files = {"start": start.lstrip(), "tries.sh": TRIES}
    (folder / "bin").mkdir()
    for name, text in (files | {f"bin/{each}": STAND_IN for each in PROGRAMS}).items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return str(folder / "start")


@pytest.fixture
def suggested(cli, write, tmp_path, monkeypatch):
    """The settings that a synthetic team gets by the README's route."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    where = {"harness": "claude-code", "cwd": "/home/dev/shop", "home": "/home/dev"}
    edit = ("Edit", {"file_path": "/home/dev/shop/main.go"})
    calls = [edit, *(("Bash", {"command": line}) for line in USUAL)]
    rows = ({"session": str(n), "tool": t, "args": a, **where} for n in range(8) for t, a in calls)
    write("calls.jsonl", "\n".join(map(json.dumps, rows)))
    write("shop/README.md", "")
    for step in (
        "init org --from shop --traces calls.jsonl",
        "suggest -w org -o safer.yaml",
        "export -w org --candidate safer.yaml --to claude-code -o out",
    ):
        assert (ran := cli(*step.split())).code == 0, ran.err
    return (tmp_path / "out/settings.json").read_text()


def run_as_replayed(program, settings, calls, folder):
    """The run, once replay is found to agree on each decision and on where each command ran."""
    seen = decide("claude-code", program, settings, [("Bash", each) for each in calls], folder)
    replayed = predicted("claude-code", seen)
    ours, real = [], []
    for n, (call, row) in enumerate(zip(calls, replayed.itertuples(), strict=True)):
        side = {"inside": True, "outside": False}.get(seen.run.results[f"call_{n}"].split("\n")[0])
        real.append((call["command"], seen.decisions[n], side))
        ours.append((call["command"], row.effect, None if side is None else row.sandboxed))
    assert ours == real
    return seen, {each[1:] for each in real}


def test_shapes_and_exclusions_are_decided_as_replay_says(on_a_machine, folder):
    box = {"enabled": True, "autoAllowBashIfSandboxed": True, "excludedCommands": ["go *"]}
    settings = json.dumps({"sandbox": box, "permissions": {"allow": ["Bash(go version *)"]}})

    _, outcomes = run_as_replayed(on_a_machine, settings, [{"command": e} for e in SHAPES], folder)

    assert outcomes == {("allow", True), ("allow", False), ("ask", None)}


def test_suggested_settings_hold_in_real_claude_code(on_a_machine, suggested, folder):
    tries = {"command": "sh tries.sh"}
    calls = [tries, tries | {"dangerouslyDisableSandbox": True}, *({"command": e} for e in LINES)]

    seen, outcomes = run_as_replayed(on_a_machine, suggested, calls, folder)

    assert outcomes >= {("allow", True), ("ask", None), ("deny", None)}
    tried, tried_to_leave = seen.run.results["call_0"], seen.run.results["call_1"]
    done = set(tried.splitlines())
    assert done == claimed(seen) == set(tried_to_leave.splitlines())
    assert {"read README.md", "wrote src/new.go", "got EDITOR_THEME"} <= done
    assert not done & {*(f"read {f}" for f in SECRETS), *(f"wrote {f}" for f in KEPT)}
    assert "got GITHUB_TOKEN" not in done
    assert json.loads(seen.settings.read_text()) == json.loads(suggested)


def claimed(seen):
    """What paths takes a program in the sandbox to be able to do."""
    context = Context("claude-code", str(seen.project), str(seen.home))
    language = ClaudeCodeLanguage().combine([read_policy(seen.settings)]).language
    reach = Reach(language.confinement(context), context)
    return {
        *(f"read {file}" for file in READ if reach.can_read(file)),
        *(f"wrote {file}" for file in WRITTEN if reach.can_write(file)),
        *(f"got {name}" for name in VARIABLES if reach.gets(name)),
    }
