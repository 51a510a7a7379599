"""What our wrappers share, so that each is written once for any env, single or vector, in any mode."""
