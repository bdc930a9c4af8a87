"""The default model: a path estimator with learned corrections."""
