"""Running many jobs: in this process, in a pool of processes, or on a Ray cluster."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from safety_tasks._util import checks
from safety_tasks.sweeps.pickling import JobResult, pickle_calls
from safety_tasks.sweeps.pool import run_in_pool
from safety_tasks.sweeps.ray_cluster import LOCAL, cluster, import_ray, run_on_ray

__all__ = ["LOCAL", "cluster", "run_jobs"]

Result = TypeVar("Result")


def run_jobs(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    *,
    workers: int | None = None,
    ray: str | None = None,
    cpus_each: int = 1,
    on_result: Callable[[Result], object] = lambda result: None,
) -> list[Result]:
    """Call `function(*job)` for each job: in this process, unless `workers` or `ray` is given.

    The user's own code is sent to the workers with the job, and what they print goes to stderr. A job whose
    worker dies is run again, up to 3 times. An exception in a job ends the sweep, and is raised here.

    Args:
        function: What to call. It may be a lambda, or be defined in a script.
        jobs: The positional arguments of each call.
        workers: The number of processes to start on this machine. 0 starts as many as its cores can hold.
        ray: A Ray address, as for `cluster`. If Ray is not installed, `"local"` means `workers=0`.
        cpus_each: The number of cores that one job uses.
        on_result: Called in this process with each result, as soon as its job ends.

    Returns:
        The results, in the order of the jobs.

    Raises:
        ValueError: If both `workers` and `ray` are given, or the cluster cannot be used.
        TypeError: If a job cannot be pickled.
        ImportError: If `ray` names a running cluster, and Ray is not installed.
        ChildProcessError: If a job's worker dies at every attempt.
    """
    cpus_each = checks.count("cpus_each", cpus_each, minimum=1)
    if workers is not None and ray is not None:
        raise ValueError("give either workers or ray, not both")
    results: dict[int, Result] = {}
    if workers is None and ray is None:
        for index, job in enumerate(jobs):
            results[index] = function(*job)
            on_result(results[index])
        return list(results.values())

    def collect(index: int, outcome: JobResult) -> None:
        results[index] = outcome.result(f"job {index + 1} of {len(jobs)}")
        on_result(results[index])

    if ray == LOCAL:
        try:
            import_ray()
        except ImportError:
            print("Ray is not installed, so the jobs run in a pool of local processes", file=sys.stderr)
            ray = None
            workers = 0
    calls = pickle_calls(function, jobs)
    if ray is None:
        run_in_pool(calls, checks.count("workers", workers, maximum=1024), cpus_each, collect)
    else:
        run_on_ray(calls, ray, cpus_each, collect)
    return [results[index] for index in range(len(jobs))]
