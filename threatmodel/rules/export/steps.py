"""How to load an export into the engine, whatever the engine holds now."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LoadingStep:
    text: str
    requests: tuple[str, ...] = ()
    """Calls of the engine's API. Words in capitals stand for the values that `text` names."""

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "requests": list(self.requests)}


def _create(scope: str, target: str = "") -> str:
    return (
        f'POST /policies {{"company_id": COMPANY_ID, "scope": "{scope}", {target}'
        '"name": DOCUMENT, "slug": DOCUMENT, "content": TEXT}'
    )


# New rules come before old ones go, and modes last, so that a pause half way leaves no scope bare.
STEPS = (
    LoadingStep(
        "Look up the ids, since the engine takes no names: COMPANY_ID, each department's id "
        "(DEPARTMENT_ID), and each agent's id (PERSON_ID) and agent_config.id (AGENT_CONFIG_ID). "
        "Check that the engine has the same departments and agents, nested in the same way. If "
        "it has more, add them to the workspace and export again. Save the list of today's "
        "policies, which is your way back.",
        (
            "GET /departments?company_id=COMPANY_ID",
            "GET /personnel?company_id=COMPANY_ID&type=agent",
            "GET /policies?company_id=COMPANY_ID",
        ),
    ),
    LoadingStep(
        "Create a policy from each document, with the request for its kind of scope. DOCUMENT is "
        "the file's name and TEXT its content. Never leave out the scope: the policy would apply "
        "to the whole company.",
        (
            _create("company"),
            _create("department", '"department_id": DEPARTMENT_ID, '),
            _create("agent", '"agent_config_id": AGENT_CONFIG_ID, '),
        ),
    ),
    LoadingStep(
        "Replace the links of every department and agent: their policies do nothing until they "
        "are linked. POLICY_IDS is a list with the id of its new policy, or an empty list if it "
        "has no document. An old policy may stay in the list only if it is all prose, with no "
        "policy, json or yaml block.",
        (
            'PUT /departments/DEPARTMENT_ID/policies {"policy_ids": POLICY_IDS}',
            'PUT /personnel/PERSON_ID/agent-policies {"policy_ids": POLICY_IDS}',
        ),
    ),
    LoadingStep(
        "Delete each policy in the saved list whose scope is company, unless it is all prose. "
        "To keep its prose, overwrite it without its policy, json and yaml blocks. A company "
        "policy cannot be unlinked or switched off, so its rules apply for as long as they exist.",
        ("DELETE /policies/OLD_POLICY_ID",),
    ),
    LoadingStep(
        "Set MODE and DEFAULT_EFFECT for every scope. Where it has none, send null, which clears "
        "an old value. KIND is company, department or agent, and SCOPE_ID is null, the "
        "DEPARTMENT_ID or the AGENT_CONFIG_ID.",
        (
            'PUT /policies/config {"company_id": COMPANY_ID, "scope": KIND, "scope_id": SCOPE_ID, '
            '"mode": MODE, "default_effect": DEFAULT_EFFECT}',
        ),
    ),
    LoadingStep(
        "Set each workstation agent's variables in the environment where it is started, and "
        "restart it. The launcher sets FABAGENT_FAIL_CLOSED by itself only if the server-wide "
        "policy.mode is enforce. Enforcing a company, a department or an agent does not set it, "
        "and without it every call goes ahead while the engine cannot be reached."
    ),
)
