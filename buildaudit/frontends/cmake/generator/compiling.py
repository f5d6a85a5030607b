"""The compile and link commands of a target, with their flags in the order that cmake gives."""

import functools
import re

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.commands.files import contents
from buildaudit.frontends.cmake.commands.strings import c_identifier
from buildaudit.frontends.cmake.generator.context import Compiler, ConfiguredTree
from buildaudit.frontends.cmake.generator.expressions import GenexScope
from buildaudit.frontends.cmake.generator.options import option_words, with_linker_prefix
from buildaudit.frontends.cmake.generator.usage import UsageRequirements
from buildaudit.frontends.cmake.graph import DEFINE_FLAGS, CMakeTarget, CustomCommand
from buildaudit.frontends.cmake.language.text import (
    as_word,
    is_false,
    join,
    shell_words,
    split_list,
)
from buildaudit.frontends.common.traced_string import (
    from_pieces,
    pieces_of,
    replaced,
    uncertainty,
    with_origin,
)
from buildaudit.model.build import Command, Language, LostFlag, Word

_LINKED_AS = {"EXECUTABLE": "EXE", "SHARED_LIBRARY": "SHARED", "MODULE_LIBRARY": "MODULE"}
_LINKER_PREFERENCE: tuple[Language, ...] = ("HIP", "CXX", "Fortran", "CUDA", "C", "ASM")
_LINK_RULES = {
    "EXECUTABLE": ("CMAKE_{}_LINK_EXECUTABLE",),
    "SHARED_LIBRARY": ("CMAKE_{}_CREATE_SHARED_LIBRARY", "CMAKE_SHARED_LIBRARY_CREATE_{}_FLAGS"),
    "MODULE_LIBRARY": ("CMAKE_{}_CREATE_SHARED_MODULE", "CMAKE_SHARED_MODULE_CREATE_{}_FLAGS"),
}
_SOURCE_FLAGS = ("COMPILE_DEFINITIONS", "COMPILE_FLAGS", "COMPILE_OPTIONS")
_DEFAULT_STANDARD = 17
_CODES = {"real": ("sm",), "virtual": ("compute",)}
_LINK_TIME_OPTIMIZATION = {"GNU": ("-flto=auto", "-fno-fat-lto-objects"), "Clang": ("-flto=thin",)}


def definition_words(value: str) -> list[Word]:
    unique = {item.removeprefix("-D"): item for item in split_list(value)}
    return [as_word(unique[text], spelled=f"-D{text}") for text in sorted(unique)]


def rule_commands(rule: str) -> list[str]:
    """A template such as CMAKE_C_LINK_EXECUTABLE may hold several commands."""
    return split_list(replaced(rule, "&&", ";"), keep_empty=True) or [""]


def _unconditional(words: list[Word], target: CMakeTarget) -> tuple[Word, ...]:
    """Where the target exists at all, what was set along with it holds."""
    if target.unresolved_condition is None:
        return tuple(words)
    return tuple(
        w._replace(unresolved_condition=None)
        if w.unresolved_condition is target.unresolved_condition
        else w
        for w in words
    )


