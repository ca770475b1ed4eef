"""The number of CPUs that this process may use."""

import loky


def get_cpu_count() -> int:
    """Return the usable CPUs, allowing for CPU affinity and for a container's cgroup quota."""
    return int(loky.cpu_count())
