"""Holdout splits, folds and samples of inspections that do not depend on the row order."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from models.core.arrays import BoolArray, IntArray, hash_ids, to_day_numbers

HOLDOUT_FRACTION = 0.2
MIN_CLASS_COUNT_PER_SPLIT = 5


class Splitter:
    """Splits inspections (`customer_id`, `as_of`). Every mask has shape (inspections,)."""

    def __init__(self, inspections: pl.DataFrame, seed: int) -> None:
        self._days = to_day_numbers(inspections["as_of"])
        # Each row's customer, indexed in a pseudo-random order that depends on the ids and `seed`.
        hashes = hash_ids(inspections["customer_id"], seed)
        self._customer_indexes: IntArray = np.unique(hashes, return_inverse=True)[1]

    def split_holdout(
        self, mask: BoolArray, positive_masks: Sequence[BoolArray]
    ) -> tuple[BoolArray, bool]:
        """Return about `HOLDOUT_FRACTION` of the rows in `mask`, and whether the split is by date.

        The holdout is the latest rows. If its size would be far from that fraction, or either
        side would have too few rows of a class, it is a stratified fold of customers.
        """
        days = self._days[mask]
        cutoffs = np.unique(days)
        holdout_fractions = 1 - np.searchsorted(np.sort(days), cutoffs) / len(days)
        best_index = np.abs(holdout_fractions - HOLDOUT_FRACTION).argmin()
        holdout_mask = mask & (self._days >= cutoffs[best_index])
        training_mask = mask & ~holdout_mask
        is_negative = ~np.any(positive_masks, axis=0)
        class_counts = [
            (holdout_mask & is_negative).sum(),
            (holdout_mask & ~is_negative).sum(),
            *((training_mask & class_mask).sum() for class_mask in (is_negative, *positive_masks)),
        ]
        has_valid_size = HOLDOUT_FRACTION / 4 <= holdout_fractions[best_index] <= 0.5
        if has_valid_size and min(class_counts) >= MIN_CLASS_COUNT_PER_SPLIT:
            return holdout_mask, True
        return self.assign_folds(mask, positive_masks, round(1 / HOLDOUT_FRACTION)) == 0, False

    def assign_folds(
        self, mask: BoolArray, positive_masks: Sequence[BoolArray], fold_count: int
    ) -> IntArray:
        """Return each row's fold, or -1 outside `mask`: stratified, and grouped by customer."""
        customer_folds = np.full(self._customer_indexes.max() + 1, -1)
        # The rarest class first, so that it is spread most evenly.
        for stratum in (*sorted(positive_masks, key=np.count_nonzero), mask):
            customers = np.unique(self._customer_indexes[mask & stratum])
            unassigned = customers[customer_folds[customers] < 0]
            customer_folds[unassigned] = np.arange(len(unassigned)) % fold_count
        return np.where(mask, customer_folds[self._customer_indexes], -1)

    def sample_rows(self, mask: BoolArray, max_row_count: int) -> BoolArray:
        """Return up to `max_row_count` of the rows in `mask`, sampled by customer."""
        if mask.sum() <= max_row_count:
            return mask
        first_excluded_customer = int(np.sort(self._customer_indexes[mask])[max_row_count])
        return mask & (self._customer_indexes < first_excluded_customer)
