"""What a person runs: the command line, demo, reports, load test and dashboard."""