class TargetCommands:
    def __init__(self, context: ConfiguredTree, usage: UsageRequirements) -> None:
        self._context = context
        self._usage = usage
        self._evaluate = usage.expressions.evaluate
        self.dropped: list[LostFlag] = []

    def compiles(self, target: CMakeTarget) -> list[Command]:
        directory, commands = target.directory, []
        for language, sources in self._usage.sources(target).items():
            scope = GenexScope(directory, target, language)
            compiler = self._context.compiler(directory, language)
            head = [*self._launchers(target, "COMPILE", f"{language}_COMPILER"), *compiler.words]
            if compiler.identity == "NVIDIA":
                head.append(Word("-forward-unknown-to-host-compiler"))
                host = self._context.variable(directory, "CMAKE_CUDA_HOST_COMPILER")
                head += [Word(f"-ccbin={host}")] * bool(host)
            definitions = self._definitions(target, scope)
            flags = self._flags(target, compiler, scope)
            groups: dict[tuple[str, ...], list[str]] = {}
            for source in sources:
                own = directory.source_properties.get(source, {})
                own_flags = tuple(own.get(name, "") for name in _SOURCE_FLAGS)
                groups.setdefault(own_flags, []).append(source)
            for own_flags, group in groups.items():
                defined, text, options = (self._evaluate(value, scope) for value in own_flags)
                words = head + definitions + definition_words(defined) + flags + shell_words(text)
                words += [as_word(option) for option in split_list(options)]
                words += map(Word, (*_mode(target, language, compiler), *group))
                commands.append(self._command(words, target, language, compiler))
        return commands

    def _command(
        self,
        words: list[Word],
        target: CMakeTarget,
        language: Language,
        compiler: Compiler,
        flags: str = "",
    ) -> Command:
        variable = flags or f"CMAKE_{language}_FLAGS"
        fix_location = self._context.fix_location(target.directory, variable, language)
        return Command(
            _unconditional(self._with_written_files(words, target), target),
            target.directory.binary,
            target.location,
            target.name,
            fix_location,
            language,
            compiler.family,
            unresolved_condition=target.unresolved_condition,
            fix_variable=self._context.per_config(target.directory, variable)[-1],
            fix_anchor=None
            if flags
            else self._context.fix_anchor(target.directory, language, fix_location),
        )

    def _with_written_files(self, words: list[Word], target: CMakeTarget) -> list[Word]:
        """A response file that cmake itself writes is on no disk, so its flags take its place."""
        cm, result = self._context.cm, []
        for word in words:
            path = target.directory.binary_path(word.text[1:]) if word.text[:1] == "@" else ""
            text = contents(cm, path) if path in cm.presumed.written else None
            result += [word] if text is None else shell_words(with_origin(text, word))
        return result

    def _launchers(self, target: CMakeTarget, rule: str, tool: str) -> list[Word]:
        scope = GenexScope(target.directory, target)
        launcher = self._context.rule_launcher(f"RULE_LAUNCH_{rule}", target.directory, target)
        own = self._usage.expressions.items(target.properties.get(f"{tool}_LAUNCHER", ""), scope)
        return [*shell_words(self._evaluate(launcher, scope)), *map(as_word, own)]

    def _definitions(self, target: CMakeTarget, scope: GenexScope) -> list[Word]:
        values = [self._usage.inherited(target, "COMPILE_DEFINITIONS", scope)]
        own, *variants = self._context.per_config(target.directory, "COMPILE_DEFINITIONS")
        values += [self._evaluate(target.directory.properties.get(own, ""), scope)]
        for holder in (target, target.directory):
            values += [holder.properties.get(name, "") for name in variants]
        if target.kind in ("SHARED_LIBRARY", "MODULE_LIBRARY"):
            values.append(
                target.properties.get("DEFINE_SYMBOL", c_identifier(f"{target.name}_EXPORTS"))
            )
        return definition_words(join(values))

    def _language_flags(self, target: CMakeTarget, language: str, compiler: Compiler) -> list[Word]:
        words = self._context.flags(target.directory, f"CMAKE_{language}_FLAGS")
        if language in ("CUDA", "HIP"):
            value = target.properties.get(f"{language}_ARCHITECTURES", "")
            words += _architectures(pieces_of(value), language, compiler.identity)
        wants_lto = self._context.target_setting(target, "INTERPROCEDURAL_OPTIMIZATION")
        if not is_false(wants_lto) and "CMP0069" in target.new_policies:
            words += map(Word, _LINK_TIME_OPTIMIZATION.get(compiler.identity, ()))
        return words

    def _flags(self, target: CMakeTarget, compiler: Compiler, scope: GenexScope) -> list[Word]:
        language, properties = scope.language, target.properties
        words = self._language_flags(target, language, compiler) + self._standard(target, scope)
        host = "-Xcompiler=" if compiler.identity == "NVIDIA" else ""
        if not is_false(properties.get("POSITION_INDEPENDENT_CODE", "")):
            words.append(Word(host + ("-fPIE" if target.kind == "EXECUTABLE" else "-fPIC")))
        if visibility := properties.get(f"{language}_VISIBILITY_PRESET"):
            words.append(Word(f"{host}-fvisibility={visibility}"))
        if language == "CXX" and not is_false(properties.get("VISIBILITY_INLINES_HIDDEN", "")):
            words.append(Word("-fvisibility-inlines-hidden"))
        words += self._context.split(target.directory.properties.get(DEFINE_FLAGS, ""))
        words += shell_words(properties.get("COMPILE_FLAGS", ""))
        words += option_words(self._usage.inherited(target, "COMPILE_OPTIONS", scope), self.dropped)
        words += self._added_to_rule(target, f"CMAKE_{language}_COMPILE_OBJECT")
        return words + self._usage.unread_libraries(target)

    def _added_to_rule(self, target: CMakeTarget, name: str) -> list[Word]:
        """The flags that the project wrote into one of CMake's templates for a command."""
        rule = self._context.variable(target.directory, name)
        words = self._context.split(rule_commands(rule)[0]) if rule else []
        return [
            w for w in words if w.text.startswith("-") and w.text not in ("-c", "-o", "-shared")
        ]

    def _standard(self, target: CMakeTarget, scope: GenexScope) -> list[Word]:
        language = scope.language
        chosen = target.properties.get(f"{language}_STANDARD", "")
        features = self._usage.inherited(target, "COMPILE_FEATURES", scope)
        asked = [int(year) for year in re.findall(rf"\b{language.lower()}_std_([0-8]\d)", features)]
        year = chosen if re.fullmatch(r"[0-9]{2}", chosen) else ""
        floor = int(year or _DEFAULT_STANDARD)
        if max(asked, default=0) > (floor if floor < 90 else 0):
            year = str(max(asked))
        strict = is_false(target.properties.get(f"{language}_EXTENSIONS", "ON"))
        required = not is_false(target.properties.get(f"{language}_STANDARD_REQUIRED", ""))
        is_default = not year or (year == str(_DEFAULT_STANDARD) and not required)
        if "CMP0128" in target.new_policies and is_default:
            year = str(_DEFAULT_STANDARD) if strict else ""
        dialect = ("c" if strict or language == "CUDA" else "gnu") + "++" * (language != "C")
        return [Word(f"-std={dialect}{year}")] if year else []

    def link(self, target: CMakeTarget) -> list[Command]:
        if target.kind not in _LINKED_AS:
            return []
        context, directory, properties = self._context, target.directory, target.properties
        language = self._link_language(target)
        scope = GenexScope(directory, target, language, linking=True)
        compiler = context.compiler(directory, language)
        words = self._launchers(target, "LINK", f"{language}_LINKER")
        if compiler.identity == "NVIDIA":  # the host compiler links, and gets none of nvcc's flags
            host = context.variable(directory, "CMAKE_CUDA_HOST_COMPILER") or "/usr/bin/g++"
            identity = toolchain.compiler_id(host)
            compiler = Compiler([as_word(host)], identity, toolchain.family(host, identity))
            words += compiler.words
        else:
            words += compiler.words + self._language_flags(target, language, compiler)
        if target.kind != "EXECUTABLE":
            words.append(Word("-shared"))
        linker_flags = f"CMAKE_{_LINKED_AS[target.kind]}_LINKER_FLAGS"
        words += with_linker_prefix(context.flags(directory, linker_flags))
        if "CMP0210" in target.new_policies:
            words += with_linker_prefix(context.flags(directory, f"CMAKE_{language}_LINK_FLAGS"))
        elif target.kind == "EXECUTABLE":
            words += self._added_to_rule(target, f"CMAKE_{language}_LINK_FLAGS")
        for name in context.per_config(directory, "LINK_FLAGS"):
            words += shell_words(properties.get(name, ""))
        words += option_words(self._usage.inherited(target, "LINK_OPTIONS", scope), [])
        if linker := properties.get("LINKER_TYPE", "").lower().replace("system", ""):
            words.append(Word(f"-fuse-ld={linker}"))
        words += self._usage.library_flags(target)
        for name in _LINK_RULES[target.kind]:
            words += self._added_to_rule(target, name.format(language))
        words += context.split(context.variable(directory, f"CMAKE_{language}_STANDARD_LIBRARIES"))
        words.append(Word(f"{directory.binary}/CMakeFiles/{target.name}.dir/objects.o"))
        words += [Word("-o"), Word(self._usage.expressions.output(target))]
        return [
            self._command(words, target, language, compiler, linker_flags)._replace(language=None)
        ]

    def after_link(self, target: CMakeTarget) -> list[CustomCommand]:
        """The commands, such as a strip, that the project put after the link in its template."""
        if target.kind not in _LINKED_AS:
            return []
        name = _LINK_RULES[target.kind][0].format(self._link_language(target))
        lines: list[list[str]] = []
        for text in rule_commands(self._context.variable(target.directory, name))[1:]:
            text = replaced(text, "<TARGET>", f"$<TARGET_FILE:{target.name}>")
            text = replaced(replaced(text, "<CMAKE_STRIP>", "strip"), "<CMAKE_OBJCOPY>", "objcopy")
            lines.append([from_pieces([word]) for word in shell_words(text)])
        place = Word("", self._context.cm.diagnostics.flag_variables.get(name, target.location))
        return [CustomCommand(lines, place, target.directory)] if lines else []

    def _link_language(self, target: CMakeTarget) -> Language:
        chosen = target.properties.get("LINKER_LANGUAGE")
        used = [*self._usage.own_languages(target), *self._usage.library_languages(target)]
        for candidates in ([chosen], used, ["CXX"], list(toolchain.LANGUAGES)):
            for language in _LINKER_PREFERENCE:
                if language in candidates and language in self._context.cm.graph.languages:
                    return language
        return "CXX"


