"""Parses sh text. Every literal keeps the place of the piece that it was cut from."""

import re
from collections.abc import Callable
from typing import TypeVar

from buildaudit.frontends.shell import syntax
from buildaudit.frontends.shell.runs import DECLARATIONS
from buildaudit.frontends.shell.syntax import (
    Literal,
    ShellNode,
    ShellSyntaxError,
    ShellToken,
    WordPart,
)
from buildaudit.frontends.shell.text import Spans, Text, retext
from buildaudit.frontends.shell.text import words as split
from buildaudit.model.build import Word

MAX_NESTING = 40

_T = TypeVar("_T")
_BLANK = re.compile(r"(?:[ \t\r\f\v]+|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||;;|&>>?|\d?(?:<<[<-]?|>>|[<>]&|>\||[<>])|[;&|()\n]")
_PLAIN_WORDS = re.compile(r"""(?:[ \t]+[^\s;&|()<>'"\\$`*?\[#]+(?=[ \t]|\Z))+""")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9?@*#$!-]")
_MODIFIER = re.compile(r":?[-=+?]|%%?|##?|")
# What runs on as literal text, by the character that closes the context.
_ORDINARY = {
    "": re.compile(r"""[^ \t\r\f\v\n;&|()<>'"\\$`]+"""),
    '"': re.compile(r'[^"\\$`]+'),
    "}": re.compile(r"""[^}'"\\$`]+"""),
}
_CLOSERS = frozenset(("", ")", "}", ";;", "then", "elif", "else", "fi", "do", "done", "esac"))
_NOTHING = syntax.Chain(())


def parse(text: Text, depth: int = 0) -> ShellNode:
    return _Parser(text, depth).body("")


