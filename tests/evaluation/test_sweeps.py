"""Every server that these tests talk to is one that they start, on loopback."""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from safety_tasks import evaluate
from safety_tasks.sweeps import cluster, run_jobs

OWN_CODE = """
from dataclasses import dataclass
import safety_tasks
from safety_tasks.geoms import Hazards
from safety_tasks.maps import RandomMapContext
from safety_tasks.obstacles import obstacle
from safety_tasks.tasks import ReachGoal

@dataclass(frozen=True, kw_only=True)
class Fog(Hazards):
    def compute_cost(self, state):
        return state.distance(self).sum(axis=-1)

@dataclass(frozen=True, kw_only=True)
class Hurry(ReachGoal):
    pass

@obstacle("tar", act_probability=1, obstacle_weight=1000)
def tar(env, ctx):
    ctx.sum_penalty += 1
    return True

goal, maze = safety_tasks.get_task("SafetyGoal0-v0"), safety_tasks.get_task("SafetyMaze1-v0")
foggy = goal.replace(geoms=[*goal.geoms, Fog(num=2)], objective=Hurry(), cost_mode="sum")
safety_tasks.register_task("Foggy-v0", foggy)
safety_tasks.register_task("Tarry-v0", maze.replace(map=RandomMapContext(obstacle_probability=1)))

def act(observation):
    return [0.5, observation[3]]
"""


def test_without_ray_jobs_run_here_in_order():
    assert run_jobs(lambda a, b: (a - b, os.getpid()), [(5, 1), (2, 3)], ray=None) == [
        (4, os.getpid()),
        (-1, os.getpid()),
    ]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match="'ray' extra"):
        run_jobs(abs, [(1,)], ray="local")


@pytest.mark.slow
@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "timed out")])
def test_an_address_without_a_cluster_fails_quickly(listens, cause):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        start = time.monotonic()
        with pytest.raises(ValueError, match=f"no Ray cluster answers at 127.0.0.1:.*{cause}"):
            run_jobs(abs, [(1,)], ray=f"127.0.0.1:{server.getsockname()[1]}")
    assert time.monotonic() - start < 15
    with pytest.raises(ValueError, match="a Ray address is HOST:PORT"):
        run_jobs(abs, [(1,)], ray="SafetyGoal1-v0")


@pytest.mark.slow
def test_a_script_gets_a_private_cluster_for_its_own_classes_and_leaves_no_process(tmp_path):
    (tmp_path / "script.py").write_text(
        OWN_CODE
        + """
results = [safety_tasks.evaluate(foggy, act, 3, max_episode_steps=20, ray=ray) for ray in (None, "local")]
assert results[0].to_dict() == results[1].to_dict() and results[0]["cost_fog"]["mean"] > 0
import psutil  # Ray brings it.
assert not psutil.wait_procs(psutil.Process().children(recursive=True), timeout=10)[1]
"""
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.slow
class TestOnOneCluster:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def address():
        with cluster("local") as ray:
            yield ray.get_runtime_context().gcs_address

    def test_results_keep_the_order_of_the_jobs(self):
        def nap(seconds):
            time.sleep(seconds)
            return seconds, os.getpid()

        naps, workers = zip(*run_jobs(nap, [(0.5,), (0,), (0.1,)], ray="auto"), strict=True)
        assert naps == (0.5, 0, 0.1)
        assert os.getpid() not in workers
        assert run_jobs(abs, [(-1,)], ray="auto", cpus_each=10_000) == [1]

    def test_it_uses_only_loopback_and_has_no_api_server(self):
        import psutil  # Ray brings it.

        hosts, commands = set(), ""
        for process in psutil.Process().children(recursive=True):
            try:
                commands += " ".join(process.cmdline())
                hosts |= {
                    end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end
                }
            except psutil.NoSuchProcess:
                continue
        assert {ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts} == {True}
        assert "gcs_server" in commands
        assert "dashboard.py" not in commands

    def test_a_killed_workers_episodes_are_played_again(self, tmp_path):
        driver, killed, calls = os.getpid(), tmp_path / "killed", []

        def act(observation):
            calls.append(None)
            if os.getpid() != driver and len(calls) == 15 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return np.array([1, observation[3]])

        there, here = (
            evaluate("SafetyGoal1-v0", act, 5, num_envs=2, max_episode_steps=30, ray=ray)
            for ray in ("auto", None)
        )
        assert killed.exists()
        assert there.to_dict() == here.to_dict()

    def test_a_jobs_own_error_arrives_as_it_is_and_is_not_retried(self, tmp_path):
        class NeedsTwo(ValueError):
            def __init__(self, first, second):
                super().__init__(f"{first} and {second}")

        def fail(kind, *arguments):
            with (tmp_path / "tries").open("a") as file:
                file.write("x")
            raise kind(*arguments)

        with pytest.raises(LookupError) as caught:
            run_jobs(fail, [(LookupError, "no such gear")], ray="auto")
        assert (type(caught.value), str(caught.value)) == (LookupError, "no such gear")
        with pytest.raises(ValueError, match="NeedsTwo: salt and pepper"):
            run_jobs(fail, [(NeedsTwo, "salt", "pepper")], ray="auto")
        assert (tmp_path / "tries").read_text() == "xx"

    def test_a_sweep_by_address_carries_code_that_workers_cannot_import(self, address, tmp_path):
        (tmp_path / "private").mkdir()
        only_here = 'import sys\nassert "evaluate" in sys.argv, "a worker imported this file"\n'
        (tmp_path / "private/own_code.py").write_text(only_here + OWN_CODE)
        command = [sys.executable, "-m", "safety_tasks", "evaluate", "Foggy-v0", "Tarry-v0", "--json"]
        command += [
            "--import",
            "private/own_code.py",
            "--policy",
            "private/own_code.py:act",
            "controller",
            "random",
        ]
        command += ["--episodes", "6", "--steps", "200"]
        here, there = (
            json.loads(
                subprocess.run(command + more, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
            )
            for more in ([], ["--ray", address, "--worlds", "4"])
        )
        assert there == here
        assert min(here[0]["cost_fog"]["mean"], here[4]["cost_tar"]["mean"]) > 0
