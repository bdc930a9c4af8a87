"""An open-loop load tester for the feedback path."""
