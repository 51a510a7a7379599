"""Every Python under `safety-tasks alias` runs this at its start, also one that has no `safety_tasks`.

It makes `import safety_gymnasium` find the file beside this one, even before a copy in the script's folder.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "safety_gymnasium":
            return None
        import importlib.util
        import warnings

        if importlib.util.find_spec("safety_tasks") is None:
            warnings.warn(f"{sys.executable} has no safety_tasks, so {name} is not aliased", stacklevel=2)
            return None
        return importlib.util.spec_from_file_location(name, os.path.join(_FOLDER, f"{name}.py"))


sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]

# Now the `sitecustomize` that this one hid. If there is none, Python ignores the ImportError.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
del sys.modules[__name__]
__import__(__name__)
