"""Checks of values, files, compilation and threads: what any program needs."""
