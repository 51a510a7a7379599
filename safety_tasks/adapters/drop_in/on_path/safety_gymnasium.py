"""Found in place of Safety-Gymnasium by child processes. It installs the alias, which then replaces it.

Any Python may inherit the path to this file, so it must also run on old ones, and without `safety_tasks`.
"""

import importlib
import importlib.util
import os
import sys
import warnings

_this_module = sys.modules.pop(__name__)

if importlib.util.find_spec("safety_tasks") is not None:
    importlib.import_module("safety_tasks.adapters").install_as_safety_gymnasium()
else:
    warnings.warn(
        f"{sys.executable} has no safety_tasks, so safety_gymnasium is not aliased there", stacklevel=2
    )
    _folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != _folder]
    importlib.import_module(__name__)
