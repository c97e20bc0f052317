"""Times lint on 500 rules against the plain loop on 15,000 calls.

Run `python -m benchmarks.lint` from the project's folder. It exits 1 if lint takes the longer.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import workload
from benchmarks.plain_loop import loop_seconds
from benchmarks.replay import Report, timed
from benchmarks.workload import Json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    seed = parser.parse_args().seed
    report = Report()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mixed = [rule for step in range(5) for rule in _rules(seed + step)]
        loop = loop_seconds(seed)
        report.line("plain loop, 15,000 calls, 100 rules", f"{loop:.3f} s")
        for job, rules in (("the workload's", mixed), ("all for one tool", _for_one_tool())):
            findings, seconds = timed(lambda rules=rules: _lint(folder, rules))
            report.speed(f"lint, {len(rules)} rules: {job}", seconds, loop, 1)
            checks = Counter(finding["check"] for finding in findings)
            report.line("  findings, and undecided ones", f"{len(findings)}, {checks['undecided']}")
    sys.exit(not report.passed)


def _rules(seed: int) -> list[Json]:
    rules = workload.hundred_rules(random.Random(seed))
    return [{**rule, "id": f"{rule['id']}-{seed}"} for rule in rules]


def _for_one_tool() -> list[Json]:
    """Rules that all overlap, so that none can be set aside by its tool."""
    return [
        {
            "id": f"r{number}",
            "match": {"tool": "write", "args": {"filePath": f"*/team{number % 230}/*.{kind}"}},
            "effect": ("allow", "ask", "deny")[number % 3],
        }
        for number in range(500)
        for kind in [("env", "*")[number % 7 == 0]]
    ]


def _lint(folder: Path, rules: list[Json]) -> list[Json]:
    """The command line in a new process, start-up included."""
    policy = folder / "rules.json"
    policy.write_text(json.dumps(rules, indent=1), encoding="utf-8")
    command = [sys.executable, "-m", "threatmodel", "lint", "--policy", str(policy)]
    done = subprocess.run([*command, "--format", "json"], stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)


if __name__ == "__main__":
    main()
