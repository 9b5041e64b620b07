"""Run the benchmarks and print a Markdown table for each group of cases."""

import argparse
import sys
from dataclasses import replace

from benchmarks import cli, groups, impatient, inference, kernel, r, regression, report, sparse, summary
from benchmarks.harness import STATISTICS, Row, Settings

# Each has cases(settings), and PACKAGES, whose versions the report states.
SUITES = [summary, groups, regression, kernel, inference, sparse, impatient, r, cli]


def main() -> int:
    """Return the exit status."""
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument(
        "--scale", type=float, default=Settings.scale, help="input size; 10 is ten times the usual"
    )
    parser.add_argument("--repeats", type=int, default=Settings.repeats, help="timings of each call")
    parser.add_argument("--statistic", choices=STATISTICS, default=Settings.statistic)
    parser.add_argument("--check", action="store_true", help="exit with status 1 if a target is missed")
    options = parser.parse_args()
    if not options.scale > 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be positive")
    settings = Settings(options.scale, options.repeats, options.statistic)

    cases = [case for suite in SUITES for case in suite.cases(settings)]
    for name in options.names:
        if not any(name in case.name for case in cases):
            parser.error(f"no case's name contains {name!r}; see --list")
    cases = [case for case in cases if any(name in case.name for name in options.names or [""])]
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0

    groups: dict[str, list[Row]] = {}
    for case in cases:
        print(case.name, file=sys.stderr)
        group, label = case.name.split("/", 1)
        groups.setdefault(group, []).extend(case.run(label))

    print(report.conditions(settings, dict.fromkeys(name for suite in SUITES for name in suite.PACKAGES)))
    misses = [
        replace(row, case=f"{group}: {row.case}")
        for group, rows in groups.items()
        for row in rows
        if row.missed
    ]
    if misses:
        print(f"\n### Missed targets, worst first\n\n{report.table(misses)}")
    for group, rows in groups.items():
        print(f"\n### {group}\n\n{report.table(rows)}")
    print(f"Targets missed: {len(misses)}", file=sys.stderr)
    return int(options.check and bool(misses))


if __name__ == "__main__":
    sys.exit(main())
