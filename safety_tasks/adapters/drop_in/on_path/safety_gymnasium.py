"""What a child process finds under this name. It installs the alias, which takes this module's place."""

import sys

del sys.modules[__name__]

import safety_tasks  # noqa: E402

safety_tasks.adapters.install_as_safety_gymnasium()
