"""Tests of holdout splits, folds and samples."""

import numpy as np
import polars as pl

from models.ensemble.splits import Splitter
from tests.models.examples import offset_to_date

ROW_INDEX = np.arange(300)
CUSTOMER_INDEX = ROW_INDEX // 2
ALL_ROWS = np.ones(300, bool)
SPLITTER = Splitter(
    pl.DataFrame(
        {
            "customer_id": CUSTOMER_INDEX.astype(str),
            "as_of": [offset_to_date(n) for n in range(300)],
        }
    ),
    0,
)


def test_holdout_is_latest_fifth():
    holdout_mask, is_by_date = SPLITTER.split_holdout(ALL_ROWS, [ROW_INDEX % 5 == 0])
    assert is_by_date
    assert ROW_INDEX[holdout_mask].tolist() == list(range(240, 300))


def test_holdout_is_by_customer_if_latest_rows_lack_positives():
    holdout_mask, is_by_date = SPLITTER.split_holdout(ALL_ROWS, [ROW_INDEX < 50])
    assert not is_by_date
    assert holdout_mask[:50].sum() == 10


def test_folds_are_stratified_and_grouped_by_customer():
    folds = SPLITTER.assign_folds(ROW_INDEX < 280, [ROW_INDEX < 18], 3)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[:18]).tolist() == [6, 6, 6]
    assert set(folds[280:]) == {-1}


def test_sample_is_grouped_by_customer():
    mask = SPLITTER.sample_rows(ALL_ROWS, 101)
    assert mask.sum() == 100
    assert (mask[::2] == mask[1::2]).all()
