"""Parallel execution of batch scoring, on local threads or on a Dask cluster."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from app.core.concurrency import iter_future_results, run_tasks_ordered
from app.core.errors import UnavailableError

DASK_TIMEOUT_SECONDS = 30
# Workers need the client's versions: others may compute different values or polars hashes.
PINNED_PACKAGES = ("meterhound", "polars")


def map_on_executor[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], dask_scheduler: str | None
) -> Iterator[Result]:
    """Yield `function(item)` in order: on the cluster at `dask_scheduler`, or else on threads.

    Raises:
        UnavailableError: The cluster is unreachable, has no workers, or runs other versions.
    """
    if dask_scheduler:
        return _map_on_cluster(dask_scheduler, function, items)
    return run_tasks_ordered(partial(function, item) for item in items)


def _map_on_cluster[Item, Result](
    scheduler: str, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    try:
        import distributed
    except ImportError as error:
        raise UnavailableError("Scoring on Dask needs Meterhound's extra [dask].") from error
    dask: Any = distributed
    try:
        client = dask.Client(scheduler, timeout=DASK_TIMEOUT_SECONDS, set_as_default=False)
    except OSError as error:
        raise UnavailableError(f"The Dask scheduler at {scheduler} does not respond.") from error
    with client:
        try:
            client.wait_for_workers(1, DASK_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise UnavailableError(f"The Dask scheduler at {scheduler} has no workers.") from error
        # As a task's result, the function is sent once, and recomputed if its worker dies.
        remote_function = client.submit(pickle.loads, pickle.dumps(function))
        submit = partial(
            client.submit, _call_on_worker, _get_versions(), remote_function, pure=False
        )
        thread_count = sum(client.nthreads().values())
        yield from iter_future_results(map(submit, items), max_pending=2 * thread_count)


def _call_on_worker[Item, Result](
    expected_versions: str, function: Callable[[Item], Result], item: Item
) -> Result:
    if (versions := _get_versions()) != expected_versions:
        raise UnavailableError(f"A Dask worker has {versions}, and needs {expected_versions}.")
    return function(item)


@cache
def _get_versions() -> str:
    return " and ".join(f"{name} {version(name)}" for name in PINNED_PACKAGES)
