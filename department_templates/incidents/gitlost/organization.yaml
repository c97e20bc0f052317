# GitLost, a demonstration by Noma Labs in July 2026, modelled from their account.
# The policy engine did not run there, and no call was checked. The model's own guardrail is
# left out: a small change of wording got past it.
version: 1
organization: GitLost, July 2026
mode: enforce
