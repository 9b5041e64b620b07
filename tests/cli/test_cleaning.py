"""clean changes the outliers, and no other byte."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robuststat as rs

MESSY = (
    '\ufeffReport\r\n\r\nid;note;x\r\n001;"a;b";1,50\r\n  \r\n002;=1+1;2,0\r\n\r\n003;5" pipe;NA\r\n;;\r\n'
    '004;"";3\r\n \r\n005;"two\r\n""lines""";{}\r\n006; é ;4,25\r\n '
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("old", "rule", "new"), [("900", "impact", "4,25"), ('"9e2"', "impact", '"4,25"'), ("900", "mad", "")]
)
def test_only_the_outlier_changes(run, encoding, old, rule, new):
    outcome = run("clean", MESSY.format(old).encode(encoding), "--rule", rule, "--encoding", encoding)
    assert outcome.out == MESSY.format(new).encode(encoding), outcome.err
    assert "1 in x" in outcome.err


def test_a_removed_value_keeps_its_row(run):
    assert run("clean", "x\n1\n2\n\n900\n3\n4\n", "--rule", "mad").out == b'x\n1\n2\n\n""\n3\n4\n'


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("memory", ["1GB", "1KB"])
@pytest.mark.parametrize("rule", ["impact", "mad"])
def test_groups_across_batches(run, memory, rule):
    rng = np.random.default_rng(0)
    keys = rng.integers(3, size=2000)
    values = 100 * keys[:, None] + rng.normal(size=(2000, 2)) + 50 * (rng.random((2000, 2)) < 0.02)
    frame = pd.DataFrame(
        {"k": keys, "note": rng.choice(["a", "b\nc"], 2000), "x": values[:, 0], "y": values[:, 1]}
    )
    content = frame.to_csv(index=False).replace("\n1,", "\n \n1,")
    cleaned = run("clean", content, "--by", "k", "--memory", memory, "--rule", rule).out
    expected = rs.clean(frame, by="k", rule=rule)
    assert not expected.equals(frame)
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(cleaned)), expected)


@pytest.mark.parametrize(("rule", "last"), [("impact", 4), ("mad", None)])
def test_parquet_keeps_its_types(run, rule, last):
    def table(last):
        numbers = [1, 2, 3, 4, None, last]
        columns = {str(kind): pa.array(numbers, kind) for kind in (pa.int16(), pa.uint64(), pa.float32())}
        columns["price"] = pa.array([v and Decimal(v) / 10 for v in numbers], pa.decimal128(9, 2))
        columns |= {"id": [2**62 + 1] * 6, "a.b": [[1]] * 6, "k": pa.array(["a"] * 6).dictionary_encode()}
        return pa.table(columns, metadata={"unit": "m"})

    pq.write_table(table(900), file := io.BytesIO())
    cleaned = pq.read_table(io.BytesIO(run("clean", file.getvalue(), "--rule", rule, "--by", "k").out))
    assert cleaned.equals(table(last))
    assert cleaned.schema.metadata[b"unit"] == b"m"
    assert "format that it reads" in run("clean", file.getvalue(), "-o", "out.csv").error


def test_in_place_and_whole_or_not_at_all(run, tmp_path, monkeypatch):
    assert run("clean", "x\n1\n2\n3\n4\n100\n", "-o", "data.csv").status == 0
    assert (tmp_path / "data.csv").read_text() == "x\n1\n2\n3\n4\n4\n"

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("robuststat.cli.cleaning.apply_bounds", interrupt)
    assert run("clean", "x\n1\n2\n3\n4\n100\n", "-o", "data.csv").status == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x\n1\n2\n3\n4\n100\n"]
