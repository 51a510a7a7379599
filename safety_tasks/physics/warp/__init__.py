"""`physics="warp"`: MuJoCo Warp. Only `device` imports it, and only when such an engine is made."""

from safety_tasks.physics.warp.engine import WarpEngine

__all__ = ["WarpEngine"]
