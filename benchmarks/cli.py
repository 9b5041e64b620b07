"""The command on CSV files: `describe` beside programs that only read 1 GB, and the others beside pandas."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import NOT_TENFOLD, STATISTICS, Case, Row, Settings, contest

PACKAGES = ["robuststat", "pyarrow", "duckdb"]
ROWS = 16_500_000  # of an id, a key with 1,000 values and five measurements: 1 GB
TABLE = """SELECT i AS id, 'site' || hash(i) % 1000 AS site, round(100 * random(), 3) AS a,
    exp(3 * random()) AS b, (1000 * random())::INT AS c, round(1e4 * random(), 2) AS d,
    round(random(), 5) AS e FROM range(?) AS numbers(i)"""
OURS = "from robuststat.cli.__main__ import main\nassert main(sys.argv[1:]) == 0"
READERS = {
    "PyArrow, only reading": "import pyarrow.csv\nfor _ in pyarrow.csv.open_csv(sys.argv[1]): pass",
    "DuckDB, only reading": "import duckdb\nfor _ in duckdb.read_csv(sys.argv[1]).to_arrow_reader(): pass",
}
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
MODES = {"in memory": ["--memory", "100GB"], "streamed": ["--memory", "1KB"]}
MODES |= {f"{mode}, 1,000 groups": [*options, "--by", "site"] for mode, options in MODES.items()}

# Each runs on a twentieth of the file, beside a script that gives the ordinary answer.
READ = "import pandas\ntable = pandas.read_csv(sys.argv[1], engine='pyarrow')\n"
COMMANDS = {
    "clean": (
        ["-o", "{folder}/clean.csv"],
        "x = table.select_dtypes('number')\n"
        "table[x.columns] = x.clip(x.quantile(0.05), x.quantile(0.95), axis=1)\n"
        "table.to_csv(sys.argv[1] + '.clean', index=False)",
    ),
    "compare": (
        ["--by", "site", "--control", "site0", "--columns", "b"],
        "from scipy.stats import ttest_ind_from_stats as test\n"
        "arms = table.groupby('site')['b'].agg(['mean', 'std', 'count'])\n"
        "test(*arms.T.to_numpy(), *arms.iloc[0], equal_var=False)",
    ),
    "fit": (
        ["b ~ a + c + d"],
        "from statsmodels.formula.api import rlm\nrlm('b ~ a + c + d', table).fit()",
    ),
}


def write_table(path: Path, rows: int) -> None:
    """Write the input."""
    import duckdb

    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false; SELECT setseed(0)").fetchall()
        database.sql(TABLE, params=[rows]).write_csv(str(path))


def run(code: str, *arguments: str | Path) -> tuple[float, float]:
    """Return a fresh process's seconds, start-up included, and its peak resident MB. Linux only."""
    start = time.perf_counter()
    command = [sys.executable, "-c", f"import sys\n{code}\n{PEAK}", *arguments]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, int(output.split()[-1]) * 1024 / 1e6


def _describe(settings: Settings, label: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, "table.csv"), max(round(ROWS * settings.scale), 100))
        calls = {mode: partial(run, OURS, "describe", path, *options) for mode, options in MODES.items()}
        calls |= {peer: partial(run, code, path) for peer, code in READERS.items()}
        rounds = [{name: call() for name, call in calls.items()} for _ in range(settings.repeats)]
    seconds, peak = (
        {name: STATISTICS[settings.statistic]([found[name][i] for found in rounds]) for name in calls}
        for i in (0, 1)
    )
    for mode in MODES:
        for peer in READERS:
            yield Row(f"{label}, {mode}", "s", seconds[mode], None, peer, seconds[peer], 1 / 1.5)
        peer = next(iter(READERS))
        yield Row(f"{label}, {mode}, peak memory", "MB", peak[mode], None, peer, peak[peer])


def _command(name: str, settings: Settings, label: str) -> list[Row]:
    options, script = COMMANDS[name]
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, "table.csv"), max(round(ROWS * settings.scale / 20), 8000))
        ours = partial(run, OURS, name, path, *(option.format(folder=folder) for option in options))
        peers = {"a script with pandas": (partial(run, READ + script, path), None)}
        return contest(label, ours, peers, settings, threaded=False)


def cases(settings: Settings) -> Iterator[Case]:
    """Every measurement of this suite."""
    yield Case("command line/describe", partial(_describe, settings), NOT_TENFOLD)
    for name in COMMANDS:
        yield Case(f"command line/{name}, 50 MB", partial(_command, name, settings))
