"""The tree that sh text is parsed into."""

from typing import NamedTuple, TypeAlias

from buildaudit.model.build import Word


class ShellSyntaxError(Exception):
    """The text is not sh as we know it. It may be bash, or lean on something unknown."""


class Literal(NamedTuple):
    piece: Word
    quoted: bool


class Parameter(NamedTuple):
    """`$name`, or `${name:-operand}` and its kin."""

    name: str
    operator: str
    operand: "tuple[WordPart, ...]"
    at: Word
    quoted: bool


class Substitution(NamedTuple):
    """Backticks or `$(...)`; with no body, `$((...))`."""

    body: "ShellNode | None"
    at: Word
    quoted: bool


WordPart: TypeAlias = Literal | Parameter | Substitution


class ShellToken(NamedTuple):
    raw: str  # as written; empty at the end of the text
    parts: tuple[WordPart, ...] | None = None  # None for an operator
    plain_words: tuple[Word, ...] = ()  # for a stretch of words that need no expansion


class Simple(NamedTuple):
    words: tuple[ShellToken, ...]


class Redirected(NamedTuple):
    body: "ShellNode"
    hides_output: bool
    replaces_input: bool


class Chain(NamedTuple):
    links: "tuple[tuple[str, ShellNode], ...]"  # each after its ";", "&&" or "||"


class Pipeline(NamedTuple):
    stages: "tuple[ShellNode, ...]"
    negated: bool


class Subshell(NamedTuple):
    body: "ShellNode"


class If(NamedTuple):
    condition: "ShellNode"
    then: "ShellNode"
    otherwise: "ShellNode"


class For(NamedTuple):
    name: str
    values: tuple[ShellToken, ...] | None  # None for the arguments
    body: "ShellNode"


class While(NamedTuple):
    until: bool
    condition: "ShellNode"
    body: "ShellNode"


class Case(NamedTuple):
    subject: ShellToken
    arms: "tuple[tuple[tuple[ShellToken, ...], ShellNode], ...]"


class FunctionDefinition(NamedTuple):
    name: str
    body: "ShellNode"


ShellNode: TypeAlias = (
    Simple | Redirected | Chain | Pipeline | Subshell | If | For | While | Case | FunctionDefinition
)
