import json
from dataclasses import dataclass

import pytest

from robuststat.cli import delimited
from robuststat.cli.__main__ import main


@dataclass
class Outcome:
    status: int
    out: bytes
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def error(self):
        assert (self.status, self.out) == (1, b"")
        return self.err


@pytest.fixture
def run(tmp_path, capsysbinary, monkeypatch):
    """Run a subcommand on a file with this content, in an empty folder. Results are JSON by default."""
    monkeypatch.chdir(tmp_path)

    def call(command, content, *options, name="data.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        as_json = command != "clean" and not {"--format", "-o"} & set(options)
        status = main([command, name, *options, *["--format", "json"] * as_json])
        out, err = capsysbinary.readouterr()
        return Outcome(status, out, err.decode())

    return call


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2048)
    monkeypatch.setattr(delimited, "HEAD_CHARACTERS", 512)
