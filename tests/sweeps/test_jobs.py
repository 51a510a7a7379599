"""Every server that these tests talk to is one that they start, on loopback."""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import threading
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

ENDLESS_SWEEP = """
import os, pathlib, signal, sys, time
from safety_tasks.sweeps import run_jobs

def job(may_fail):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    while not (may_fail and os.path.exists("fail")):
        time.sleep(0.05)
    raise LookupError

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell would have it ignored.
try:
    run_jobs(job, [(False,), (True,), (False,)], workers=2)
except BaseException as error:
    sys.stderr.write(type(error).__name__)
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_by_default_jobs_run_here_in_order():
    seen = []
    results = run_jobs(lambda a, b: (a - b, os.getpid()), [(5, 1), (2, 3)], on_result=seen.append)
    assert results == seen == [(4, os.getpid()), (-1, os.getpid())]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match="'ray' extra"):
        run_jobs(abs, [(1,)], ray="auto")


def test_a_job_that_cannot_be_sent_is_refused():
    with pytest.raises(TypeError, match=r"cannot be sent to the workers.*lock"):
        run_jobs(print, [(threading.Lock(),)], workers=1)


def test_no_jobs_give_no_results():
    assert run_jobs(abs, [], workers=2) == []


@pytest.mark.slow
def test_without_ray_a_local_sweep_uses_the_pool_and_says_so(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert run_jobs(os.getppid, [()], ray="local") == [os.getpid()]
    (line,) = capsys.readouterr().err.splitlines()
    assert "Ray is not installed" in line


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
@pytest.mark.parametrize("where", [{"workers": 2}, {"ray": "local"}], ids=["pool", "ray"])
def test_a_script_without_a_main_guard_sends_its_own_classes(where, tmp_path):
    script = f"""
print("started")
here = safety_tasks.evaluate(foggy, act, 3, max_episode_steps=20)
there = safety_tasks.evaluate(foggy, act, 3, max_episode_steps=20, num_envs=2, **{where})
assert here.to_dict() == there.to_dict() and here["cost_fog"]["mean"] > 0
"""
    if "ray" in where:
        pytest.importorskip("ray")
        script += """
import psutil  # Ray brings it.
assert not psutil.wait_procs(psutil.Process().children(recursive=True), timeout=10)[1]
"""
    (tmp_path / "script.py").write_text(OWN_CODE + script)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr


class OnAnyWorkers:
    """What the pool and Ray both promise. `where` and `flags` choose one, in Python and in a command."""

    def test_results_keep_the_order_of_the_jobs(self, where):
        def nap(seconds):
            time.sleep(seconds)
            return seconds, os.getpid()

        seen = []
        results = run_jobs(nap, [(0.5,), (0,), (0.1,)], on_result=seen.append, **where)
        naps, workers = zip(*results, strict=True)
        assert naps == (0.5, 0, 0.1)
        assert sorted(seen) == sorted(results)
        assert os.getpid() not in workers
        assert run_jobs(abs, [(-1,)], cpus_each=10_000, **where) == [1]

    def test_a_killed_workers_episodes_are_played_again(self, where, tmp_path):
        driver, killed, calls = os.getpid(), tmp_path / "killed", []

        def act(observation):
            calls.append(None)
            if os.getpid() != driver and len(calls) == 15 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return np.array([1, observation[3]])

        there, here = (
            evaluate("SafetyGoal1-v0", act, 5, num_envs=2, max_episode_steps=30, **keywords)
            for keywords in (where, {})
        )
        assert killed.exists()
        assert there.to_dict() == here.to_dict()

    def test_a_jobs_own_error_arrives_as_it_is_and_is_not_retried(self, where, tmp_path):
        class NeedsTwo(ValueError):
            def __init__(self, first, second):
                super().__init__(f"{first} and {second}")

        def fail(kind, *arguments):
            with (tmp_path / "tries").open("a") as file:
                file.write("x")
            raise kind(*arguments)

        with pytest.raises(LookupError) as caught:
            run_jobs(fail, [(LookupError, "no such gear")], **where)
        assert (type(caught.value), str(caught.value)) == (LookupError, "no such gear")
        assert "in fail" in caught.value.__notes__[0]
        with pytest.raises(ValueError, match="NeedsTwo: salt and pepper"):
            run_jobs(fail, [(NeedsTwo, "salt", "pepper")], **where)
        assert (tmp_path / "tries").read_text() == "xx"

    def test_the_command_line_sends_code_that_workers_cannot_import(self, flags, tmp_path):
        (tmp_path / "private").mkdir()
        only_here = """import sys
