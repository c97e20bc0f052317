"""Next steps as a notebook or the app takes them, for messages that name a command or a flag."""

import os
import re

EXAMPLE_PREFIX = "threatmodel-example-"
"""Starts the name of the temporary folder that the lessons run on."""

_IN_A_NOTEBOOK = {
    r"Give --force to replace it": "Choose another name, or add overwrite=True to replace it",
    r"'threatmodel paths --ladder'": "workspace.ladder()",
    r"'threatmodel replay --since ([\d-]+)'": r"workspace.replay(since='\1')",
    r"threatmodel explain --session (\S+)": r"workspace.explain_session('\1')",
    r"'threatmodel (diff|draft)'": r"workspace.\1(...)",
    r"'threatmodel (disagreements|export|flows|lint|mechanisms|paths|replay|suggest|traces)'": (
        r"workspace.\1()"
    ),
    r"'threatmodel init DIR'": "tm.create_workspace('DIR')",
    r"name one with -w": "open one with tm.load('DIR')",
    r"; try --mode enforce": "; try replay(mode='enforce')",
    r"or give --taint-source": "or give replay(taint_sources=[...])",
    r"see --format csv": "see .decisions",
    r"Try another with --permission-mode": "Try another with replay(permission_mode=...)",
    r"(Name (?:them|your own|its own rules|a policy)) with --policy(?: FILE)?": (
        r"\1 with tm.from_policies(...)"
    ),
    r"run again with --confirm VALUE": "run again with confirm=[VALUE]",
    r"you --confirm them": "you name them in confirm=[...]",
    r"add --confirm (\S+)": r"add confirm=['\1']",
    r"--prompts ([\d.]*\d)": r"prompts=\1",
    r"--budget ([\d.]*\d)": r"budget=\1",
    r"raise --most": "ask for more with fixes(most=...)",
    r"add -o FILE": "use .save('FILE.yaml')",
}
_IN_THE_APP = {
    r"Give --force to replace it": "Choose another name",
    r"'threatmodel diff'(?: or 'threatmodel check --candidate')?": "Compare, in the Simulator tab",
    r"'threatmodel paths'": "The Paths tab",
    r"'threatmodel export'": "Export in the Simulator tab",
    r": 'threatmodel draft' writes one from traces": " on the Home tab",
    r"Name a workspace with -w, or add": "Add",
    r"; try --mode enforce": "; choose enforce in the Simulator tab",
    r",? or give --taint-source": ", or mark them in the Simulator tab",
    r"Name a policy with --policy, or link one": "Link a policy",
    r": see --format csv| Try another with --permission-mode\.": "",
    r" To change these: --cwd, --home and --permission-mode\.": "",
    r"Name (?:them|your own|its own rules) with --policy(?: FILE)?": (
        "Link the files under 'policies' in organization.yaml"
    ),
    r"Check each, then run 'draft --confirm -o FILE'": "Ask IT to check and confirm each",
    # The app has no place for the rest, so it says who can run them.
    r"'threatmodel [^']+'": r"\g<0> (a command for IT)",
}


def in_the_app() -> bool:
    return "VOILA_REQUEST_URL" in os.environ


def for_notebook(message: str) -> str:
    return _reworded(_without_example_folder(message), _IN_A_NOTEBOOK)


def for_widget(message: str) -> str:
    return _reworded(message, _IN_THE_APP) if in_the_app() else for_notebook(message)


def _reworded(message: str, steps: dict[str, str]) -> str:
    if " -" not in message and "'threatmodel " not in message:
        return message
    for on_command_line, here in steps.items():
        message = re.sub(on_command_line, here, message)
    return message


def _without_example_folder(message: str) -> str:
    """The participant's folder has the same files under the same names."""
    if EXAMPLE_PREFIX not in message:
        return message
    from tempfile import gettempdir

    temporary = "|".join(map(re.escape, (os.path.realpath(gettempdir()), gettempdir())))
    return re.sub(rf"(?:{temporary})[/\\]{EXAMPLE_PREFIX}\w+[/\\]", "", message)
