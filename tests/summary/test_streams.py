import copy
import datetime
import json
import pickle
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robuststat as rs
from robuststat.summary import stream_format

FIELDS = ("count", "missing", "mean", "raw_mean", "std", "lower", "upper", "n_low", "n_high")
STORED = Path(__file__).parent / "states" / "stream-1.bin"
SIZE = 400_000


def spoil(rng, x, garbage):
    bad = rng.random(len(x)) < 0.04
    x[bad] = garbage(bad.sum()) if callable(garbage) else garbage
    return x


KINDS = {
    "sentinel": lambda rng: spoil(rng, rng.normal(size=SIZE), 9999),
    "gross": lambda rng: spoil(rng, rng.normal(size=SIZE), lambda n: rng.uniform(100, 1000, n)),
    "gross, both sides": lambda rng: spoil(
        rng, rng.normal(size=SIZE), lambda n: rng.choice([-1, 1], n) * 10 ** rng.uniform(2, 6, n)
    ),
    "lognormal": lambda rng: rng.lognormal(0, 1.5, SIZE),
    "offset": lambda rng: spoil(rng, rng.normal(size=SIZE), -150) + 1e9,
    "drift": lambda rng: spoil(rng, rng.normal(size=SIZE) + np.linspace(0, 30, SIZE), 5000),
    "mostly zero": lambda rng: spoil(rng, rng.lognormal(3, 1, SIZE), 1e8) * (rng.random(SIZE) < 0.1),
    "counts": lambda rng: spoil(rng, rng.poisson(40_000, SIZE).astype(float), 0),
    "extreme": lambda rng: spoil(
        rng, 1e-150 * rng.normal(size=SIZE), lambda n: rng.choice([-np.inf, 1e300], n)
    ),
    "no gap": lambda rng: spoil(rng, rng.normal(size=SIZE), lambda n: rng.normal(0, 100, n)),
}


def streamed(x, chunk, rule="impact"):
    stream = rs.StreamingSummary(rule)
    for start in range(0, len(x), chunk):
        stream.update(x[start : start + chunk])
    return stream


def sharded(x, rng):
    shards = [streamed(part, 10_000) for part in np.array_split(x, 16)]
    return reduce(rs.StreamingSummary.merge, [shards[i] for i in rng.permutation(16)])


def error(stream, x, rule="impact"):
    """The larger error of the mean and the std, in stds."""
    ours, exact = stream.result(), rs.describe(x, rule=rule)
    assert ours.count == exact.count
    return max(abs(ours.mean - exact.mean), abs(ours.std - exact.std)) / exact.std


