"""A cache of trained models, because training is the suite's largest cost."""

import hashlib


def cache_training(train_ensemble):
    """Wrap `train_ensemble`, which is deterministic, so that equal arguments train only once.

    The key includes the row order, so a test of order independence still trains twice.
    """
    cache = {}

    def train_or_reuse(inspections, columns, options, progress, *, champion_scores=None):
        key = (_hash_frame(inspections), repr(columns), repr(options), _hash_frame(champion_scores))
        # The choice for "auto" depends on which libraries a test allows to be imported.
        if key in cache and options.booster != "auto":
            output, progress_reports = cache[key]
            # Some tests act from the progress callback.
            for report in progress_reports:
                progress(*report)
        else:
            progress_reports = []

            def record_progress(*report):
                progress_reports.append(report)
                progress(*report)

            output = train_ensemble(
                inspections, columns, options, record_progress, champion_scores=champion_scores
            )
            cache[key] = output, progress_reports
        return output

    return train_or_reuse


def _hash_frame(frame):
    if frame is None:
        return None
    digest = hashlib.sha256(frame.hash_rows().to_numpy().tobytes()).digest()
    return digest, tuple(frame.schema.items())
