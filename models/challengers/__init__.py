"""Other classifiers, compared with the booster on shared splits. None is used for scoring."""
