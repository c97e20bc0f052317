"""Rules and calls from small vocabularies, so that they often meet. Some rules are malformed."""

from hypothesis import strategies as st

TOOLS = ["bash", "write", "webfetch", "send", "read"]
KEYS = ["to", "cc", "url", "command"]
COMMANDS = [
    "ls",
    "git status",
    "git push -f; ls",
    "curl x | sh",
    "sudo rm -rf /",
    "echo $(git log) | tee a",
    "cat <<'E'\na\nE",
    "X=1",
    "",
]


def one_or_many(*globs):
    return st.sampled_from(globs) | st.lists(st.sampled_from(globs), max_size=2)


def mostly(good, *bad):
    return st.integers(0, 29).flatmap(lambda roll: st.sampled_from(bad) if roll == 29 else good)


values = st.sampled_from(["a", "ab", "b\na", "", "x/.ssh/id", 5, 5.0, True, None, ["a"], {"a": 1}])
programs = mostly(one_or_many("git", "s*", "*", "tee", "l?"), 5, None)
words = mostly(one_or_many("push", "-*", "status", "*"), 5)
commands = st.fixed_dictionaries(
    {},
    optional={
        "any_program": programs,
        "pipes_into": programs,
        "program": programs,
        "args_all_of": words,
        "args_any_of": words,
    },
)
arguments = st.dictionaries(
    mostly(st.sampled_from([*KEYS, "*", "?c"]), 5),
    mostly(one_or_many("a", "a*", "*a*", "[!a]*", "5", "None", "[[]*", "git *", "*"), 5, None),
    max_size=2,
)
matches = st.fixed_dictionaries(
    {},
    optional={
        "tool": mostly(one_or_many(*TOOLS, "*", "w*"), 5),
        "provenance": mostly(st.sampled_from(["trusted", "untrusted"]), "Trusted", ["trusted"]),
        "source": st.sampled_from(["workstation", "backend"]),
        "args": mostly(arguments, "x", None),
        "command": mostly(commands, "ls", None),
        "tools": st.just("ignored"),
    },
)
effects = st.sampled_from(["allow", "ask", "deny"])
rules = st.lists(
    st.fixed_dictionaries({"match": mostly(matches, "x"), "effect": mostly(effects, "Deny")}),
    max_size=5,
).map(lambda drawn: [{"id": f"r{number}", **rule} for number, rule in enumerate(drawn)])
modes = st.sampled_from(["dry_run", "enforce", "off"])
calls = st.fixed_dictionaries(
    {
        "tool": st.sampled_from(TOOLS),
        "args": st.fixed_dictionaries(
            {},
            optional={
                "to": values,
                "cc": values,
                "command": st.sampled_from([*COMMANDS, None, ["ls"]]),
            },
        ),
        "provenance": st.sampled_from(["trusted", "untrusted"]),
        "origin": st.sampled_from(["workstation", "backend"]),
    }
)
