"""The compiled libraries that have no wheel for some platforms, and so may be absent."""

import functools
import importlib


@functools.cache
def is_installed(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True


def needs_package(package: str) -> str:
    """Completes "reading it ..."."""
    return f"needs the Python package {package}, which is not installed"
