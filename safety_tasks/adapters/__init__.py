"""Safety-Gymnasium's API, as a thin layer over the environments."""

__all__ = ["install_as_safety_gymnasium"]


def install_as_safety_gymnasium() -> None:
    """Make `import safety_gymnasium` give Safety-Gymnasium's modules and classes, backed by this package.

    Call it before any such import. It also holds in the workers that `multiprocessing` starts afterwards,
    but not in other child processes: `safety-tasks alias` reaches those. A second call does no harm.

    Raises:
        RuntimeError: If the real Safety-Gymnasium is imported already.
    """
    from safety_tasks.adapters.drop_in import alias

    alias.install()
