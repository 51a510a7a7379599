import os
import threading

import gymnasium as gym
import pytest

from safety_tasks._util.threads import Threads
from safety_tasks.margins import Avoid
from tests.support import controller_for


def test_no_thread_is_still_working_when_ctrl_c_reaches_the_caller():
    interrupted, finished = threading.Event(), []

    def work(start, stop):
        if start == 0:
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        finished.append(sum(range(1_000_000)))

    threads = Threads(2)
    with pytest.raises(KeyboardInterrupt):
        threads.spread(work, 2, least=1)
    assert len(finished) == 1
    threads.spread(lambda start, stop: finished.append(start), 2, least=1)
    assert sorted(finished[1:]) == [0, 1]


def test_each_job_is_run_once_whichever_thread_takes_it():
    done = []
    Threads(4).run_all(done.append, [(job,) for job in range(1000)])
    assert sorted(done) == list(range(1000))


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts the threads that Linux lists")
def test_an_env_has_no_threads_beyond_its_pool_however_many_models_it_needs():
    before = set(os.listdir("/proc/self/task"))
    envs = Avoid(gym.make_vec("SafetyButton2-v0", 64, num_threads=4))
    controller = controller_for(envs)
    observations, _ = envs.reset(seed=0)
    for _ in range(60):
        observations = envs.step(controller(observations))[0]
    assert envs.unwrapped.simulation.engine._reduced_model.cache_info().currsize > 3
    assert 1 <= len(set(os.listdir("/proc/self/task")) - before) <= 3


@pytest.mark.parametrize(
    ("affinity", "quota", "threads"), [(16, "max", 16), (16, "250000", 3), (2, "800000", 2)]
)
def test_the_pool_has_the_size_that_affinity_and_quota_allow(affinity, quota, threads, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")

    def redirected(function):
        return lambda path, *more: function(
            tmp_path / "cpu.max" if path == "/sys/fs/cgroup/cpu.max" else path, *more
        )

    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda pid: set(range(affinity)), raising=False)
        patch.setattr(os.path, "exists", redirected(os.path.exists))
        patch.setattr("builtins.open", redirected(open))
        count = Threads(None).count
    assert count == threads
