"""Data sets, the training run, devices and strategies."""
