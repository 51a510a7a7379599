"""Running jobs in worker processes on this machine.

The processes are loky's. Unlike those of `multiprocessing`, they neither fork a program that has threads nor
run the user's script again, so it needs no main guard. Each worker has an executor to itself: a death breaks
a whole executor, and should cost only the job that was running there.
"""

import os
import signal
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait

import psutil
from loky import ProcessPoolExecutor

from safety_tasks._util import available_cores
from safety_tasks.sweeps.pickling import RETRIES, JobResult, run_call


def run_in_pool(
    calls: list[bytes], size: int, cpus_each: int, collect: Callable[[int, JobResult], None]
) -> None:
    """Run the calls on `size` workers, or with 0 on all cores. `collect` gets each index and outcome."""
    size = size or max(available_cores() // cpus_each, 1)
    environment = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(cpus_each))}
    waiting = deque(range(len(calls)))
    deaths: Counter[int] = Counter()
    workers: list[ProcessPoolExecutor] = []
    running: dict[Future[JobResult], tuple[int, ProcessPoolExecutor]] = {}

    def start_on_new_worker(index: int) -> None:
        worker = ProcessPoolExecutor(1, initializer=_set_up_worker, initargs=(os.getpid(),), env=environment)
        workers.append(worker)
        start(index, worker)

    def start(index: int, worker: ProcessPoolExecutor) -> None:
        try:
            running[worker.submit(run_call, calls[index])] = (index, worker)
        except BrokenExecutor:  # It died between two jobs.
            start_on_new_worker(index)

    finished = False
    try:
        while waiting and len(running) < size:
            start_on_new_worker(waiting.popleft())
        while running:
            # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
            done, _ = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
            if not done:
                continue
            future = done.pop()
            index, worker = running.pop(future)
            if not isinstance(future.exception(), BrokenExecutor):
                collect(index, future.result())
                if waiting:
                    start(waiting.popleft(), worker)
            elif deaths[index] < RETRIES:
                deaths[index] += 1
                start_on_new_worker(index)
            else:
                message = f"the worker of job {index + 1} of {len(calls)} died, also in {RETRIES} retries"
                raise ChildProcessError(message) from future.exception()
        finished = True
    finally:
        with ThreadPoolExecutor(size) as threads:  # All at once, since each takes a moment to exit.
            for worker in workers:
                threads.submit(worker.shutdown, kill_workers=not finished)


def _set_up_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends its workers.
    os.dup2(2, 1)  # Stdout belongs to the caller's results.
    sys.stdout = sys.stderr
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, and they would go on writing to a run's folder."""
    while os.getppid() == parent and psutil.pid_exists(parent):  # On Windows, the former never changes.
        time.sleep(0.5)
    os._exit(1)
