"""The recording kept in fixtures/, and what it holds."""

from pathlib import Path

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
SOURCE = "/src/demo/loops.cu"
STIR, TICK = "stir(float*)", "tick(float*)"
