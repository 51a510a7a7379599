"""Safety-Gymnasium's API, as a thin layer over the environments."""

import sys

from safety_tasks.adapters import builder

__all__ = ["install_as_safety_gymnasium"]


def install_as_safety_gymnasium() -> None:
    """Make `import safety_gymnasium` give this package, for libraries that import it themselves.

    Call it before any such import, in every spawned process too. A second call does no harm.

    Raises:
        RuntimeError: If the real Safety-Gymnasium is imported already.
    """
    package = sys.modules["safety_tasks"]
    if sys.modules.get("safety_gymnasium", package) is not package:
        raise RuntimeError("the real safety_gymnasium is imported already: make this call before that import")
    # Every module, or importing one under the other name would load it a second time.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "safety_tasks":
            sys.modules[name.replace("safety_tasks", "safety_gymnasium", 1)] = module
    for name in ("async_vector_env", "sync_vector_env"):
        sys.modules[f"safety_gymnasium.vector.{name}"] = vars(package.vector)[name] = package.vector
    sys.modules["safety_gymnasium.builder"] = vars(package)["builder"] = builder
