"""Mistakes in policies, each with a stable id and a remedy."""