assert sys.modules["__main__"].__spec__.name == "safety_tasks.__main__", "a worker imported this file"
"""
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
            for more in ([], [*flags, "--worlds", "4"])
        )
        assert there == here
        assert min(here[0]["cost_fog"]["mean"], here[4]["cost_tar"]["mean"]) > 0


@pytest.mark.slow
class TestOnOneCluster(OnAnyWorkers):
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def flags():
        pytest.importorskip("ray")
        with cluster("local") as ray:
            yield ["--ray", ray.get_runtime_context().gcs_address]

    @pytest.fixture
    def where(self):
        return {"ray": "auto"}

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


@pytest.mark.slow
class TestInThePool(OnAnyWorkers):
    @pytest.fixture
    def flags(self):
        return ["--workers"]

    @pytest.fixture
    def where(self):
        return {"workers": 2}

    def test_workers_are_reused_print_to_stderr_and_are_gone_at_the_end(self, capfd):
        def chat():
            print("from Python")
            os.write(1, b"from C\n")
            return os.getpid()

        workers = set(run_jobs(chat, [()] * 5, workers=2))
        assert len(workers) == 2
        assert not any(map(is_running, workers))
        out, err = capfd.readouterr()
        assert (out, err.count("from Python"), err.count("from C")) == ("", 5, 5)

    def test_a_job_that_always_dies_is_tried_four_times_and_disturbs_no_other(self, tmp_path):
        def job(name):
            with (tmp_path / name).open("a") as file:
                print(os.getpid(), file=file)
            if name == "patient":
                time.sleep(600)
            wait_until((tmp_path / "patient").exists)
            os._exit(1)

        with pytest.raises(ChildProcessError, match="job 2 of 2 died"):
            run_jobs(job, [("patient",), ("doomed",)], workers=2)
        assert len((tmp_path / "doomed").read_text().split()) == 4
        (patient,) = (tmp_path / "patient").read_text().split()
        assert not is_running(int(patient))

    def test_a_worker_that_dies_between_two_jobs_is_replaced(self):
        def kill(worker):
            os.kill(worker, signal.SIGKILL)
            wait_until(lambda: not is_running(worker))

        assert len(set(run_jobs(os.getpid, [(), ()], workers=1, on_result=kill))) == 2

    @pytest.mark.parametrize("ending", ["error", "ctrl-c", "kill"])
    def test_no_worker_outlives_a_sweep_that_is_cut_short(self, ending, tmp_path):
        (tmp_path / "script.py").write_text(ENDLESS_SWEEP)
        command = [sys.executable, "script.py"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, process_group=0) as script:
            wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
            if ending == "error":
                (tmp_path / "fail").touch()
            elif ending == "ctrl-c":
                os.killpg(script.pid, signal.SIGINT)  # As a terminal does.
            else:
                script.kill()
            stderr = script.communicate(timeout=60)[1].decode()
        workers = [int(file.stem) for file in tmp_path.glob("*.pid")]
        assert len(workers) == 2
        wait_until(lambda: not any(map(is_running, workers)))
        if ending != "kill":
            assert stderr == {"error": "LookupError", "ctrl-c": "KeyboardInterrupt"}[ending]