ORDERS = {
    "small chunks": lambda x, rng: streamed(x, 700),
    "large chunks": lambda x, rng: streamed(x, 150_000),
    "sorted": lambda x, rng: streamed(np.sort(x), 20_000),
    "sorted down": lambda x, rng: streamed(np.sort(x)[::-1], 3000),
    "shards": sharded,
    "sorted shards": lambda x, rng: sharded(np.sort(x), rng),
    "garbage first": lambda x, rng: streamed(
        x[np.argsort(np.abs(x - np.median(x)) < 8 * rs.std(x), stable=True)], 9000
    ),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_gives_the_in_memory_answer(kind, order):
    rng = np.random.default_rng([list(KINDS).index(kind), list(ORDERS).index(order)])
    x = KINDS[kind](rng)
    stream = ORDERS[order](x, rng)
    assert error(stream, x) <= (0.02 if kind == "no gap" else 0.001)
    assert stream.result().approximate or error(stream, x) < 1e-6
    assert len(stream.to_bytes()) <= 64_000


@pytest.mark.parametrize("chunk", [700, 9000, 30_000])
@pytest.mark.parametrize("below", [0.1, 0.5])
def test_real_data_are_not_fused_with_the_garbage_before_them(below, chunk):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        garbage = np.where(rng.random(16_000) < below, -1, 1) * rng.uniform(100, 1e5, 16_000)
        x = 1e4 + np.r_[garbage, rng.normal(size=SIZE)]
        assert error(streamed(x, chunk), x) <= 0.001


def test_countless_tight_clusters_do_not_coarsen_the_buckets():
    rng = np.random.default_rng(0)
    x = spoil(rng, np.round(rng.normal(0, 300, SIZE)) + rng.normal(0, 1e-6, SIZE), 1e6)
    assert error(streamed(x, 60_000), x) < 1e-9
    assert error(streamed(x, 60_000, "winsorize"), x, "winsorize") < 0.001


@pytest.mark.parametrize(
    "rule", ["mad", "winsorize", None, rs.ImpactClipping(side="upper", safeguards=False)], ids=str
)
def test_other_rules_stream(rule):
    x = KINDS["gross"](np.random.default_rng(0))
    assert error(streamed(x, 50_000, rule), x, rule) < 0.001


@pytest.mark.parametrize(
    "rule", ["impact", "mad", "winsorize", None, rs.ImpactClipping(safeguards=False)], ids=str
)
@pytest.mark.parametrize("size", [1, 3, 20, 2000, 60_000])
def test_few_values_or_few_distinct_ones_are_exact(rule, size):
    for seed in range(8):
        rng = np.random.default_rng([size, seed])
        x = rng.normal(size=size) * np.where(rng.random(size) < 0.03, 80, 1)
        x = np.round(x / 2) if size > 4992 or seed % 2 else x
        x[1::17] = np.nan
        ours, exact = streamed(x, 777, rule).result(), rs.describe(x, rule=rule)
        assert not ours.approximate
        for field in FIELDS:
            assert_allclose(getattr(ours, field), getattr(exact, field), rtol=1e-9, atol=1e-12)


def test_a_result_disturbs_nothing_and_says_when_it_is_approximate():
    x = KINDS["no gap"](np.random.default_rng(0))
    stream = rs.StreamingSummary()
    for part in np.split(x, 10):
        result = stream.update(part).result()
    assert result.mean == streamed(x, SIZE // 10).result().mean
    assert "approximate" in repr(result)


def test_an_empty_stream():
    with pytest.warns(RuntimeWarning, match="empty"):
        result = rs.StreamingSummary().merge(rs.StreamingSummary()).result()
    assert result.count == 0
    assert np.isnan(result.mean)


def sales(rows=30_000):
    rng = np.random.default_rng(0)
    shop = np.sort(
        rng.choice(np.array(["n", "s", "e", None], object), rows, p=[0.9, 0.05, 0.03, 0.02]).astype(str)
    )[::-1]
    amount = rng.normal(50, 5, rows) + 1e4 * (rng.random(rows) < 0.01)
    return {
        "shop": [None if s == "None" else str(s) for s in shop],
        "amount": amount,
        "items": rng.poisson(3, rows),
    }


def test_the_columns_of_a_matrix():
    X = np.ma.masked_less(np.random.default_rng(0).standard_t(3, (20_000, 11)).astype("f4"), -4)
    ours, exact = streamed(X, 9000).result(), rs.describe(X, 0)
    for field in FIELDS:
        assert_allclose(getattr(ours, field), getattr(exact, field), rtol=1e-9)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("by", [None, "shop", ["shop", "items"]], ids=str)
def test_frames_and_groups_through_merge_and_a_file(library, by, tmp_path):
    frame = library.DataFrame(sales())
    first = rs.StreamingSummary().update(frame[:9000], by=by).update(frame[9000:12_000], by=by)
    rs.StreamingSummary().update(frame[12_000:][["items", "amount", "shop"]], by=by).save(tmp_path / "rest")
    ours, exact = first.merge(rs.StreamingSummary.load(tmp_path / "rest")).result(), rs.describe(frame, by=by)
    assert type(ours.to_frame()) is type(ours.mean if by else frame) is type(frame)
    assert repr(ours) == repr(exact)
    assert_allclose(np.array(ours.to_frame()["std"]), np.array(exact.to_frame()["std"]), rtol=1e-9)


@pytest.mark.parametrize(
    "keys",
    [
        [2**62 + 1, 2**62],
        [np.inf, np.nan],
        [b"b", b"a"],
        np.array(["2020-01-02", "NaT"], "M8[ns]"),
        np.array([5, 3], "m8[s]"),
        [datetime.date(2020, 1, 2), None],
        pd.Series(pd.to_datetime(["2021", "2020"], utc=True)),
    ],
    ids=repr,
)
def test_keys_survive_saving(keys):
    stream = rs.StreamingSummary().update([1, 2], by=keys)
    result = rs.StreamingSummary.from_bytes(stream.to_bytes()).update([3, 6], by=keys).result()
    assert_array_equal(result.mean, rs.mean([2, 4], by=keys))


def test_copies_are_independent_and_keep_the_rule():
    rule = rs.MadRemoval(0.01, stats.t(5), "clip")
    stream = rs.StreamingSummary(rule).update(np.arange(5000.0))
    for twin in (
        pickle.loads(pickle.dumps(stream)),
        copy.copy(stream),
        type(stream).from_bytes(stream.to_bytes()),
    ):
        assert twin.result().upper == stream.result().upper
        assert twin.merge(stream).merge(twin).result().count == 20_000
    assert stream.result().count == 5000


def test_updates_from_many_threads():
    stream = rs.StreamingSummary()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.update, np.arange(200_000.0).reshape(40, -1)))
    assert_allclose([stream.result().count, stream.result().mean], [200_000, 99_999.5])


