"""The command that makes scikit-build-core build a wheel that can be profiled."""

import os

from buildaudit.files import read_text
from buildaudit.frontends.generated.builds import CMAKE_FILE, DIRECTORY


def command(directory: str, build_directory: str) -> str:
    """Empty for a project that scikit-build-core does not build.

    It has a build directory of its own, so that our settings never reach the release wheel.
    """
    pyproject = os.path.join(directory, "pyproject.toml")
    if not os.path.isfile(pyproject) or "scikit_build_core" not in read_text(pyproject):
        return ""
    settings = (
        f'cmake.define.CMAKE_PROJECT_INCLUDE="$PWD/{DIRECTORY}/{CMAKE_FILE}"',
        "install.strip=false",
        f"build-dir={build_directory}-wheel",
    )
    options = " ".join(f"--config-settings={setting}" for setting in settings)
    return f"pip wheel . --no-deps --wheel-dir {build_directory}-wheel/dist {options}"
