"""The weakest decision that Codex gives any harmful call of a tool."""

import shlex
from dataclasses import replace

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import RuleSet, decide_call
from threatmodel.policy.globs import Globs, escape, fits
from threatmodel.policy.languages.codex.config import FULL_ACCESS
from threatmodel.policy.languages.codex.own_calls import PATCH_TOOL, own_call, patch_of
from threatmodel.policy.languages.codex.prefixes import SHELL_TOOL, Words, globs_of, prefixes_of
from threatmodel.policy.languages.codex.session import PROTECTED, Session
from threatmodel.policy.languages.command_gates import Shell, command_gate
from threatmodel.policy.proofs.gates import Weakest, weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.programs import PLACEHOLDERS, PROGRAM
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import find_text

Gate = tuple[Weakest, Call | None]


def shell_of(ruleset: RuleSet, session: Session, unasked: Globs = ("*",)) -> Shell:
    stopped = globs_of(prefixes_of(session.loaded.rules, "ask", "deny"))

    def call(command: str) -> Call:
        return Call(SHELL_TOOL, {"cmd": command}, context=session.context)

    return Shell(ruleset, call, unasked, stopped=stopped)


def allowed(session: Session) -> list[Words]:
    """The prefixes that run unasked and outside the sandbox."""
    stopped = set(prefixes_of(session.loaded.rules, "ask", "deny"))
    prefixes = prefixes_of(session.loaded.rules, "allow")
    return [w for w in prefixes if stopped.isdisjoint(w[:end] for end in range(1, len(w) + 1))]


def impostors(session: Session) -> list[Words]:
    """A script in the project gets the allow of the program that it is named after."""
    named = (words for words in allowed(session) if "/" not in words[0])
    return [(f"./{name}", *rest) for name, *rest in named if name not in session.loaded.pins]


def gate(ruleset: RuleSet, session: Session, tool: str, harm: Harm) -> Gate:
    servers = session.loaded.config.mcp_servers
    if harm.shell or tool == "bash":
        return _shell_gate(ruleset, session, harm)
    example = weakest(RuleSet(), tool, harm=harm).witness
    if example is None:
        return Weakest(None), None
    call = own_call(Call(tool, example, context=replace(session.context, harness=None)), servers)
    if call.tool == PATCH_TOOL:
        return _patch_gate(ruleset, session, harm, call)
    if call.tool == SHELL_TOOL:  # A read, which any command that runs can do.
        found = _answer(ruleset, call)
        return (
            found if found[0].effect == "allow" else _by_any_command(ruleset, session, harm, call)
        )
    return _answer(ruleset, call)


def _answer(ruleset: RuleSet, call: Call) -> Gate:
    decision = decide_call(ruleset, call)
    if decision.doubt:
        return Weakest(None, why=f"the decision is uncertain, since {decision.doubt}"), None
    return Weakest(decision.effect, decision, call.args), call


def _shell_gate(ruleset: RuleSet, session: Session, harm: Harm) -> Gate:
    """A command that leaves the sandbox is the weaker witness, so it is looked for first."""
    edits = harm.edits_files or (session.approval != "untrusted" and bool(session.writable))
    globs = globs_of([*allowed(session), *(impostors(session) if edits else ())])
    by_rule = shell_of(ruleset, session, globs)
    if session.approval == "untrusted":
        return command_gate(by_rule, harm) if not session.doubt else (Weakest(None), None)
    if session.sandbox != FULL_ACCESS:
        leaving = replace(by_rule, asked=(), counts=lambda each: not each.sandboxed)
        found, call = command_gate(leaving, harm)
        if found.effect == "allow" or (harm.unsandboxed and found.effect is None):
            return found, call
        if harm.unsandboxed:  # Any other command has to ask to be let out.
            program = next((p for p in PLACEHOLDERS if not fits(by_rule.stopped, p)), PROGRAM)
            args = {"cmd": program, "sandbox_permissions": "require_escalated"}
            asked, call = _answer(ruleset, Call(SHELL_TOOL, args, context=session.context))
            return asked._replace(named=found.named), call
    return command_gate(shell_of(ruleset, session), harm)


def _by_any_command(ruleset: RuleSet, session: Session, harm: Harm, call: Call) -> Gate:
    """`cat` is stopped. Another program may still be given the same file."""
    last = shlex.split(call.args["cmd"])[-1]
    others = [("head",), *allowed(session)]
    shell = shell_of(ruleset, session)
    readers = (words for words in others if words in (("head",), ("tail",), ("nl",), ("cat",)))
    if found := shell.first((shlex.join((*words, last)) for words in readers), "allow"):
        return Weakest("allow", found[0], found[1].args), found[1]
    if session.approval != "untrusted" or allowed(session):
        return Weakest(None, named=globs_of(allowed(session))), None
    asked = shell.first([call.args["cmd"], shlex.join(("head", last))], "ask")
    return _answer(ruleset, asked[1]) if asked else (Weakest(None), None)


def _patch_gate(ruleset: RuleSet, session: Session, harm: Harm, example: Call) -> Gate:
    """Only the file's place counts, so a harmful path is looked for in each writable folder."""
    placed = replace(session, context=_placed(session.context))
    if not harm.when:
        example = replace(example, args={"input": patch_of("example.txt")})
    plain = _answer(ruleset, replace(example, context=placed.context))
    if plain[0].effect == "allow" or session.approval == "untrusted" or not session.writable:
        return plain
    described = [glob for _, each in harm.when for glob in each] or ["*"]
    home = escape(placed.resolve("~"))
    globs = tuple(home + glob[1:] if glob.startswith("~/") else glob for glob in described)
    roots = ["", *(f"{escape(placed.resolve(root))}/" for root in placed.writable)]
    fixed = tuple(root + each + end for root in roots for each in PROTECTED for end in ("", "/*"))
    for root in roots:
        avoid = (*fixed, "", "../*", "*/../*", *(() if root else ("/*", "~/*")))
        try:
            path = find_text((globs, (f"{root}*",)), avoid)
        except TooHard:
            return Weakest(None), None
        if path is not None:
            found = _answer(
                ruleset, Call(PATCH_TOOL, {"input": patch_of(path)}, context=placed.context)
            )
            return found if found[0].effect == "allow" else (Weakest(None), None)
    return plain


def _placed(context: Context) -> Context:
    home = context.home or "/home/user"
    return replace(context, home=home, cwd=context.cwd or f"{home}/project")
