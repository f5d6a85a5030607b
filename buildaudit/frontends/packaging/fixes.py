"""Remedies for a Python package, from the reader of the file that holds the command."""

from collections.abc import Iterator

from buildaudit.model.fix import Fix, FixRequest

# By the tool that strips a wheel, as the start of `Word.via`.
_OPT_OUTS = {
    "scikit-build-core": "set `install.strip = false` under `[tool.scikit-build]`, or pass"
    " `-Cinstall.strip=false` to pip",
    "maturin": "take `strip` out of `[tool.maturin]`, and pass `--strip` only for what you ship",
    "`auditwheel": "run `buildaudit split` on the repaired wheel, in place of `--strip`",
}


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    via = request.culprit.via if request.culprit else ""
    path = request.command.location.path
    if opt_out := next((text for tool, text in _OPT_OUTS.items() if via.startswith(tool)), None):
        yield Fix(opt_out)
    elif path.endswith("pyproject.toml"):
        if request.flag and not request.culprit:
            from buildaudit.frontends.packaging.ext_modules import add_flag

            yield add_flag(request)
    elif path.endswith((".rs", ".toml")):
        from buildaudit.frontends.cargo import fixes as cargo_fixes

        yield from cargo_fixes.suggest_fix(request)
    elif path.endswith(".py"):
        from buildaudit.frontends.python import fixes as script_fixes

        yield from script_fixes.suggest_fix(request)
    else:
        from buildaudit.frontends.cmake import fixes as cmake_fixes

        yield from cmake_fixes.suggest_fix(request)
