"""MultiGoal as Safety-Gymnasium has it, on our team env."""
