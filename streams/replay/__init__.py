"""The backtest: a file goes through the serving code in one process, each review predicted first."""
