"""The quick reading of plain lines, against the parser's."""

import random
from itertools import product

from threatmodel.policy.languages.claude_code.script import parsed_script, read_script
from threatmodel.policy.languages.codex.scripts import parsed_commands, plain_commands
from threatmodel.policy.languages.opencode.commands import parsed_scan, scan
from threatmodel.policy.languages.plain_lines import plain_steps

PIECES = [
    *("cat", "cd", "git", "time", "if", "if.x", "export", "./a", "/bin/rm", "-f", "-", "--", "2"),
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
            assert scan(line) == parsed_scan(line), line
    assert plain > 500


def test_a_redirect_belongs_to_the_command_that_the_parser_gives_it_to():
    joints = [
        f"{redirect} {each} " for redirect in ("", " 2>&1") for each in ("&&", "||", "|", ";")
    ]
    for between in product(joints, repeat=3):
        line = "a{}cd b{}c 'd'{}e >/dev/null".format(*between)
        assert plain_steps(line) and scan(line) == parsed_scan(line), line
