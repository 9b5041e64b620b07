"""The command as a program: pipes, signals, exit statuses and the manual's examples."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from robuststat.cli.__main__ import main

COMMAND = [sys.executable, "-m", "robuststat.cli"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"], capture_output=True, check=True
    )
    assert b"--weights" in done.stdout
    assert not re.search(rb"numpy|pyarrow|duckdb", done.stderr)


@pytest.mark.parametrize(
    "options", ["--memory lots", "--delimiter ab", "--encoding hex", "--skip -1", "--rule x"]
)
def test_wrong_usage(options, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["describe", "data.csv", *options.split()])
    assert f"argument {options.split()[0]}" in capsys.readouterr().err


def test_missing_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "pip install 'robuststat[cli]'" in run("describe", "x\n1\n").error


def test_progress_only_on_a_terminal(run, monkeypatch):
    assert run("describe", "x\n1\n").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Reading: 100%" in run("describe", "x\n1\n").err


def test_broken_pipe_is_quiet():
    with subprocess.Popen([*COMMAND, "describe", "-"], **PIPES) as child:
        child.stdout.close()
        child.stdin.write(b"x\n1\n")
        child.stdin.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 143)])
def test_a_signal_leaves_nothing_behind(tmp_path, number, status):
    def allow_interrupts():  # a background job inherits them switched off
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command, environment = (
        [*COMMAND, "clean", "-", "-o", tmp_path / "out.csv"],
        os.environ | {"TMPDIR": str(tmp_path)},
    )
    with subprocess.Popen(command, env=environment, preexec_fn=allow_interrupts, **PIPES) as child:  # noqa: PLW1509
        child.stdin.write(b"1\n" * 500_000)  # more than a pipe holds, so the child is at work afterwards
        child.stdin.flush()
        child.send_signal(number)
        assert (child.communicate(timeout=20)[1], child.returncode) == (b"", status)
    assert not list(tmp_path.iterdir())


def test_the_manual(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    (tmp_path / "trial.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(examples) >= 4
    for line, shown in examples:
        script = f'robuststat() {{ {shlex.join(COMMAND)} "$@"; }}; {line}'
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stderr + done.stdout == shown