class _Parser:
    def __init__(self, text: Text, depth: int) -> None:
        self.spans = Spans(text)
        self.source = self.spans.source
        self.position = 0
        self.depth = depth
        self.ahead: ShellToken | None = None
        self.here_documents: list[str] = []

    def body(self, closer: str) -> ShellNode:
        node = self._nested(self._chain)
        self._expect(closer)
        return node

    def _nested(self, rule: Callable[[], _T]) -> _T:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise ShellSyntaxError(f"it nests more than {MAX_NESTING} deep")
        result = rule()
        self.depth -= 1
        return result

    # Commands

    def _chain(self) -> ShellNode:
        links = []
        operator = ";"
        while self._after_newlines().raw not in _CLOSERS:
            links.append((operator, self._pipeline()))
            if self._peek().raw not in (";", "&", "\n", "&&", "||"):
                break
            raw = self._take().raw
            operator = raw if len(raw) == 2 else ";"
        return links[0][1] if len(links) == 1 else syntax.Chain(tuple(links))

    def _pipeline(self) -> ShellNode:
        negated = self._accept("!")
        stages = [self._command()]
        while self._accept("|"):
            self._after_newlines()
            stages.append(self._command())
        return syntax.Pipeline(tuple(stages), negated) if negated or stages[1:] else stages[0]

    def _command(self) -> ShellNode:
        node = self._compound()
        words: list[ShellToken] = []
        hides_output = replaces_input = False
        while True:
            token = self._peek()
            if token.parts is not None and node is None:
                words.append(self._take())
                if token.raw == "[[":
                    words += self._up_to("]]")
                elif "=" not in words[0].raw and words[0].raw not in DECLARATIONS:
                    words += self._plain_words()
            elif token.parts is None and ("<" in token.raw or ">" in token.raw):
                hides_output |= self._redirection()
                replaces_input |= "<" in token.raw
            elif len(words) == 1 and self._accept("("):
                self._expect(")")
                self._after_newlines()
                return syntax.FunctionDefinition(words[0].raw, self._nested(self._command))
            else:
                break
        node = node or syntax.Simple(tuple(words))
        if hides_output or replaces_input:
            return syntax.Redirected(node, hides_output, replaces_input)
        return node

    def _redirection(self) -> bool:
        """Skip a redirection, and say whether it takes standard output away."""
        operator, operand = self._take().raw, self._word()
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            self.here_documents.append(operand.raw.strip("'\"\\"))
        return operator.startswith((">", "1>", "&>"))

    def _compound(self) -> ShellNode | None:
        if self._accept("("):
            return syntax.Subshell(self.body(")"))
        if self._accept("{"):
            return self.body("}")
        if self._accept("if"):
            return self._if()
        if self._peek().raw in ("while", "until"):
            return syntax.While(self._take().raw == "until", self.body("do"), self.body("done"))
        if self._accept("for"):
            return self._for()
        return self._case() if self._accept("case") else None

    def _if(self) -> ShellNode:
        condition, then = self.body("then"), self._nested(self._chain)
        if self._accept("elif"):
            return syntax.If(condition, then, self._nested(self._if))
        if self._accept("else"):
            return syntax.If(condition, then, self.body("fi"))
        self._expect("fi")
        return syntax.If(condition, then, _NOTHING)

    def _for(self) -> ShellNode:
        name = self._word().raw
        values = []
        has_list = self._accept("in")
        while has_list and self._peek().parts is not None:
            values.append(self._take())
        self._accept(";")
        self._after_newlines()
        self._expect("do")
        return syntax.For(name, tuple(values) if has_list else None, self.body("done"))

    def _case(self) -> ShellNode:
        subject = self._word()
        self._after_newlines()
        self._expect("in")
        arms = []
        while self._after_newlines().raw != "esac":
            self._accept("(")
            patterns = [self._word()]
            while self._accept("|"):
                patterns.append(self._word())
            self._expect(")")
            arms.append((tuple(patterns), self._nested(self._chain)))
            self._accept(";;")
        self._take()
        return syntax.Case(subject, tuple(arms))

    # Tokens

    def _peek(self) -> ShellToken:
        if self.ahead is None:
            self.ahead = self._scan()
        return self.ahead

    def _take(self) -> ShellToken:
        token = self._peek()
        self.ahead = None
        return token

    def _accept(self, raw: str) -> bool:
        found = self._peek().raw == raw
        if found:
            self.ahead = None
        return found

    def _expect(self, raw: str) -> None:
        if not self._accept(raw):
            raise ShellSyntaxError(f"`{raw}` is missing" if raw else "it has a stray word")

    def _word(self) -> ShellToken:
        if self._peek().parts is None:
            raise ShellSyntaxError("a word is missing")
        return self._take()

    def _up_to(self, closer: str) -> list[ShellToken]:
        tokens = []
        while self._peek().raw not in ("", closer):
            token = self._take()
            tokens.append(ShellToken(token.raw, token.parts or (Literal(Word(token.raw), True),)))
        return [*tokens, self._word()]

    def _plain_words(self) -> list[ShellToken]:
        """Most of a command is flags with nothing special in them, and these go in one step."""
        start = self.position
        if not self._match(_PLAIN_WORDS):
            return []
        return [ShellToken(" ", (), tuple(split(self.spans.slice(start, self.position))))]

    def _after_newlines(self) -> ShellToken:
        while self._accept("\n"):
            pass
        return self._peek()

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.source, self.position)
        if not match:
            return ""
        self.position = match.end()
        return match[0]

    def _scan(self) -> ShellToken:
        self._match(_BLANK)
        start = self.position
        operator = self._match(_OPERATOR)
        if operator == "\n":
            self._skip_here_documents()
        if operator or start == len(self.source):
            return ShellToken(operator)
        parts = self._parts("", quoted=False)
        return ShellToken(self.source[start : self.position].replace("\\\n", ""), parts)

    def _skip_here_documents(self) -> None:
        while self.here_documents and self.position < len(self.source):
            end = self.source.find("\n", self.position) + 1 or len(self.source)
            if self.source[self.position : end].strip() == self.here_documents[0]:
                del self.here_documents[0]
            self.position = end

    # The parts of a word

    def _literals(self, start: int, end: int, quoted: bool) -> list[WordPart]:
        return [Literal(piece, quoted) for piece in self.spans.slice(start, end)]

    def _parts(self, closer: str, quoted: bool) -> tuple[WordPart, ...]:
        parts: list[WordPart] = []
        while True:
            start = self.position
            if self._match(_ORDINARY[closer]):
                parts += self._literals(start, self.position, quoted)
                start = self.position
            character = self.source[start : start + 1]
            if closer and not character:
                raise ShellSyntaxError(f"a closing {closer} is missing")
            if character == closer or not character or character not in "'\"\\$`":
                self.position += len(closer)
                return tuple(parts)
            self.position += 1
            parts += self._special(character, self.spans.slice(start, start + 1)[0], quoted)

    def _special(self, character: str, at: Word, quoted: bool) -> list[WordPart]:
        start = self.position
        if character == "$":
            return [self._nested(lambda: self._dollar(at, quoted))]
        if character == '"':
            return [*self._parts('"', quoted=True)] or [Literal(retext(at, ""), True)]
        if character == "'":
            end = self._find("'")
            return self._literals(start, end, True) or [Literal(retext(at, ""), True)]
        if character == "`":
            inner = [
                retext(piece, re.sub(r"\\([`$\\])", r"\1", piece.text))
                for piece in self.spans.slice(start, self._find("`", escapes=True))
            ]
            return [syntax.Substitution(parse(inner, self.depth), at, quoted)]
        escaped = self.source[start : start + 1]
        if not escaped or (quoted and escaped not in '"\\$`\n'):
            return [Literal(at, True)]
        self.position += 1
        return [] if escaped == "\n" else self._literals(start, start + 1, True)

    def _find(self, closer: str, escapes: bool = False) -> int:
        end = self.source.find(closer, self.position)
        while escapes and end > 0 and self.source[end - 1] == "\\":
            end = self.source.find(closer, end + 1)
        if end < 0:
            raise ShellSyntaxError(f"a closing {closer} is missing")
        self.position = end + len(closer)
        return end

    def _dollar(self, at: Word, quoted: bool) -> WordPart:
        if self.source.startswith("((", self.position):
            self._skip_parentheses()
            return syntax.Substitution(None, at, quoted)
        if self.source.startswith("(", self.position):
            self.position += 1
            return syntax.Substitution(self.body(")"), at, quoted)
        if self.source.startswith("{", self.position):
            self.position += 1
            name, operator = self._match(_NAME), self._match(_MODIFIER)
            return syntax.Parameter(name, operator, self._parts("}", quoted=False), at, quoted)
        name = self._match(_NAME)
        return syntax.Parameter(name, "", (), at, quoted) if name else Literal(at, quoted)

    def _skip_parentheses(self) -> None:
        depth = 0
        for index in range(self.position, len(self.source)):
            depth += {"(": 1, ")": -1}.get(self.source[index], 0)
            if not depth:
                self.position = index + 1
                return
        raise ShellSyntaxError("a closing ) is missing")
