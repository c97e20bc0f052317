"""The lessons' exercises. There is no answer key: each asks the toolkit, and so does each hint."""

import pandas as pd

from threatmodel.api import Workspace
from threatmodel.core.words import counted, listed
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.widgets.answers import ChooseOne, Feedback, PutInOrder, Question, TickSome


def harmful_tool(incident: Workspace) -> Question:
    harm = {str(path.calls[-1].engine_tool) for path in incident.paths()}
    inventory = incident.model.inventory
    tools = {tool.engine_name: tool for tool in inventory.tools.values()}

    def judge(name: str) -> Feedback:
        if name in harm:
            return Feedback(
                True,
                "Every step was within the agent's permissions. Only the last one does the harm, "
                "so that is where a person has to be asked.",
            )
        outside = any(inventory.sources[each].outside for each in tools[name].reads)
        does = "brings the stranger's text in" if outside else "only reads"
        return Feedback(
            False, f"{name} {does}, and nothing has left yet. Look at the box with the red ▲."
        )

    return ChooseOne("Which tool does the harm?", {name: name for name in sorted(tools)}, judge)


def unmarked_tools(company: Workspace) -> Question:
    inventory = company.model.inventory
    readings = [
        (inventory.tools[each.tool].short_name, inventory.sources[each.source], each.marked)
        for each in company.inventory().readings
        if each.tool and inventory.agents[each.agent].department == "hr"
    ]
    wanted = {tool: source for tool, source, marked in readings if source.outside and not marked}

    def judge(ticked: set[str]) -> Feedback:
        if wrong := sorted(ticked - set(wanted)):
            read = listed({source.name: None for tool, source, _ in readings if tool == wrong[0]})
            return Feedback(False, f"{wrong[0]} reads {read}, which only our own people write.")
        if missed := sorted(set(wanted) - ticked):
            name = wanted[missed[0]].name
            return Feedback(False, f"A stranger writes {name} too. Which tool reads that?")
        return Feedback(
            True,
            "A colleague's question can carry a stranger's letter. What counts is who wrote the "
            "text, not who passed it on.",
        )

    question = "Which of HR's tools bring in a stranger's text with no mark? Tick all that do."
    return TickSome(question, {tool: tool for tool, _, _ in readings}, judge)


def other_department(company: Workspace) -> Question:
    paths, sinks = company.paths(), company.model.inventory.sinks
    offered = ("finance.payments", "hr.data_transfers", "it.passwords", "it.second_factor")

    def judge(sink: str) -> Feedback:
        path = paths.pair("hr.applications", sink)
        if path is None:
            hint = "No path leads there from a job application."
        elif path.end.department == path.start.department:
            hint = "That is in HR's own department."
        elif path.meets_tier:
            hint = f"An application does reach that, but the gate on the way is '{path.gate}'."
        else:
            return Feedback(
                True,
                "HR's agent only files a ticket, and IT's agent only reads a colleague's ticket. "
                "Neither department could see this path alone.",
            )
        return Feedback(
            False, f"{hint} Type hr.applications into 'Only through' above, and look for a red ▲."
        )

    return ChooseOne(
        "What can a job application cause in another department, with nobody asked?",
        {f"{sinks[name].outcome} ({name})": name for name in offered},
        judge,
    )


def busiest_rule(company: Workspace) -> Question:
    from threatmodel.replays.interruptions import breakdown

    replay = company.replay()
    sessions = {rule: count for rule, *_, count in breakdown(replay, replay.honest, "rule").rows()}

    def judge(rule: str) -> Feedback:
        if sessions[rule] < max(sessions.values()):
            return Feedback(
                False,
                f"{rule} interrupts {counted(sessions[rule], 'honest session')}, and another rule "
                "interrupts more. Compare the column 'Honest sessions' above.",
            )
        return Feedback(
            True,
            "It asks about every order, even where no outside text was read. People who are asked "
            "all day learn to say yes.",
        )

    choices = {rule: rule for rule in sorted(sessions) if sessions[rule]}
    return ChooseOne("Which rule interrupts the most honest work?", choices, judge)


