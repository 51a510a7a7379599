"""From a task to a MuJoCo model, the tables that index it, and the layouts of its episodes."""

from safety_tasks.scene.outlines import Outlines, shapes_of
from safety_tasks.scene.parts import Parts, joint_spans
from safety_tasks.scene.place_search import JITTER
from safety_tasks.scene.sampler import Region, Sampler
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT, write_poses
