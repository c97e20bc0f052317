"""The quick reading of plain lines, against the parser's."""

import random

from threatmodel.policy.languages.claude_code.script import parsed_script, read_script
from threatmodel.policy.languages.codex.scripts import parsed_commands, plain_commands
from threatmodel.policy.languages.plain_lines import plain_steps

PIECES = [
    *("ls", "cd", "git", "time", "if", "if.x", "export", "./a", "/bin/rm", "-f", "-", "--", "2"),
    *("a=b", "=", "==", "a,b", "@x", "0x1", "'a b'", '"a b"', "'a'b", "''", '"#"', "'$x'", '"$x"'),
    *("*.py", "~", "é", "2>&1", "2>/dev/null", ">out", "&&", "&&", "||", "|", ";", "&", "\n"),
]


def test_a_plain_line_is_read_as_the_parser_reads_it():
    chance, plain = random.Random(3), 0
    for _ in range(6000):
        rest = (chance.choice([" "] * 5 + [""]) + p for p in chance.choices(PIECES, k=4))
        line = chance.choice(PIECES[:9]) + "".join(rest)
        if plain_steps(line):
            plain += 1
            assert read_script(line) == parsed_script(line), line
            assert plain_commands(line) == parsed_commands(line), line
    assert plain > 500
