"""The disk cache, tried on a tiny package: the real `jit.py`, a kernel, and its helper in another file."""

import os
import shutil
import subprocess
import sys

import pytest

from safety_tasks._util import files, jit

pytestmark = pytest.mark.slow

HELPER = """
from safety_tasks._util.jit import helper

@helper
def scaled(x):
    return 2 * x
"""
KERNEL = """
from safety_tasks._util.jit import kernel
from safety_tasks.helpers import scaled

@kernel
def compute(x):
    return scaled(x) + 1
"""
PROGRAM = """
import numpy as np
{before}
from safety_tasks.kernels import compute
results = [compute(x) for x in {arguments}]
print(*results, "compiled", len(compute.stats.cache_misses))
"""


class Package:
    def __init__(self, root):
        self.root = root
        self.source = root / "safety_tasks"
        self.cache = root / "cache"
        self.variables = {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": str(self.cache)}
        (self.source / "_util").mkdir(parents=True)
        (self.source / "__init__.py").touch()
        (self.source / "helpers.py").write_text(HELPER)
        (self.source / "kernels.py").write_text(KERNEL)
        for module in (files, jit):
            shutil.copy(module.__file__, self.source / "_util")

    def start(self, arguments="[10]", before=""):
        command = [sys.executable, "-B", "-c", PROGRAM.format(arguments=arguments, before=before)]
        variables = os.environ | self.variables
        return subprocess.Popen(command, cwd=self.root, env=variables, stdout=subprocess.PIPE, text=True)

    def run(self, arguments="[10]", before=""):
        return output_of(self.start(arguments, before))

    def cached(self):
        return sorted(file for file in self.cache.rglob("*") if file.is_file())


def output_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.strip()


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_the_cache_is_used_until_a_helper_changes_and_then_replaced(package):
    assert package.run("[10, 0.5]") == "21 2.0 compiled 2"
    assert package.run("[0.5, 10]") == "2.0 21 compiled 0"
    (package.source / "helpers.py").write_text(HELPER.replace("2 *", "3 *"))
    assert package.run() == "31 compiled 1"
    assert len(package.cached()) == 1


def test_code_changed_under_a_running_process_is_not_stored_as_the_old_version(package):
    upgrade = (
        "import pathlib, safety_tasks._util.jit\n"
        f"pathlib.Path('safety_tasks/helpers.py').write_text({HELPER.replace('2 *', '3 *')!r})"
    )
    assert package.run(before=upgrade) == "31 compiled 1"
    (package.source / "helpers.py").write_text(HELPER)
    assert package.run() == "21 compiled 1"


def test_a_reloaded_module_runs_its_new_code(package):
    edit = (
        "import importlib, pathlib, safety_tasks.kernels as kernels\n"
        "kernels.compute(10)\n"
        f"pathlib.Path(kernels.__file__).write_text({KERNEL.replace('+ 1', '+ 5')!r})\n"
        "importlib.reload(kernels)"
    )
    assert package.run(before=edit) == "25 compiled 1"


def test_damaged_files_are_compiled_again_and_repaired(package):
    arguments = "[np.int8(1), np.int16(2), np.int32(3), np.int64(4), 0.5]"
    package.run(arguments)
    emptied, truncated, overwritten, flipped, swapped = package.cached()
    swapped.write_bytes(emptied.read_bytes())
    emptied.write_bytes(b"")
    os.truncate(truncated, truncated.stat().st_size // 2)
    overwritten.write_bytes(bytes(range(256)))
    content = bytearray(flipped.read_bytes())
    content[len(content) // 4] ^= 1
    flipped.write_bytes(content)
    assert package.run(arguments) == "3 5 7 9 2.0 compiled 5"
    assert package.run(arguments) == "3 5 7 9 2.0 compiled 0"


def test_a_full_disk_leaves_nothing_behind(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert package.run(before=limit) == "21 compiled 1"
    assert package.cached() == []


def test_no_writable_folder_is_needed(package):
    # A file in a folder's place stops root too, unlike permissions.
    package.cache.touch()
    (package.source / "__pycache__").touch()
    package.variables |= {"HOME": str(package.cache), "XDG_CACHE_HOME": str(package.cache)}
    assert package.run() == "21 compiled 1"
    assert package.run() == "21 compiled 1"


def test_processes_that_write_at_once_keep_every_signature_apart(package):
    wait_for_all = (
        "import os, pathlib, time, safety_tasks.kernels\n"
        "pathlib.Path(f'{os.getpid()}.ready').touch()\n"
        "for _ in range(6000):\n"
        "    if len(list(pathlib.Path().glob('*.ready'))) == 3: break\n"
        "    time.sleep(0.01)"
    )
    arguments = ["[10, 0.5]", "[0.5, 1j]", "[1j, 10]"]
    processes = [package.start(each, wait_for_all) for each in arguments]
    results = [output_of(process).split(" compiled")[0] for process in processes]
    assert results == ["21 2.0", "2.0 (1+2j)", "(1+2j) 21"]
    assert package.run("[10, 0.5, 1j]") == "21 2.0 (1+2j) compiled 0"


def test_a_users_own_functions_keep_numbas_cache(package):
    (package.root / "own.py").write_text("import numba\nsquare = numba.njit(cache=True)(lambda x: x * x)")
    package.run(before="import safety_tasks.kernels, own; own.square(3)")
    assert {file.suffix for file in package.cached() if file.name.startswith("own.")} == {".nbi", ".nbc"}
