"""Block rates, and the verdicts behind them."""
