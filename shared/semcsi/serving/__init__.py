"""What both services share: admission, probes, metrics and the Open Inference Protocol."""
