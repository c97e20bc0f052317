"""Next steps as they are taken in a notebook, for messages that name a command or a flag."""

import re

_IN_A_NOTEBOOK = {
    r"Give --force to replace it": "Choose another name, or add overwrite=True to replace it",
    r"'threatmodel paths --ladder'": "workspace.ladder()",
    r"'threatmodel replay --since ([\d-]+)'": r"workspace.replay(since='\1')",
    r"threatmodel explain --session (\S+)": r"workspace.explain_session('\1')",
    r"'threatmodel (diff|draft)'": r"workspace.\1(...)",
    r"'threatmodel (disagreements|export|flows|lint|paths|replay|suggest|traces)'": (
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
    r"--budget ([\d.]*\d)": r"budget=\1",
    r"raise --most": "ask for more with fixes(most=...)",
    r"add -o FILE": "use .save('FILE.yaml')",
}


def for_notebook(message: str) -> str:
    if " -" not in message and "'threatmodel " not in message:
        return message
    for on_command_line, in_notebook in _IN_A_NOTEBOOK.items():
        message = re.sub(on_command_line, in_notebook, message)
    return message
