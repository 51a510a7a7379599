"""The measurements behind `safety-tasks bench`."""
