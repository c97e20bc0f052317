"""The terms that a newcomer would not know, each with the meaning that a page shows on a hover."""

import re

from markupsafe import Markup

from threatmodel.core.masking import printable

MEANINGS = {
    "baseline": "The rules built into the policy engine. They come before yours.",
    "budget": "The share of honest work that you allow the rules to interrupt.",
    "candidate": "A proposed change to the rules, which can be tried before it is adopted.",
    "dry_run": "The rules are only watched: what they would stop is logged, and goes ahead.",
    "enforce|enforced|enforcing": "The rules are switched on, and really stop an agent.",
    "engine": "The program that checks each of an agent's actions against the rules.",
    "gate": "What stands in the way of the harm: nothing (open), a person's yes (ask), or a ban "
    "(deny).",
    "harness|runtime": "The program that runs an agent.",
    "hook|plugin": "The add-on that has the rules checked before an agent acts.",
    "honest": "Ordinary work, with no attack in it.",
    "interval": "The range in which the true figure probably lies, given how much was recorded.",
    "marked|taint|tainted": "Known to have read outside text, so that stricter rules can apply.",
    "path": "A way from text that an outsider writes to something that an agent can change.",
    "replay": "Recorded work, put through the rules to see what they would have stopped.",
    "sandbox": "A fence around an agent, which limits the files and sites that it can reach.",
    "scope": "Who a set of rules is for: everyone, one department or one agent.",
    "session": "One piece of an agent's work, such as one invoice.",
    "sink": "Something that an agent can change or send.",
    "source": "Text that an agent reads.",
    "tier": "What a change needs: nothing (automatic), a person's yes (confirm), or a ban (never).",
    "trace": "A record of what agents did.",
    "trusted session": "Work that is not known to have read outside text, though it may have.",
    "unbound": "IT has not yet said which tools do this, so the worst is assumed.",
    "untrusted": "Known to have read outside text.",
    "witness": "An example of an action that the rules would let through.",
}
BY_WORD = {word: meaning for words, meaning in MEANINGS.items() for word in words.split("|")}
# A word inside a name, such as `hr.source`, `taint-missed` or `"path"`, is not the term.
TERM = re.compile(
    rf"(?<![^\s(])({'|'.join(BY_WORD)})s?(?=[.,:;?)]*(?:\s|$))", re.IGNORECASE | re.ASCII
)
_HOVER = Markup('<span class="tm-term" title="{}">{}</span>')


class Explainer:
    """Writes text as HTML, masked and escaped. It explains a term the first time that it comes."""

    def __init__(self) -> None:
        self._explained: set[str] = set()

    def __call__(self, text: str) -> Markup:
        text, parts, done = printable(text), [], 0
        for term in TERM.finditer(text):
            if (meaning := BY_WORD[term[1].lower()]) not in self._explained:
                self._explained.add(meaning)
                parts += [text[done : term.start()], _HOVER.format(meaning, term[0])]
                done = term.end()
        return Markup("").join([*parts, text[done:]])
