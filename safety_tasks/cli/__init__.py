"""The `safety-tasks` command. Each subcommand is a module with `add_arguments` and `main`."""
