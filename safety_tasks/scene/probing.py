"""Finding out whether a geom's field can vary between worlds, by building the scene with other values."""

import numpy as np

from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import defines
from safety_tasks.geoms.derived import RECORD
from safety_tasks.scene import mjcf
from safety_tasks.scene.growth import PROBE, Growth, are_similar
from safety_tasks.scene.parts import likeness
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.variation import Range, Variation
from safety_tasks.tasks.plain import alike


def widened_variation(scene: Scene, name: str, ends: Range) -> Variation:
    """The scene's variation, if it lets a parameter take these values; or else one that does.

    Raises:
        ValueError: If the parameter cannot vary so, with the reason.
    """
    variation = scene.variation
    known = variation.ranges.get(name, ())
    new_ends = {end for end in ends if not (known and known[0] <= end <= known[1])}
    if not new_ends:
        return variation
    geom, field = variation.targets[name]
    growth = variation.growth
    if isinstance(geom, Geom):
        _check_geom(scene, geom, field, *ends)
        if field == "size" and not known:
            growth = _growth_with(scene, geom, growth or Growth.none(scene))
        for value in sorted(new_ends - {getattr(geom, field)}):
            _check_value(scene, geom, field, value, growth)
    return variation.widened({name: (min(*ends, *known), max(*ends, *known))}, growth)


def _refusal(geom: Geom, field: str, reason: str) -> ValueError:
    return ValueError(f"{geom.name}.{field} cannot vary from world to world: {reason}")


def _check_geom(scene: Scene, geom: Geom, field: str, least: float, greatest: float) -> None:
    """Refuse what shows without a build."""
    name = f"{geom.name}.{field}"
    advice = "name it in the parameters of make, with the largest that it will take"
    if field == "num" and greatest > geom.num:
        room = f"{geom.num}, the room that was made"
        raise ValueError(f"{name} may be at most {room}, got {greatest:g}: {advice}")
    if field == "num" and least < (placed := len((scene.task.layout or {}).get(geom.name, ()))):
        raise ValueError(f"{name} must be at least the {placed} that the task's layout places, got {least:g}")
    if not geom.num:
        raise _refusal(geom, field, "the task has none of them")
    if field == "cost" and not defines(geom, "compute_cost"):
        raise _refusal(geom, field, f"{type(geom).__name__} has no compute_cost that would read it")
    if field == "cost" and greatest > 0 and not geom.cost:
        raise ValueError(f"{name} was 0 when the env was made, so it has no cost term: {advice}")
    if field in ("num", "size") and geom.scenery:
        raise _refusal(geom, field, "scenery is built once, for all worlds")
    if field not in ("num", "size", "cost") and geom.extensions(scene.task):
        raise _refusal(geom, field, "the geom's extensions may have read it once, for all worlds")


def _growth_with(scene: Scene, geom: Geom, growth: Growth) -> Growth:
    probe = scene.with_constants({f"{geom.name}.size": PROBE * geom.size})
    _check_similar(scene, probe, geom)
    return growth.including(geom.name, scene, probe)


def _check_similar(scene: Scene, other: Scene, geom: Geom) -> None:
    if not are_similar(scene, other):
        problem = "gives other shapes, meshes, turns or colours at another size. Only lengths may follow it"
        raise _refusal(geom, "size", f"{type(geom).__name__}.build {problem}")


def _check_value(scene: Scene, geom: Geom, field: str, value: float, growth: Growth | None) -> None:
    """Refuse a value with which more would change than the scene can follow."""
    name = f"{geom.name}.{field}"
    other = scene.with_constants({name: scene.variation.targets[name].number_type(value)})  # type: ignore[misc]
    changed = other.slots.geoms[geom.name]
    kind = type(geom).__name__
    following = {field, RECORD, "observe", *(["keepout"] if field == "size" else [])}
    for attribute in (vars(geom).keys() & vars(changed).keys()) - following:
        if not alike(getattr(geom, attribute), getattr(changed, attribute)):
            reason = f"{kind} works out its {attribute} from it, once. Do that in the hooks"
            raise _refusal(geom, field, reason)
    own, others = scene.slots[geom.name], other.slots[geom.name]
    if not np.array_equal(scene.slots.fixed_poses[own][: changed.num], other.slots.fixed_poses[others], True):
        raise _refusal(geom, field, f"{kind}.fixed_poses reads it")
    if field == "size":
        _check_similar(scene, other, geom)
        if growth is None or not growth.predicts(other):
            raise _refusal(geom, field, f"each length in {kind}.build, and its keepout, must be a + b * size")
    elif not _is_built_alike(scene, other, geom, field):
        raise _refusal(geom, field, f"{kind}.build reads it. Of such fields, only size can")


def _is_built_alike(scene: Scene, other: Scene, geom: Geom, field: str) -> bool:
    if field != "num":
        return mjcf.model_bytes(scene.model) == mjcf.model_bytes(other.model)
    bodies, other_bodies = (each.parts.body[each.slots[geom.name]] for each in (scene, other))
    pairs = zip(bodies, other_bodies, strict=False)
    return all(likeness(scene.model, own) == likeness(other.model, others) for own, others in pairs)
