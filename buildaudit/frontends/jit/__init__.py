"""Finds the kernels that a project's Python compiles while it runs, and their options."""
