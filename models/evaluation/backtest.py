"""The backtest's results: the model against random selection and the consumption-drop rule."""

import numpy as np
import polars as pl

from models.ensemble.model_card import summarize_inspections
from models.evaluation.backtest_run import BacktestRun
from models.evaluation.bootstrap import Bootstrap
from models.evaluation.schemas import Backtest, BacktestPeriod, BaselineComparison


def summarize_backtest(run: BacktestRun) -> Backtest:
    """Compare the model with both baselines, in each fold and over all folds."""
    ranks = run.test_inspections.select(
        *("customer_id", "as_of", "loss", "fold"),
        model=run.rank_within_folds(run.model_scores),
        drop_rule=run.rank_within_folds(run.drop_rule_scores),
    )
    periods = [
        BacktestPeriod(
            **dict(_compare_with_baselines(ranks.filter(fold=index), run.options.seed)),
            trained_on=int(fold.training_mask.sum()),
            refusal=attempt.failure_reason,
        )
        for index, (fold, attempt) in enumerate(zip(run.folds, run.attempts, strict=True))
    ]
    return Backtest(
        split="date" if run.folds[0].start_date else "customer",
        booster=run.options.booster,
        resampling=run.options.resampling,
        overall=_compare_with_baselines(ranks, run.options.seed),
        periods=periods,
    )


def _compare_with_baselines(ranks: pl.DataFrame, seed: int) -> BaselineComparison:
    bootstrap = Bootstrap(ranks, seed)
    model_draws = bootstrap.evaluate_scores(ranks["model"].to_numpy())
    drop_rule_draws = bootstrap.evaluate_scores(ranks["drop_rule"].to_numpy())
    # With every score tied, the metrics are those expected of a random ranking.
    random_draws = bootstrap.evaluate_scores(np.zeros(ranks.height))
    return BaselineComparison(
        **dict(summarize_inspections(ranks)),
        model=model_draws.summarize_metrics(),
        drop_rule=drop_rule_draws.summarize_metrics(),
        random=random_draws.summarize_metrics(),
        over_drop_rule=model_draws.summarize_gain(drop_rule_draws),
        over_random=model_draws.summarize_gain(random_draws),
    )
