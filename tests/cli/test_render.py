import sys
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from safety_tasks import evaluate, get_task
from safety_tasks.cli import render
from safety_tasks.cli.main import main
from tests.support import started

QUICK = ["--camera", "top_down", "--width", "121", "--height", "90"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_png_is_the_frame_and_a_task_file_serves_as_an_id():
    get_task("SafetyPush1-v0").save("mine.yaml")
    main(["render", "mine.yaml", "--seed", "3", *QUICK])
    expected = started("SafetyPush1-v0", seed=3).unwrapped.render_frame(
        camera_name="top_down", width=121, height=90
    )
    assert_array_equal(Image.open("mine.png"), expected)


def test_a_picture_shows_where_a_users_policy_led(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("veer.py").write_text("def act(obs):\n    return [1, obs[3]]\n")
    main(["render", "SafetyGoal1-v0", "--policy", "veer.py:act", "--steps", "40", "-o", "end.png", *QUICK])
    env = gym.make("SafetyGoal1-v0")
    observation, _ = env.reset(seed=0)
    for _ in range(40):
        observation = env.step([1, observation[3]])[0]
    expected = env.unwrapped.render_frame(camera_name="top_down", width=121, height=90)
    assert_array_equal(Image.open("end.png"), expected)


def test_the_random_episode_is_the_one_that_evaluation_played(monkeypatch):
    rewards = []
    monkeypatch.setattr(render, "write_video", lambda path, env, steps: rewards.extend(r for r, _ in steps))
    main(["render", "SafetyGoal1-v0", "--policy", "random", "--seed", "2", "--steps", "20", "-o", "out.gif"])
    played = evaluate("SafetyGoal1-v0", "random", episodes=4, max_episode_steps=20).episodes
    assert np.cumsum(rewards)[-1] == played["return"][2]


def test_videos_run_in_real_time():
    for name in ("out.gif", "out.mp4"):
        main(["render", "SafetyButton1-v0", "--steps", "20", "-o", name, *QUICK])
    with Image.open("out.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.size) == (11, 40, (121, 90))
    assert imageio_ffmpeg.count_frames_and_secs("out.mp4")[0] == 21


@pytest.mark.slow
def test_a_path_plot_marks_the_costly_steps():
    def marked(id):
        main(["render", id, "--path", "--steps", "300", "-o", "path.png"])
        return (np.asarray(Image.open("path.png"))[..., :3] == (0xE3, 0x1A, 0x1C)).all(axis=-1).sum()

    assert marked("SafetyCircle0-v0") < 40 < 300 < marked("SafetyCircle2-v0")  # The legend has one dot.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "out.jpg"], ".png, .gif, .mp4"),
        (["-o", "no/out.png"], "no folder"),
        (["-o", "out.gif"], "'render' extra"),
    ],
)
def test_a_mistake_writes_nothing(arguments, message, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(SystemExit, match="2"):
        main(["render", "SafetyGoal1-v0", *QUICK, *arguments])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
