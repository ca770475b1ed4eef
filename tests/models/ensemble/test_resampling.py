"""Tests of undersampling, SMOTE and ADASYN."""

import numpy as np
import pytest

from models.ensemble.resampling import resample

AMOUNT, COUNT, PARTLY_MISSING, ALL_MISSING, FRACTION, CATEGORY = range(6)
each_oversampler = pytest.mark.parametrize("method", ["smote", "adasyn"])


def generate_rows(positive_count, row_count=200, class_offset=0):
    rng = np.random.default_rng(0)
    is_positive = np.arange(row_count) < positive_count
    columns = [
        rng.lognormal(5, 1, row_count) + class_offset * is_positive,
        rng.poisson(3, row_count) + class_offset * is_positive,
        np.where(rng.random(row_count) < 0.3, np.nan, rng.normal(size=row_count))
        + class_offset * is_positive,
        np.full(row_count, np.nan),
        rng.random(row_count) * ~is_positive,
        rng.choice([0.11, 0.37, 0.52], row_count),
    ]
    return np.column_stack(columns).astype(np.float32), is_positive


def get_synthetic_rows(method, matrix, is_positive):
    rows, labels = resample(method, matrix, is_positive, CATEGORY, seed=0)
    np.testing.assert_array_equal(rows[: len(matrix)], matrix)
    assert labels.tolist() == [*is_positive, *[True] * (len(rows) - len(matrix))]
    return rows[len(matrix) :]


@each_oversampler
@pytest.mark.parametrize("positive_count", [1, 2, 5, 150])
def test_oversampling_triples_positives(method, positive_count):
    assert len(get_synthetic_rows(method, *generate_rows(positive_count))) == pytest.approx(
        2 * positive_count, rel=0.2
    )


def test_adasyn_equals_smote_on_separable_classes():
    separated = generate_rows(30, class_offset=1_000_000)
    np.testing.assert_array_equal(
        get_synthetic_rows("adasyn", *separated), get_synthetic_rows("smote", *separated)
    )


def test_adasyn_falls_back_to_smote_on_error(monkeypatch):
    def raise_no_samples(*_):
        raise ValueError("No samples will be generated with the provided ratio settings.")

    monkeypatch.setattr("imblearn.over_sampling.ADASYN.fit_resample", raise_no_samples)
    np.testing.assert_array_equal(
        get_synthetic_rows("adasyn", *generate_rows(30)),
        get_synthetic_rows("smote", *generate_rows(30)),
    )


@each_oversampler
def test_balanced_classes_are_oversampled(method):
    assert len(get_synthetic_rows(method, *generate_rows(100))) == pytest.approx(200, rel=0.2)


@each_oversampler
def test_synthetic_rows_preserve_categories_integers_and_missing_values(method):
    matrix, is_positive = generate_rows(40)
    rows = get_synthetic_rows(method, matrix, is_positive)
    assert set(rows[:, CATEGORY]) <= set(matrix[is_positive, CATEGORY])
    assert (rows[:, COUNT] % 1 == 0).all()
    assert 0.1 < np.isnan(rows[:, PARTLY_MISSING]).mean() < 0.5
    assert np.isnan(rows[:, ALL_MISSING]).all()
    assert not np.isin(rows[:, AMOUNT], matrix[:, AMOUNT]).any()


@each_oversampler
@pytest.mark.parametrize("positive_count", [10, 20, 30, 40, 50])
def test_synthetic_rows_preserve_exact_zeros(method, positive_count):
    assert (get_synthetic_rows(method, *generate_rows(positive_count))[:, FRACTION] == 0).all()


def test_undersampling_keeps_all_positives_and_a_third_of_negatives():
    matrix, is_positive = generate_rows(20)
    rows, labels = resample("undersample", matrix, is_positive, CATEGORY, seed=0)
    np.testing.assert_array_equal(rows[labels], matrix[is_positive])
    assert (~labels).sum() == 60