def test_the_stored_stream_of_version_1_opens():
    result = rs.StreamingSummary.load(STORED).result()
    assert result.groups.tolist() == ["long", "short", None]
    assert_array_equal(result.count["x"], [5000, 5, 1])
    assert_array_equal(result.missing["x"], [0, 1, 0])
    assert_allclose(result.mean["x"], [(4998 * 4999 / 2 + 4998) / 5000, 2.8, 7])


def test_every_kind_of_damage_is_a_clear_error(tmp_path):
    data, rng = STORED.read_bytes(), np.random.default_rng(0)
    flipped = [
        data[:i] + bytes([data[i] ^ 4]) + data[i + 1 :]
        for i in (*range(60), *rng.integers(len(data), size=60))
    ]
    for bad in (b"", b"x,y\n1,2\n", data[:10], data[:30], data[:-1], data + b"\0", *flipped):
        (tmp_path / "state").write_bytes(bad)
        with pytest.raises(ValueError, match=r"state' is (damaged|not a saved)"):
            rs.StreamingSummary.load(tmp_path / "state")


def resealed(body):
    return bytes(body) + struct.pack("<I", zlib.crc32(body))


def test_impossible_content_with_a_right_checksum_is_refused():
    body, start = bytearray(STORED.read_bytes()[:-4]), len(stream_format.MAGIC)
    numbers = start + 12 + struct.unpack_from("<Q", body, start + 4)[0]
    assert json.loads(body[start + 12 : numbers])["lengths"][0] == 3
    for place, value in [(0, 1e9), (1, -1), (5, np.nan), (18, np.inf), (20, 0.5), (22, -1)]:
        bad = body.copy()
        struct.pack_into("<d", bad, numbers + 8 * place, value)
        with pytest.raises(ValueError, match="damaged"):
            rs.StreamingSummary.from_bytes(resealed(bad))
    struct.pack_into("<I", body, start, 2)
    with pytest.raises(ValueError, match="version 2"):
        rs.StreamingSummary.from_bytes(resealed(body))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    rs.StreamingSummary().update([1, 2]).save(tmp_path / "state")

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        rs.StreamingSummary().update([5]).save(tmp_path / "state")
    assert [path.name for path in tmp_path.iterdir()] == ["state"]
    assert rs.StreamingSummary.load(tmp_path / "state").result().mean == 1.5


def test_what_does_not_fit_is_refused_and_changes_nothing():
    stream = rs.StreamingSummary().update([1, 2, 3])
    for call, message in [
        (lambda: stream.update(np.ones((2, 2))), "holds one series"),
        (lambda: stream.update([1], by=["a"]), "by 1 key"),
        (lambda: stream.update(["a"]), "text"),
        (lambda: stream.merge(rs.StreamingSummary("mad")), "has the rule"),
        (lambda: rs.StreamingSummary(type("Own", (), {"bounds": min})()), "cannot stream"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert stream.result().count == 3
