"""describe, compare and fit give the library's answers."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import robuststat as rs


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 6000
    x = rng.normal(size=rows)
    y = 1 + 2 * x + rng.normal(size=rows) + 500 * (rng.random(rows) < 0.01)
    y[::50] = np.nan
    keys = {"arm": rng.choice(list("abc"), rows), "site": rng.choice(["p", "q"], rows)}
    return pd.DataFrame(keys | {"x": x, "y": y, "w": rng.integers(1, 4, rows)})


@pytest.fixture(params=["csv", "parquet"])
def content(request, frame):
    return frame.to_csv(index=False) if request.param == "csv" else frame.to_parquet()


def assert_same(rows, expected, rtol=1e-12):
    assert len(rows) == len(expected)
    for name, values in expected.items():
        found = [row[name] for row in rows]
        assert found == (pytest.approx(list(values), rel=rtol) if values.dtype.kind == "f" else list(values))


@pytest.mark.parametrize("rule", ["impact", "mad", "winsorize"])
def test_describe(run, frame, content, rule):
    rows = run("describe", content, "--by", "arm,site", "-c", "x,y", "--rule", rule).rows
    assert_same(
        rows, rs.describe(frame.drop(columns="w"), by=["arm", "site"], rule=rule).to_frame().reset_index()
    )


@pytest.mark.usefixtures("small_batches")
def test_describe_streams_and_says_when_it_approximates(run, frame, content):
    rows = run("describe", content, "--memory", "1KB", "--by", "site").rows
    assert_same(rows, rs.describe(frame, by="site").to_frame().reset_index(), 1e-9)
    outcome = run("describe", content, "--memory", "1KB", "--rule", "winsorize", "-c", "x")
    assert outcome.rows[0]["approximate"]
    assert "1 of 1 results are approximate" in outcome.err


def test_compare(run, frame, content):
    options = ["--by", "arm", "-c", "y", "--confidence", "0.9", "--control"]
    expected = rs.compare(frame[["arm", "y"]], by="arm", control="b").to_frame(0.9).reset_index()
    assert_same(run("compare", content, *options, "b").rows, expected)
    assert "'a', 'b', 'c'" in run("compare", content, *options, "z").error
    assert "--memory" in run("compare", content, *options, "b", "--memory", "1KB").error
    assert len(run("compare", content, "--by", "arm,site", "--control", "a,q", "-c", "y").rows) == 5


def test_compare_points_at_a_misspelt_arm(run):
    content, options = "arm,y\n" + "a,1\nb,2\na,3\nb,5\n" * 3, ["--by", "arm", "--control", "a"]
    assert "misspelt" not in run("compare", content, *options).err
    assert "misspelt: '', 'A'." in run("compare", content + "A,2\n,4\n", *options).err


def test_fit(run, frame, content):
    formula = "y ~ x + site + C(w)"
    expected = rs.lm(formula, frame, weights="w", cov_type="cluster", groups="arm").to_frame()
    assert_same(run("fit", content, formula, "--weights", "w", "--cluster", "arm").rows, expected, 1e-7)
    expected = pd.concat(
        rs.lm("y ~ x", part).to_frame().assign(arm=arm) for arm, part in frame.groupby("arm")
    )
    assert_same(run("fit", content, "y ~ x", "--by", "arm").rows, expected, 1e-7)


def test_fit_takes_a_weight_function_by_name(run, frame, content):
    expected = rs.lm("y ~ x", frame, weight_function="huber").to_frame()
    assert_same(run("fit", content, "y ~ x", "--weight-function", "huber").rows, expected, 1e-7)
    assert "'tukey'" in run("fit", content, "y ~ x", "--weight-function", "tucky", "--by", "arm").error


def test_fit_reads_only_its_columns_and_refuses_strays(run):
    content = "the y,x,other\n" + "".join(f"{2 * i + i % 2},{i},{i or 'oops'}\n" for i in range(12))
    assert run("fit", content, "`the y` ~ x").rows[1]["estimate"] == pytest.approx(2, abs=0.05)
    assert "'oops'" in run("fit", content, "`the y` ~ other").error
    assert "'oops'" in run("fit", content, "`the y` ~ .").error
    assert "'z'" in run("fit", content, "x ~ z").error


def test_fit_reports_groups_that_fail(run):
    outcome = run(
        "fit", "k,x,y\nb,1,\n" + "".join(f"a,{i},{i + i % 2}\n" for i in range(9)), "y ~ x", "--by", "k"
    )
    assert {row["k"] for row in outcome.rows} == {"a"}
    assert "Left out 1 group(s)" in outcome.err


def test_text_stays_text(run):
    content = "=key,@x\n=1+1,-1\n-5,-2\n\x1b[2J,3\n"
    rows = list(
        csv.reader(io.StringIO(run("describe", content, "--by", "=key", "--format", "csv").out.decode()))
    )
    assert [row[:2] for row in rows] == [
        ["'=key", "column"],
        ["-5", "'@x"],
        ["\x1b[2J", "'@x"],
        ["'=1+1", "'@x"],
    ]
    assert rows[1][4:7] == ["-2.0", "-2.0", ""]
    assert rb"\x1b[2J" in run("describe", content, "--by", "=key", "--format", "table").out


def test_json_has_no_nan_or_infinity(run):
    [row] = run("describe", "x\n1\ninf\n", "--rule", "none").rows
    assert (row["count"], row["raw_mean"], row["std"]) == (2, None, None)


def test_output_files(run, tmp_path):
    assert run("describe", "x\n1\n", "-o", "out.json").status == 0
    assert (tmp_path / "out.json").read_text().startswith('[\n{"column": "x"')
    assert "is the input" in run("describe", "x\n1\n", "-o", "data.csv").error
    assert "folder does not exist" in run("describe", "x\n1\n", "-o", "no/out.csv").error
    assert "Cannot read 'no.csv'" in run("describe", None, name="no.csv").error
    assert "--by names the column 'k'" in run("describe", "x\n1\n", "--by", "k").error
