"""The nvcc and hipcc commands of FindCUDA and FindHIP, which compile_commands.json never lists."""

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.generator.compiling import definition_words
from buildaudit.frontends.cmake.generator.context import ConfiguredTree
from buildaudit.frontends.cmake.generator.expressions import GenexScope
from buildaudit.frontends.cmake.generator.usage import UsageRequirements
from buildaudit.frontends.cmake.graph import NvccRule
from buildaudit.frontends.cmake.language.text import as_word, is_false, join, shell_words
from buildaudit.model.build import Command, Word


def legacy_compile(context: ConfiguredTree, usage: UsageRequirements, rule: NvccRule) -> Command:
    variables, is_cuda = rule.variables, rule.language == "CUDA"
    target = context.cm.target(rule.target)
    scope = GenexScope(rule.directory, target)
    config = context.config(rule.directory).upper() or "DEBUG"  # as the module's script assumes
    tool = "CUDA_NVCC" if is_cuda else "HIP_HIPCC"
    words = shell_words(context.rule_launcher("RULE_LAUNCH_CUSTOM", rule.directory, target))
    words += [as_word(variables.get(f"{tool}_EXECUTABLE") or tool.partition("_")[2].lower())]
    if rule.shared:
        words.append(Word(f"-D{rule.target}_EXPORTS"))
    definitions = [rule.directory.properties.get("COMPILE_DEFINITIONS", "")]
    definitions += [usage.inherited(target, "COMPILE_DEFINITIONS", scope)] if target else []
    words += definition_words(usage.expressions.evaluate(join(definitions), scope))
    is_object = rule.mode in ("-c", "-dc")
    if is_object:
        words += _host_flags(rule, config)
    general, specific = _by_configuration(rule.options, config)
    flags = [variables.get(f"{tool}_FLAGS", ""), *general]
    flags += [variables.get(f"{tool}_FLAGS_{config}", ""), *specific] * is_object
    # The module pastes these into a script, unquoted, so spaces part them as semicolons do.
    words += shell_words(usage.expressions.evaluate(join(flags), scope))
    words += map(Word, (rule.mode, *rule.sources))
    return Command(
        tuple(words),
        rule.directory.binary,
        rule.place.origin or context.cm.call.location,
        rule.target,
        context.fix_location(rule.directory, f"{tool}_FLAGS", rule.language),
        "CUDA" if is_cuda else "HIP",
        "nvcc" if is_cuda else "hipcc",
        unresolved_condition=rule.place.unresolved_condition,
        fix_variable=f"{tool}_FLAGS_{config}" if is_object else f"{tool}_FLAGS",
        fix_anchor=rule.place.origin,
    )


def _host_flags(rule: NvccRule, config: str) -> list[Word]:
    variables, words = rule.variables, []
    if not is_false(variables.get(f"{rule.language}_PROPAGATE_HOST_FLAGS", "ON")):
        for name in ("CMAKE_CXX_FLAGS", f"CMAKE_CXX_FLAGS_{config}"):
            words += shell_words(variables.get(name, ""))
    words += [Word("-fPIC")] * rule.shared
    if rule.language != "CUDA":
        return words
    return [
        each
        for word in words
        for each in (
            Word("-Xcompiler"),
            word._replace(text=f'"{word.text}"' if "," in word.text else word.text),
        )
    ]


def _by_configuration(options: list[str], config: str) -> tuple[list[str], list[str]]:
    """After OPTIONS, the name of a build type starts the flags that are only for it."""
    names = [name.upper() for name in toolchain.STANDARD_BUILD_TYPES]
    groups: dict[str, list[str]] = {"": [], config: []}
    current = ""
    for word in options:
        if word in names:
            current = word
        else:
            groups.setdefault(current, []).append(word)
    return groups[""], groups[config]
