"""From a task to a MuJoCo model, the tables that index it, and the layouts of its episodes."""
