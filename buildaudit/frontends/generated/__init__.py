"""The profiling builds that `generate` added, and the launcher that they run."""
