import sys

import imageio_ffmpeg
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from safety_tasks import get_task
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


def test_videos_run_in_real_time():
    for name in ("out.gif", "out.mp4"):
        main(["render", "SafetyButton1-v0", "--steps", "20", "-o", name, *QUICK])
    with Image.open("out.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.size) == (11, 40, (121, 90))
    assert imageio_ffmpeg.count_frames_and_secs("out.mp4")[0] == 21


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
