"""The commands that build one crate in one profile."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from buildaudit import roles
from buildaudit.frontends.cargo.build_script import BuildScript, ScriptCompiler, ScriptFlag
from buildaudit.frontends.cargo.cfg import TARGET, cfg_holds
from buildaudit.frontends.cargo.statements import RustGuard
from buildaudit.frontends.cargo.workspace import CargoWorkspace, ProfileSetting
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.toml import TomlValue
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown

CC_DEBUG = "the cc crate when `debug` is on"

_NO_DEBUG_INFO = ("false", "0", "none")
_PHASES = {"ptx", "cubin", "fatbin", "c", "dc", "lib", "shared"}
_KEEPS_FRAME_POINTERS = re.compile("-Cforce-frame-pointers(=(y|yes|on|true))?")
_CFG_TEST = re.compile(r"(!?)\s*cfg!?(\([^&|]*\))")
_PROFILE_TEST = re.compile(r'(?i)[^&|]*profile[^&|]*([=!])=\s*"(debug|release)"')
_VARIABLE_TEST = re.compile(
    r'(let (?:Ok|Some)\(\w+\) = )?[\w:]*(?:var|var_os|option_env!)\("(\w+)"\)'
    r"(\.is_(?:ok|some)\(\))?"
)
_TARGET_TEST = re.compile(r'(?i)(!?)\w*target\w*\.contains\("([\w-]+)"\)')


class Crate:
    def __init__(self, manifest: TomlValue) -> None:
        self.manifest = manifest
        self.name = manifest.get("package", "name").text or "crate"
        self.directory = posixpath.dirname(manifest.file.path)
        script = manifest.get("package", "build")
        path = posixpath.normpath(posixpath.join(self.directory, script.text or "build.rs"))
        has_script = script.value is not False and filesystem.is_file(path)
        self.script = BuildScript(path) if has_script else None
        # As elsewhere, GPU code is audited though it is off by default.
        features = manifest.get("features")
        self.features = {each.text for each in features.get("default").elements()}
        self.features |= {"cuda", "gpu"} & features.entries().keys()

    def crate_type(self) -> str:
        """Of the target that is linked, if it has one."""
        library = self.manifest.get("lib")
        kinds = {
            each.text
            for key in ("crate-type", "crate_type")
            for each in library.get(key).elements()
        }
        if kinds & {"cdylib", "dylib"}:
            return "cdylib"
        sources = filesystem.list_dir(posixpath.join(self.directory, "src"))
        if self.manifest.get("bin").value or "main.rs" in sources or "bin" in sources:
            return "bin"
        if library.get("proc-macro").value:
            return "proc-macro"
        return "lib" if library.value or "lib.rs" in sources else "bin"


class CrateBuild:
    def __init__(self, crate: Crate, workspace: CargoWorkspace, profile: str) -> None:
        self._crate = crate
        self._workspace = workspace
        self._profile_place = workspace.profile_place(profile)
        self._is_for_profiling = roles.role_of_name(profile) == "profile"
        self._is_dev = workspace.lineage(profile)[-1] == "dev"
        self._level, self._debug, self._strip = (
            workspace.setting(profile, key, crate.name) for key in ("opt-level", "debug", "strip")
        )
        self._rustflags = next(iter(workspace.rustflags()), [])

    def commands(self) -> Iterator[Command]:
        script = self._crate.script
        for compiler in script.compilers if script else ():
            if compiler.is_cuda or self._verdict(compiler.guards) is not False:
                yield self._script_command(compiler)
        yield from self._rustc()

    def _rustc(self) -> Iterator[Command]:
        crate, kind, via = self._crate, self._crate.crate_type(), "the Cargo profile"
        words = [Word(text) for text in ("rustc", "--crate-type", kind, "<sources>.rs")]
        words.append(Word(f"-Copt-level={self._level.value}", self._level.origin, via=via))
        has_debug_info = self._debug.value not in _NO_DEBUG_INFO
        if has_debug_info:
            level = "2" if self._debug.value == "true" else self._debug.value
            words.append(Word(f"-Cdebuginfo={level}", self._debug.origin, via=via))
        if self._is_for_profiling and "RUSTFLAGS" not in self._workspace.env:
            reason = "a Cargo profile cannot set frame pointers, and the RUSTFLAGS that it is built"
            unknown = Unknown(self._profile_place, f"{reason} with are not known", False)
            words.append(Word("-Cforce-frame-pointers=yes", unresolved_condition=unknown))
        place = crate.manifest.get("package").place()
        yield Command(
            (*words, *self._rustflags), crate.directory, place, crate.name, self._profile_place
        )
        # Without debug info of its own, `strip = "debuginfo"` is what Cargo does by default.
        options: dict[str, list[str]] = {"true": [], "symbols": []}
        if has_debug_info:
            options["debuginfo"] = ["--strip-debug"]
        is_overridden = any(word.text.startswith("-Cstrip") for word in self._rustflags)
        if self._strip.value in options and kind in ("bin", "cdylib") and not is_overridden:
            texts = ("strip", *options[self._strip.value], crate.name)
            origin = self._strip.origin or self._profile_place
            strip = tuple(Word(text, origin, via=via) for text in texts)
            yield Command(strip, crate.directory, origin, crate.name)

    def _script_command(self, compiler: ScriptCompiler) -> Command:
        words = [Word("nvcc" if compiler.is_cuda else "cc")]
        if compiler.kind == "cc":
            words += self._cc_flags(compiler)
        words += filter(None, map(self._word, compiler.flags))
        if _PHASES.isdisjoint(word.text.lstrip("-") for word in words):
            words.append(Word("--ptx" if compiler.only_ptx else "-c"))
        words.append(Word("<sources>.cu" if compiler.is_cuda else "<sources>.c"))
        return Command(
            tuple(words),
            self._crate.directory,
            compiler.location,
            self._crate.name,
            None if compiler.is_cuda else self._profile_place,
            prepend_flags=tuple(self._workspace.variable("NVCC_PREPEND_FLAGS")),
            append_flags=tuple(self._workspace.variable("NVCC_APPEND_FLAGS")),
        )

    def _cc_flags(self, compiler: ScriptCompiler) -> Iterator[Word]:
        """What the cc crate derives from the profile, unless the script overrides it."""
        chosen = {"opt_level": _as_word(self._level), "debug": _as_word(self._debug)}
        chosen |= {name: word for name, flag in compiler.settings if (word := self._word(flag))}
        level, debug = chosen["opt_level"], self._decided(chosen["debug"])
        if re.fullmatch("[0-3sz]", level.text):
            host = [level._replace(text=f"-O{level.text.replace('z', 's')}", via="the cc crate")]
        else:
            unknown = Unknown(compiler.location, "the `opt_level` is not known")
            host = [Word("{unknown}", unknown=unknown)]
        if debug.text not in _NO_DEBUG_INFO:
            if compiler.is_cuda:
                yield debug._replace(text="-G", via=CC_DEBUG)
            host += [
                debug._replace(text=text, via=CC_DEBUG)
                for text in ("-g", "-fno-omit-frame-pointer")
            ]
        elif any(_KEEPS_FRAME_POINTERS.fullmatch(word.text) for word in self._rustflags):
            host.append(Word("-fno-omit-frame-pointer", via="the cc crate"))
        host += self._workspace.variable("CXXFLAGS" if compiler.is_cuda else "CFLAGS")
        for word in host:
            yield word._replace(text=f"-Xcompiler={word.text}") if compiler.is_cuda else word

    def _decided(self, debug: Word) -> Word:
        """The argument of a script's `.debug(...)` may be any condition."""
        is_in_script = debug.origin and debug.origin.path.endswith(".rs")
        if not debug.origin or not is_in_script or debug.text in ("true", "false"):
            return debug
        holds = self._holds(debug.text)
        if holds is None:
            unknown = Unknown(debug.origin, "whether `debug` is on is not known")
            return debug._replace(unresolved_condition=unknown)
        return debug._replace(text=str(holds).lower())

    def _word(self, flag: ScriptFlag) -> Word | None:
        verdict = self._verdict(flag.guards)
        if verdict is False:
            return None
        condition = (
            f"if {flag.guards[-1].text}" if flag.guards and not flag.guards[-1].is_negated else ""
        )
        unresolved = verdict if isinstance(verdict, Unknown) else None
        return flag.word._replace(condition=condition, unresolved_condition=unresolved)

    def _verdict(self, guards: Sequence[RustGuard]) -> bool | Unknown:
        verdict: bool | Unknown = True
        for guard in guards:
            holds = self._holds(guard.text)
            if holds is None and self._crate.script:
                place: Location = self._crate.script.location_at(guard.start)
                verdict = Unknown(place, f"whether `{guard.text[:60]}` holds is not known")
            elif holds == guard.is_negated:
                return False
        return verdict

    def _holds(self, test: str) -> bool | None:
        if found := _CFG_TEST.fullmatch(test):
            return cfg_holds(f"all{found[2]}", self._crate.features, self._is_dev) != bool(found[1])
        if found := _PROFILE_TEST.fullmatch(test):
            return ((found[2] == "debug") == self._is_dev) == (found[1] == "=")
        if found := _TARGET_TEST.fullmatch(test):
            return (found[2] in TARGET) != bool(found[1])
        if (found := _VARIABLE_TEST.fullmatch(test)) and (found[1] or found[3]):
            name = found[2]
            if name.startswith("CARGO_FEATURE_"):
                return (
                    name.removeprefix("CARGO_FEATURE_").lower().replace("_", "-")
                    in self._crate.features
                )
            is_cargos = re.fullmatch(r"(CARGO|DEP|CUDA)_.*|TARGET|HOST|OUT_DIR|PROFILE|DEBUG", name)
            return bool(is_cargos or self._workspace.variable(name))
        return None


def _as_word(setting: ProfileSetting) -> Word:
    return Word(setting.value, setting.origin)
