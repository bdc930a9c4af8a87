"""A downlink of many cells in Sionna, whose gNBs know only reports and acknowledgements."""
