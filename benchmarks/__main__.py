"""Run the benchmarks and print one Markdown table, with the worst ratio first."""

import argparse
import sys
from dataclasses import replace

from benchmarks import (
    cli,
    functions,
    groups,
    impatient,
    inference,
    kernel,
    models,
    r,
    regression,
    report,
    sparse,
    summary,
)
from benchmarks.harness import SIZES, STATISTICS, Case, Row, Settings

# Each has cases(settings), and PACKAGES, whose versions the report states.
SUITES = [summary, functions, groups, regression, models, kernel, inference, sparse, impatient, r, cli]


def chosen(names: list[str], settings: Settings) -> list[Case]:
    """The cases whose name contains one of `names`, or all."""
    cases = [case for suite in SUITES for case in suite.cases(settings)]
    return [case for case in cases if any(name in case.name for name in names or [""])]


def measure(case: Case) -> list[Row]:
    """Run a case, and put its group before each row's label."""
    group, label = case.name.split("/", 1)
    return [replace(row, case=f"{group}: {row.case}") for row in case.run(label)]


def main() -> int:
    """Return the exit status."""
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument("--scale", type=float, help="one size, relative to the usual, in place of all three")
    parser.add_argument("--repeats", type=int, default=Settings.repeats, help="timings of each call")
    parser.add_argument("--statistic", choices=STATISTICS, default=Settings.statistic)
    parser.add_argument("--check", action="store_true", help="exit with status 1 if a target is missed")
    options = parser.parse_args()
    if not (options.scale is None or options.scale > 0) or options.repeats < 1:
        parser.error("--scale and --repeats must be positive")
    settings = Settings(1, options.repeats, options.statistic)
    names = [case.name for case in chosen(options.names, settings)]
    for name in options.names:
        if not any(name in other for other in names):
            parser.error(f"no case's name contains {name!r}; see --list")
    if options.list:
        print(*names, sep="\n")
        return 0

    sizes = SIZES if options.scale is None else {f"scale {options.scale:g}": options.scale}
    results: dict[str, list[Row]] = {size: [] for size in sizes}
    for size, scale in sizes.items():
        for case in chosen(options.names, replace(settings, scale=scale)):
            if size in case.sizes or options.scale is not None:
                print(f"{case.name} ({size})", file=sys.stderr)
                rows = measure(case)
                results[size] += [row.when_small() for row in rows] if size == "small" else rows

    main_size = "usual" if options.scale is None else next(iter(sizes))
    print(report.conditions(settings, dict.fromkeys(name for suite in SUITES for name in suite.PACKAGES)))
    print(f"\n{report.table(results, main_size)}")
    misses = sum(row.missed for row in results[main_size])
    print(f"Targets missed: {misses}", file=sys.stderr)
    return int(options.check and misses > 0)


if __name__ == "__main__":
    sys.exit(main())
