"""Drivers for perf, gdb, CUPTI and the Nsight tools: locate one, run it, parse what it says."""
