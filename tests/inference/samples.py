"""The frame that the tests of `lm` share."""

import numpy as np
import pandas as pd


def sample(rows=80, seed=2):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "z": rng.uniform(1, 9, rows),
            "g": np.resize(["a", "b", "c"], rows),
            "w": rng.uniform(0.5, 3, rows),
            "shop": rng.integers(0, 12, rows),
        }
    )
    data["y"] = 1 + 2 * data.x - data.z + 3 * (data.g == "b") + rng.normal(size=rows)
    return data
