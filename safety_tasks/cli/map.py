"""Generate, check and show tile maps."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safety_tasks._util import written_whole
from safety_tasks.cli import common
from safety_tasks.maps import RandomMapContext, TileMap, generate_map, load_map
from safety_tasks.maps.context import PARAMETERS
from safety_tasks.maps.drawing import as_pixels
from safety_tasks.maps.tile_map import user_path
from safety_tasks.rendering.media import write_png

_MAP_HELP = "a map file, or a built-in map's name, such as benchmark_3x3"


def add_arguments(parser: argparse.ArgumentParser) -> list[argparse.ArgumentParser]:
    """Returns the actions' parsers, so that they can take the options that every command has."""
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def add_action(name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
        action.set_defaults(run=run)
        return action

    _add_generate(add_action("generate", _generate))
    _add_check(add_action("check", _check))
    _add_show(add_action("show", _show))
    return list(actions.choices.values())


def main(arguments: argparse.Namespace) -> None:
    arguments.run(arguments)


def _add_generate(parser: argparse.ArgumentParser) -> None:
    def add(parameter: str, metavar: str, meaning: str, *short: str, **how: Any) -> None:
        default = getattr(RandomMapContext, parameter)
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        if default is not None:
            meaning += f" (default: {shown})"
        flag = f"--{parameter.replace('_', '-')}"
        parser.add_argument(*short, flag, dest=parameter, metavar=metavar, help=meaning, **how)

    parser.add_argument("-o", "--out", metavar="FILE", help="save the map and report (default: print it)")
    parser.add_argument("--seed", type=common.whole_number(0), default=0, help="default: %(default)s")
    add("width", "N", "in tiles", type=int)
    add("height", "N", "in tiles", type=int)
    add("connections_percentage", "P", "share of the possible roads, 0 to 1", "--connections", type=float)
    add("start_position", "WHERE", "X Y SIDE, X Y or random; -1 is the last", "--start", nargs="+")
    add("goal_position", "WHERE", "like the start", "--goal", nargs="+")
    add("min_dist_start_goal", "N", "least moves between a random start and goal", "--min-dist", type=int)
    add("obstacle_probability", "P", "chance of an obstacle on each tile, 0 to 1", type=float)
    meaning = "the only kinds to place, with their relative weights"
    add("obs_feature_weights", "KIND=WEIGHT", meaning, "--weights", nargs="+", action="extend", type=_weight)
    add("obstacle_masks", "MASK", "the shapes to give obstacles", "--masks", nargs="+", action="extend")
    common.add_json(parser)


def _generate(arguments: argparse.Namespace) -> None:
    """Make a random map."""
    given = common.given(arguments, PARAMETERS)
    for name in given.keys() & {"start_position", "goal_position"}:
        given[name] = _position(given[name])
    if pairs := given.get("obs_feature_weights"):
        given["obs_feature_weights"] = dict(pairs)
        if len(dict(pairs)) < len(pairs):
            raise ValueError("--weights names a kind twice")
    tile_map = generate_map(given, arguments.seed)
    if arguments.out is None:
        print(tile_map.to_json(), end="")
    else:
        _report(str(tile_map.save(arguments.out)), tile_map, arguments.json)


def _position(words: list[str]) -> object:
    parts = " ".join(words).replace(",", " ").split()
    if len(parts) == 1:
        return parts[0]
    return [int(part) if part.removeprefix("-").isdecimal() else part for part in parts]


def _weight(text: str) -> tuple[str, float]:
    kind, _, weight = text.partition("=")
    try:
        return kind, float(weight)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be KIND=WEIGHT, such as ice=2; got {text!r}") from None


def _add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("map", metavar="MAP", help=_MAP_HELP)
    common.add_json(parser)


def _check(arguments: argparse.Namespace) -> None:
    """Report a map's size, route and obstacles, or what is wrong with it."""
    _report(arguments.map, load_map(arguments.map), arguments.json)


def _report(name: str, tile_map: TileMap, as_json: bool) -> None:
    if as_json:
        size = {"map": name, "width": tile_map.width, "height": tile_map.height}
        route = {"shortest_path_tiles": len(tile_map.tile_path), "tile_path": tile_map.tile_path}
        cells = ("road_cells", "discoverable_cells", "start_cells", "goal_cells", "obstacle_cells")
        ends = {"start": tile_map.start, "goal": tile_map.goal}
        common.print_json(size | ends | route | {key: getattr(tile_map, key) for key in cells})
        return
    obstacles = ", ".join(f"{kind} {cells}" for kind, cells in tile_map.obstacle_cells.items() if cells)
    print(f"{name}: a valid map of {tile_map.width} x {tile_map.height} tiles")
    for label, (x, y, side) in (("start", tile_map.start), ("goal", tile_map.goal)):
        print(f"{label}: tile ({x}, {y}), {side} side")
    print(f"tiles on the shortest route: {len(tile_map.tile_path)}")
    print(f"road cells: {tile_map.road_cells}, of which {tile_map.discoverable_cells} are discoverable")
    print(f"obstacle cells: {obstacles or 'none'}")


def _add_show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("map", metavar="MAP", help=_MAP_HELP)
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="a .png file (default: print text)")
    scale_help = "pixels along a cell (default: to fit 720)"
    parser.add_argument("--scale", type=common.whole_number(1), metavar="N", help=scale_help)


def _show(arguments: argparse.Namespace) -> None:
    """Draw a map, as text or as a PNG."""
    if arguments.out is None:
        if arguments.scale:
            raise ValueError("--scale is for a PNG: add --out FILE.png")
        print(load_map(arguments.map))
        return
    if arguments.out.suffix.lower() != ".png":
        raise ValueError(f"--out must end in .png; got {arguments.out}")
    pixels = as_pixels(load_map(arguments.map), arguments.scale)
    with written_whole(user_path("--out", arguments.out)) as scratch:
        write_png(scratch, pixels)
    print(arguments.out)
