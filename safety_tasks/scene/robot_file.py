"""A robot's MJCF and all the files that it names, read once."""

import hashlib
import os
from pathlib import Path

import mujoco

from safety_tasks._util import PathLike


class RobotFile:
    """The robot as it is written. Later changes on the disk reach neither it nor its copies."""

    def __init__(self, path: PathLike) -> None:
        """Read the file, the files that it includes, and its meshes and textures.

        Raises:
            ValueError: If MuJoCo cannot read or compile them.
        """
        content = Path(path).read_bytes()
        self.digest = hashlib.sha256(content).hexdigest()
        """Of the main file's bytes."""
        # MuJoCo chooses its parser by the suffix, and takes only ".xml" for MJCF.
        alias = f"{os.fspath(path)}.xml"
        self._spec = mujoco.MjSpec.from_file(alias, include={alias: content})
        _read_assets(self._spec)

    def new_spec(self) -> mujoco.MjSpec:
        """A copy to edit. It names its assets by absolute paths, and holds their content."""
        return self._spec.copy()

    def __getstate__(self) -> tuple[str, str, dict[str, bytes]]:
        return self.digest, exact_xml(self.new_spec()), dict(self._spec.assets)

    def __setstate__(self, state: tuple[str, str, dict[str, bytes]]) -> None:
        self.digest, xml, assets = state
        self._spec = mujoco.MjSpec.from_string(xml, assets=assets)


def exact_xml(spec: mujoco.MjSpec) -> str:
    """MJCF that compiles to the very same model. MuJoCo otherwise writes six digits."""
    spec.compiler.savecompiled = False
    spec.compiler.savecanonical = False
    return spec.to_xml()


def _read_assets(spec: mujoco.MjSpec) -> None:
    model = spec.compile()  # It also notes where it found each file.
    main_folder = Path(spec.modelfiledir)
    assets = {}

    def read(path: Path) -> str:
        name = Path(os.path.abspath(path)).as_posix()
        assets[name] = path.read_bytes()
        return name

    for elements, starts, folder in (
        (spec.meshes, model.mesh_pathadr, spec.meshdir),
        (spec.hfields, model.hfield_pathadr, spec.meshdir),
        (spec.skins, model.skin_pathadr, spec.meshdir),
        (spec.textures, model.tex_pathadr, spec.texturedir),
    ):
        for element, start in zip(elements, starts, strict=True):
            if element.file:
                found = model.paths[start:].partition(b"\0")[0].decode()
                element.file = read(main_folder / folder / found)
    for texture in spec.textures:
        for side, file in enumerate(texture.cubefiles):
            if file:
                texture.cubefiles[side] = read(main_folder / spec.texturedir / file)
    spec.assets = assets
    spec.meshdir = spec.texturedir = ""
    spec.strippath = False
