"""The docs are true: their commands and snippets run, in order, in a fresh example workspace."""

import re
import shlex
from pathlib import Path

import pytest

from threatmodel.cli.main import build_app
from threatmodel.policy.languages.engine.fences import fences
from threatmodel.workspace.example import create_example

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page_file", PAGES, ids=lambda path: path.name)


def text_of(path):
    return path.read_text(encoding="utf-8")


def runnable(path):
    return [block for block in fences(text_of(path)) if block.language in ("console", "python")]


def commands(block):
    """Each `$ ` line as arguments, a file to redirect to, and the exit code that it promises."""
    for line in "\n".join(block.body).replace("\\\n", " ").splitlines():
        if line.startswith("$ "):
            program, *words = shlex.split(line[2:], comments=True)
            assert program == "threatmodel", line
            words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
            yield words, target, int(found[1]) if (found := re.search(r"exits (\d)", line)) else 0


@pytest.mark.parametrize("page_file", list(filter(runnable, PAGES)), ids=lambda path: path.name)
def test_every_command_and_snippet_runs(page_file, cli, write, tmp_path):
    create_example(tmp_path)
    names = {}
    for block in runnable(page_file):
        if block.language == "python":
            exec(compile("\n" * block.line + "\n".join(block.body), page_file, "exec"), names)
            continue
        for words, target, code in commands(block):
            run = cli(*words)
            assert run.code == code, (words, run.err)
            if target:
                write(target, run.out.encode())


@each_page
def test_every_link_leads_somewhere(page_file):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page_file)):
        path = page_file.parent / target if target else page_file
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = text_of(PAGES[0])
    assert [path.name for path in PAGES[1:] if f"docs/{path.name}" not in readme] == []


def test_every_command_is_documented():
    everything = "".join(map(text_of, PAGES))
    names = [command.callback.__name__ for command in build_app().registered_commands]
    assert [name for name in names if f"threatmodel {name}" not in everything] == []
