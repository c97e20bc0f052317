"""Safer settings for agents that obey only their harness's own rules."""
