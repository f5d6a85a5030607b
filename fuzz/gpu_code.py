"""What the targets for GPU code do with their input."""

from unittest import mock

from buildaudit.binary.device import images
from buildaudit.compare.gpu import compare_images
from buildaudit.model.artifact import Artifact
from buildaudit.model.reading import Reading, ReadOptions
from buildaudit.report import inspect_text
from buildaudit.report.kernel_table import KernelQuery


def read_every_way(data):
    """Whole, then listed and compared with itself, and last skimmed."""
    try:
        read = images.read_images(memoryview(data), "/input", ReadOptions(code=True))
        inspect_text.render(
            Reading((Artifact("/input", len(data), images=read),)), KernelQuery(), 80
        )
        assert not compare_images(read, read).differences
    finally:
        with mock.patch.object(images, "KERNEL_BUDGET_BYTES", 0):
            images.read_images(memoryview(data), "/input", ReadOptions())
