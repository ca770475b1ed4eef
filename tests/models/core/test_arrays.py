"""The stable hash of ids."""

import numpy as np
import polars as pl

from models.core.arrays import hash_ids

IDS = pl.Series([f"{number:04}" for number in range(1000)])


def test_hash_ids_is_independent_of_row_position():
    assert hash_ids(IDS.reverse()).tolist() == hash_ids(IDS)[::-1].tolist()
    assert hash_ids(IDS[7:8])[0] == hash_ids(IDS)[7]


def test_hash_ids_is_uncorrelated_with_id_order():
    keys = hash_ids(IDS)
    assert len(set(keys)) == len(IDS)
    assert abs(np.corrcoef(np.argsort(keys), np.arange(len(IDS)))[0, 1]) < 0.1


def test_hash_ids_depends_on_seed():
    assert (np.argsort(hash_ids(IDS, 1)) != np.argsort(hash_ids(IDS, 2))).mean() > 0.9


def test_hash_ids_accepts_empty_series():
    assert len(hash_ids(IDS.clear())) == 0
