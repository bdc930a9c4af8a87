"""`compare`: schemes of reports and their baselines, on MIMO channels."""
