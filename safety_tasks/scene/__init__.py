"""From a task to a MuJoCo model, the tables that index it, and the layouts of its episodes."""

from safety_tasks.scene.outlines import Outlines
from safety_tasks.scene.parts import Parts
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT
