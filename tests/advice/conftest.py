"""The advice tests build their workspaces as the tests of paths do."""

from tests.paths.conftest import company

__all__ = ["company"]
