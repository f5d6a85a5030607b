"""Configuring real build directories, and reading findings back as the lines that they name."""

import shutil

from tests.support import check, need, run


def configure(root, *options, cmake="cmake", generator="Ninja", name="build"):
    """The project in root/src, into root/`name`."""
    need("ninja" if "Ninja" in generator else "make", "cc", "c++", "strip", "objcopy")
    run(cmake, "-S", "src", "-B", name, "-G", generator, *options, cwd=root)
    return root / name


def blamed(root, rule, *arguments):
    """The file and the text of each line that `rule` names, when root/build is checked."""
    findings = check(*(arguments or ["build"]), cwd=root)["findings"]
    return sorted(
        (f["path"], (root / f["path"]).read_text().split("\n")[f["line"] - 1].strip())
        for f in findings
        if f["rule"] == rule and f["line"]
    )


def without_sources(root, destination):
    """A copy of root/build as it would arrive from another machine."""
    shutil.copytree(root / "build", destination / "build", symlinks=True)
    for path in (destination / "build").rglob("*"):
        if path.suffix in (".txt", ".ninja", ".make", ".cmake", ".json"):
            path.write_text(path.read_text().replace(str(root), "/elsewhere"))
    return destination
