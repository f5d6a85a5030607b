"""Whether two texts are equal, where one may not be fully known."""

from buildaudit.frontends.shell.machine import describes_us
from buildaudit.frontends.shell.text import PLACEHOLDER, Text, is_filled, plain, uncertainty
from buildaudit.model.place import Unknown


def are_equal(one: Text, other: Text) -> bool | Unknown:
    gap = uncertainty(one) or uncertainty(other)
    if not gap:
        return plain(one) == plain(other)
    known, shaky = sorted((one, other), key=lambda text: bool(uncertainty(text)))
    if uncertainty(known):
        return gap
    literal = plain(known)
    if not literal and is_filled(shaky) is True:
        return False
    if not any(piece.unresolved_condition for piece in shaky) and PLACEHOLDER in plain(shaky):
        head, *_, tail = plain(shaky).split(PLACEHOLDER)
        if not (literal.startswith(head) and literal.endswith(tail)):
            return False
    ours = describes_us(literal)
    return gap if ours is None else ours
