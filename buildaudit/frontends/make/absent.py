"""What it means that something a makefile asks for is not there."""

import os
import re

from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.shell.tree import resolve
from buildaudit.model.place import Location, Unknown

_LISTS_HEADERS = r"\.(?:d|dd|p|po|plo|deps?)$|(?:^|[._])(?:depends?|dependencies|deps)(?:\.\w+)?$"
# A guard that looks for a file, a program, or the variable that says where one is.
_LOOKS_FOR_DEPENDENCY = r"wildcard|realpath|which|command -v|(?:HOME|PATH|ROOT|DIR|PREFIX|SDK)\b"


def note_absent_include(makefile: Makefile, name: str, location: Location, optional: bool) -> None:
    """It blinds the build only if it could hold flags. Call once all the rules are known."""
    outside = makefile.expander.outside
    directory, base = os.path.split(resolve(outside.directory, name))
    base = base.lower()
    if "version" in base or re.search(_LISTS_HEADERS, base):
        return
    generated = name in makefile.rules.explicit
    configured = "conf" in base and "configure" in outside.tree.listing(directory)
    if optional and not generated and not configured:
        return
    why = "is made by the build" if generated else "is not in the project"
    gap = Unknown(location, f"the included `{outside.tree.shown(name)}` {why}")
    if not optional or "conf" in base or "flag" in base:
        makefile.unknown_flag_sources.append(gap)
    else:
        makefile.notes.append(gap._replace(could_supply_flags=False))


def only_misses_a_dependency(guard: str, message: str) -> bool:
    """Whether a $(error) would not be reached where dependencies are found, as we assume."""
    if "configur" in message.lower():
        return False
    return "not found" in message or bool(re.search(_LOOKS_FOR_DEPENDENCY, guard or message))
