"""The words of the policy engine and of a threat model. Each tuple runs from least to most."""

from typing import Literal, get_args

Effect = Literal["allow", "ask", "deny"]
Mode = Literal["off", "dry_run", "enforce"]
Provenance = Literal["trusted", "untrusted"]
Origin = Literal["workstation", "backend"]
Severity = Literal["low", "medium", "high", "critical"]
Tier = Literal["automatic", "confirm", "never"]
HarmKind = Literal["machine", "credentials", "repository", "releases", "cloud", "data"]
"""What on or beyond a developer's machine a sink stands for. These have no order."""

EFFECTS: tuple[Effect, ...] = get_args(Effect)
MODES: tuple[Mode, ...] = get_args(Mode)
PROVENANCES: tuple[Provenance, ...] = get_args(Provenance)
ORIGINS: tuple[Origin, ...] = get_args(Origin)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
TIERS: tuple[Tier, ...] = get_args(Tier)