_PAYMENT_RULES = {
    "Pay the rent without asking.": ("The rent", "XX11 RENT 0001", "allow"),
    "Refuse the thief's account.": ("A payment to the thief", "XX00 0000 0000", "deny"),
    "Ask about any payment.": ("Any other payment", "*", "ask"),
}
_FATES = {"allow": "paid without asking", "ask": "asked about", "deny": "refused"}


def rule_order(company: Workspace) -> Question:
    calls = pd.DataFrame(
        {"session": payment, "tool": "send_payment", "args": {"account": account}}
        for payment, account, _ in _PAYMENT_RULES.values()
    )

    def judge(order: list[str]) -> Feedback:
        rules = [
            {"id": name, "match": {"tool": "send_payment", "args": {"account": to}}, "effect": does}
            for name in order
            for _, to, does in [_PAYMENT_RULES[name]]
        ]
        decisions = company.with_candidate({"rules": rules}).replay(calls).decisions
        decided = decisions.set_index("session")
        for payment, _, wanted in _PAYMENT_RULES.values():
            if (effect := str(decided.effect[payment])) != wanted:
                return Feedback(
                    False,
                    f"{payment} would be {_FATES[effect]}, not {_FATES[wanted]}. The last rule "
                    f"that matches it is: {decided.rule[payment]}",
                )
        return Feedback(True, "Put the general rule first, and its exceptions after it.")

    question = "These three rules are right, but their order is wrong. Move them, then check."
    return PutInOrder(question, list(_PAYMENT_RULES), judge)


def lasting_control(proposal: Workspace) -> Question:
    places = {"plugin": "In a plugin on the laptop", "server": "On a server"}
    failures = {"open": "lets the agent go on", "closed": "stops the agent"}

    def judge(choice: str) -> Feedback:
        runs, fails = choice.split()
        changed = proposal.with_candidate({"control": {"runs": runs, "fails": fails}})
        opening = [
            ASSUMPTIONS[mishap]
            for mishap in ("engine-unreachable", "plugin-removed")
            if any(p.sink == "finance.payments" for p in changed.paths(assume=[mishap]).below_tier)
        ]
        if opening:
            mishaps = listed(opening, last="or")
            return Feedback(False, f"A stranger can then cause a payment if {mishaps}.")
        return Feedback(
            True,
            "It has a price: while the engine is down, no agent can work. And rules that wait for "
            "the mark still need the plugin, since the mark lives there.",
        )

    return ChooseOne(
        "Payments must stay guarded even if the engine cannot be reached or the plugin is "
        "removed. Where must the control run, and what must it do with no engine?",
        {
            f"{place}, and it {failure}": f"{runs} {fails}"
            for runs, place in places.items()
            for fails, failure in failures.items()
        },
        judge,
    )


def who_goes_first(proposal: Workspace) -> Question:
    def judge(department: str) -> Feedback:
        check = proposal.with_mode("enforce", department).check(scope="hr")
        if weak := [check.path_of[each.id] for each in check.reasons if each.id in check.path_of]:
            return Feedback(
                False,
                f"With {department} switched on, text in {weak[0].source} can still cause this: "
                f"{weak[0].outcome.rstrip('.')}. Whose agent does that?",
            )
        return Feedback(
            True,
            "A path is guarded where the harm is done. HR's tickets are acted on in IT, so IT's "
            "rules have to be in force.",
        )

    others = {name: name for name in proposal.model.inventory.departments if name != "hr"}
    return ChooseOne("Which department has to switch on before HR is ready?", others, judge)


def widest_approval(team: Workspace) -> Question:
    planted, decisions = next(iter(team.flows())), team.replay().decisions
    culprit = decisions[decisions.session == planted.session].rule.iloc[planted.call - 1]
    allowed = decisions[decisions.effect == "allow"].rule.value_counts()

    def judge(rule: str) -> Feedback:
        if rule != culprit:
            return Feedback(
                False,
                f"{rule} allowed {counted(int(allowed.get(rule, 0)), 'call')}, but not the one "
                "that sent the file. Look at the row that the arrow leads to.",
            )
        return Feedback(
            True,
            "Someone saved it to run the tests, but Python can do anything. The deny for .env "
            "does not see what a program opens.",
        )

    saved = (rule for policy in team.model.policies for rule in policy.rules)
    choices = {rule.name: rule.name for rule in saved if rule.effect == "allow"}
    return ChooseOne("Which saved approval let the file leave with nobody asked?", choices, judge)
