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
            ValueError: If MuJoCo cannot parse or compile them.
        """
        self._path = _full(path)
        self._files: dict[str, bytes] = {}
        self.digest = hashlib.sha256(self._content(self._path)).hexdigest()
        """Of the main file's bytes."""
        self._spec = self._parse()
        for file in mujoco.mju_getXMLDependencies(self._path):
            if os.path.isfile(file):  # It misplaces some assets, which the parse has found.
                self._content(_full(file))

    def new_spec(self) -> mujoco.MjSpec:
        """A copy to edit. It names its assets by absolute paths, and holds their content."""
        return self._spec.copy()

    def __getstate__(self) -> tuple[str, dict[str, bytes], str]:
        return self._path, self._files, self.digest

    def __setstate__(self, state: tuple[str, dict[str, bytes], str]) -> None:
        self._path, self._files, self.digest = state
        self._spec = self._parse()

    def _content(self, path: str) -> bytes:
        if path not in self._files:
            self._files[path] = Path(path).read_bytes()
        return self._files[path]

    def _parse(self) -> mujoco.MjSpec:
        """MuJoCo is given the files that have been read, and finds any others on the disk."""
        alias = f"{self._path}.xml"  # It chooses its parser by the suffix, and takes only this one for MJCF.
        with mujoco.MjVfs() as known:
            for path, content in {alias: self._files[self._path], **self._files}.items():
                known[path] = content
            spec = mujoco.MjSpec.from_file(alias, vfs=known)
            model = spec.compile(vfs=known)
        spec.assets = {path: self._content(path) for path in _make_paths_absolute(spec, model)}
        return spec


def _full(path: PathLike) -> str:
    return Path(os.path.abspath(path)).as_posix()


def _make_paths_absolute(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[str]:
    """Name each asset by the place where the compiler found it. Returns those paths."""
    meshes = Path(spec.modelfiledir, spec.meshdir)
    textures = Path(spec.modelfiledir, spec.texturedir)
    paths = []
    for elements, starts, folder in (
        (spec.meshes, model.mesh_pathadr, meshes),
        (spec.hfields, model.hfield_pathadr, meshes),
        (spec.skins, model.skin_pathadr, meshes),
        (spec.textures, model.tex_pathadr, textures),
    ):
        for element, start in zip(elements, starts, strict=True):
            if element.file:
                element.file = _full(folder / model.paths[start:].partition(b"\0")[0].decode())
                paths.append(element.file)
    for texture in spec.textures:
        for side, file in enumerate(texture.cubefiles):
            if file:
                texture.cubefiles[side] = _full(textures / file)
                paths.append(texture.cubefiles[side])
    spec.meshdir = spec.texturedir = ""
    spec.strippath = False
    return paths
