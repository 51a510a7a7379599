"""Safety-Gymnasium's API, as a thin layer over the environments."""

import sys
import types

from safety_tasks.adapters.builder import Builder

__all__ = ["install_as_safety_gymnasium"]

_THEIRS, _OURS = "safety_gymnasium", "safety_tasks"


def install_as_safety_gymnasium() -> None:
    """Make `import safety_gymnasium` give this package, for libraries that import it themselves."""
    package = sys.modules[_OURS]
    if sys.modules.get(_THEIRS, package) is not package:
        raise RuntimeError(
            f"the real {_THEIRS} is imported already: call install_as_safety_gymnasium() before it is"
        )
    # Every module, or importing one under the other name would load it a second time.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == _OURS:
            sys.modules[_THEIRS + name.removeprefix(_OURS)] = module
    for name in ("async_vector_env", "sync_vector_env"):
        sys.modules[f"{_THEIRS}.vector.{name}"] = vars(package.vector)[name] = package.vector
    builder = sys.modules[f"{_THEIRS}.builder"] = types.ModuleType(f"{_THEIRS}.builder")
    vars(builder)["Builder"], vars(package)["builder"] = Builder, builder