@functools.lru_cache(maxsize=64)
def _architectures(pieces: tuple[Word, ...], language: str, identity: str) -> list[Word]:
    value = from_pieces(pieces)
    words = []
    for item in [] if is_false(value) and not uncertainty(value) else split_list(value):
        number, _, kind = item.partition("-")
        if language == "HIP":
            text = f"--offload-arch={item}"
        elif identity != "NVIDIA":
            text = f"--cuda-gpu-arch=sm_{number}"
        elif item in ("all", "all-major", "native"):
            text = f"-arch={item}"
        else:
            codes = [f"{prefix}_{number}" for prefix in _CODES.get(kind, ("compute", "sm"))]
            text = f"--generate-code=arch=compute_{number},code=[{','.join(codes)}]"
        words.append(as_word(item, spelled=text))
    return words


def _mode(target: CMakeTarget, language: Language, compiler: Compiler) -> list[str]:
    if language == "HIP":
        return ["-x", "hip", "-c"]
    if language != "CUDA":
        return ["-c"]
    if compiler.identity != "NVIDIA":
        return ["-x", "cuda", "-c"]
    on = {
        name
        for name, value in target.properties.items()
        if name[:5] == "CUDA_" and not is_false(value)
    }
    separable = ["-rdc=true"] * ("CUDA_SEPARABLE_COMPILATION" in on)
    kinds = (
        kind for kind in ("ptx", "cubin", "fatbin") if f"CUDA_{kind.upper()}_COMPILATION" in on
    )
    return ["-x", "cu", *separable, f"-{next(kinds, 'c')}"]
