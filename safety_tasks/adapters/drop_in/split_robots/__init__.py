"""`make_ma`, on a Velocity batch of one world."""
