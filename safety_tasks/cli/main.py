"""The `safety-tasks` command. Each subcommand is a module with `add_arguments` and `main`."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import safety_tasks
from safety_tasks.cli import bench, describe, evaluate, listing, render, run, train
from safety_tasks.cli import map as tile_maps
from safety_tasks.errors import NoOpenGLError
from safety_tasks.evaluation.importing import import_users_module

_COMMANDS = {
    "run": run,
    "list": listing,
    "describe": describe,
    "bench": bench,
    "render": render,
    "map": tile_maps,
    "train": train,
    "evaluate": evaluate,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {' '.join(message.split())}\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake exits with 2 and one line on stderr."""
    parser = _Parser(prog="safety-tasks", description="MuJoCo safe-navigation tasks.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"%(prog)s {safety_tasks.__version__}")
    _add_import(parser, "first_modules")
    parser.set_defaults(last_modules=[])
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        actions = module.add_arguments(command) or []  # Only `map` has subcommands of its own.
        for action in actions:
            _add_import(action, "last_modules")
        _add_import(command, "modules")
    arguments = parser.parse_args(argv)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # A module that prints must not spoil a report.
            for name in (*arguments.first_modules, *arguments.modules, *arguments.last_modules):
                import_users_module(name, f"--import {name}")
        _COMMANDS[arguments.command].main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, OSError, ImportError, NoOpenGLError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 130
    return 0


def _add_import(parser: argparse.ArgumentParser, dest: str) -> None:
    """Each level of parser needs its own destination, or the inner one would overwrite the outer's."""
    meaning = "first import this module or .py file, for its geoms, obstacles and tasks; may be repeated"
    parser.add_argument("--import", dest=dest, action="append", default=[], metavar="MODULE", help=meaning)
