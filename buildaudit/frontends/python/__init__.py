"""Evaluates the Python that builds native code, such as a setup.py, without running any of it."""
