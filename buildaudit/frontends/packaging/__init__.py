"""The tools that turn native code into a Python wheel, and what each does to its symbols."""
