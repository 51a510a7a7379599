"""The Velocity family: locomotion under a speed limit."""
