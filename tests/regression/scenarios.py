"""Kinds of regression data, each with the rows that an oracle would know to be clean."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FRESH_ROWS = 1500


def gaussian(rng, rows, columns):
    return rng.normal(size=(rows, columns))


def lognormal(rng, rows, columns):
    return rng.lognormal(size=(rows, columns))


def correlated(rng, rows, columns):
    return rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns)) + 0.2 * gaussian(rng, rows, columns)


def mixed_units(rng, rows, columns):
    return (gaussian(rng, rows, columns) + 50) * np.logspace(-6, 6, columns)


def factor(rng, rows, columns):
    """Two continuous columns, and dummies for levels that get rarer."""
    shares = 0.75 ** np.arange(columns - 1)
    level = rng.choice(columns - 1, rows, p=shares / shares.sum())
    return np.c_[gaussian(rng, rows, 2), level[:, None] == np.arange(1, columns - 1)]


def counts(rng, rows, columns):
    return rng.poisson(0.6, (rows, columns)).astype(float)


@dataclass(frozen=True)
class Scenario:
    """`share` of the rows are damaged. Lengths are in noise sd for y, and in column sd for X."""

    rows: int = 400
    columns: int = 8
    features: object = gaussian
    noise: str = "normal"
    share: float = 0.0
    label: tuple = (0, 0)  # the range of the shift in y
    stretch: float = 1  # of X, after y was made
    good_stretch: float = 1  # of as many other rows, before y is made
    cluster: float = 0  # distance of a tight cluster
    cell: float = 0  # the value written into one cell of each damaged row
    limit: float = 1.25  # on the excess error, as a multiple of the oracle's

    def draw(self, seed):
        rng = np.random.default_rng([seed, self.rows, self.columns])
        X = self.features(rng, self.rows + FRESH_ROWS, self.columns)
        coef = rng.normal(size=self.columns) / np.maximum(X.std(0), 1e-300)
        sd, bad = 0.4 * (X @ coef).std(), round(self.share * self.rows)
        X[self.rows - max(bad, self.rows // 25) : self.rows] *= self.good_stretch
        if self.cluster:
            way = rng.normal(size=self.columns)
            X[:bad] = 0.15 * X[:bad] + self.cluster * way / np.linalg.norm(way)
        target = 3 + X @ coef
        noise = {
            "normal": rng.normal(size=self.rows),
            "t3": rng.standard_t(3, self.rows),
            "gamma": rng.gamma(1.5, size=self.rows) - 1.5,
            "uniform": rng.uniform(-1.7, 1.7, self.rows),
            "fan": rng.normal(size=self.rows) * (0.5 + np.abs(X[: self.rows, 0])) / 1.4,
            "rounded": np.round(target[: self.rows] / sd / 2 + rng.normal(size=self.rows) / 2) * 2
            - target[: self.rows] / sd,
        }[self.noise]
        noise[:bad] *= 0.15 if self.cluster else 1
        y = target[: self.rows] + sd * noise
        y[:bad] += sd * rng.uniform(*self.label, bad)
        X[:bad] *= self.stretch
        if self.cell:
            X[np.arange(bad), rng.integers(self.columns, size=bad)] = self.cell
        clean = np.arange(self.rows) >= (bad if self.is_damaged else 0)
        return X[: self.rows], y, clean, X[self.rows :], target[self.rows :]

    @property
    def is_damaged(self):
        return any(self.label) or self.stretch != 1 or bool(self.cell)

    def ratio(self, fit, seeds):
        """The mean excess error of `fit(X, y)` over that of tuned ridge on the clean rows."""
        errors = np.zeros(2)
        for seed in seeds:
            X, y, clean, fresh, target = self.draw(seed)
            oracle = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-5, 4, 28))).fit(X[clean], y[clean])
            errors += [np.mean((model.predict(fresh) - target) ** 2) for model in (fit(X, y), oracle)]
        return errors[0] / errors[1]


SCENARIOS = {
    "clean": Scenario(),
    "clean, 15 rows": Scenario(15, 3),
    "clean, 8 rows": Scenario(8, 1),
    "clean, square": Scenario(50, 45),
    "clean, 3,000 rows of rare levels": Scenario(3000, 20, factor),
    "clean, lognormal features": Scenario(features=lognormal),
    "clean, rounded labels": Scenario(noise="rounded"),
    "clean, uniform noise": Scenario(noise="uniform"),
    "clean, fan-shaped noise": Scenario(noise="fan"),
    "skewed noise": Scenario(noise="gamma"),
    "heavy-tailed noise": Scenario(noise="t3", limit=0.8),
    "good leverage rows": Scenario(good_stretch=20),
    "good and bad leverage rows": Scenario(share=0.05, good_stretch=20, stretch=20, limit=1.5),
    "8 rows, one outlier": Scenario(8, 1, share=1 / 8, label=(10, 40), limit=1.6),
    "8 rows, two features, one outlier": Scenario(8, 2, share=1 / 8, label=(20, 60), limit=2),
    "20 rows, three outliers": Scenario(20, 3, share=0.15, label=(10, 40), limit=1.5),
    "15% labels": Scenario(share=0.15, label=(8, 50)),
    "40% labels": Scenario(share=0.4, label=(12, 50)),
    "huge labels": Scenario(share=0.05, label=(1e100, 1e200)),
    "5,000 rows, 20% labels": Scenario(5000, share=0.2, label=(8, 50)),
    "80 features": Scenario(700, 80, share=0.1, label=(10, 50)),
    "wide": Scenario(50, 200, correlated, share=0.06, label=(10, 50), limit=1.4),
    "correlated": Scenario(features=correlated, share=0.1, label=(8, 50)),
    "mixed units": Scenario(features=mixed_units, share=0.1, label=(8, 50)),
    "factor": Scenario(600, features=factor, share=0.15, label=(8, 50)),
    "count features": Scenario(features=counts, share=0.1, label=(8, 50)),
    "bad leverage rows": Scenario(share=0.08, stretch=50),
    "one stretched row": Scenario(200, 30, share=1 / 200, stretch=1000),
    "sentinel cells": Scenario(share=0.1, cell=-9999),
    "huge cells": Scenario(share=0.05, cell=1e300),
    "sentinel cells in counts": Scenario(features=counts, share=0.05, cell=9999),
    "sentinel cells in a factor": Scenario(600, features=factor, share=0.03, cell=99),
    "far cluster": Scenario(share=0.25, cluster=15, label=(30, 30)),
    "near cluster of 10%": Scenario(share=0.1, cluster=4, label=(10, 10)),
    "near cluster of 20%": Scenario(500, 10, share=0.2, cluster=5, label=(12, 12)),
    "nearer cluster of 20%": Scenario(share=0.2, cluster=3, label=(10, 10)),
    "near cluster of 30%": Scenario(share=0.3, cluster=5, label=(15, 15)),
    "near cluster of 40%": Scenario(share=0.4, cluster=5, label=(15, 15)),
    "nearer cluster of 30%": Scenario(share=0.3, cluster=3, label=(8, 8)),
    "cluster of 35%, 3,000 rows": Scenario(3000, 20, share=0.35, cluster=6, label=(15, 15)),
    "cluster of 30%, correlated": Scenario(features=correlated, share=0.3, cluster=5, label=(15, 15)),
    "harmless cluster of 30%": Scenario(share=0.3, cluster=5),
    "near cluster and gross labels": Scenario(2000, share=0.2, cluster=5, label=(10, 14)),
}


def dirty(rows=120, columns=4, share=0.1, seed=0):
    """X, y and the true slopes, 1 to `columns`. The intercept is 5, and the first labels are far too high."""
    rng = np.random.default_rng(seed)
    X, coef = gaussian(rng, rows, columns), np.arange(1.0, columns + 1)
    y = 5 + X @ coef + 0.3 * rng.normal(size=rows)
    y[: round(share * rows)] += rng.uniform(20, 100, round(share * rows))
    return X, y, coef
