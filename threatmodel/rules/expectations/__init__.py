"""Tests of a policy: expected decisions and gates, and the mistakes that they would miss."""
