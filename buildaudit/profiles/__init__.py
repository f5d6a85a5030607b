"""Readers that turn each profiler's files into a `Profile`."""
