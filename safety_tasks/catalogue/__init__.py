"""The ids, and the tasks behind them."""
