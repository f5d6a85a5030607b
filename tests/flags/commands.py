from buildaudit.flags.interpret import interpret
from buildaudit.flags.words import split_word
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown

PLACE = Location("/project/Makefile", 1)
GAP = Unknown(PLACE, "the output of a script is not known")


def words(text):
    """`?` stands for unknown text, and `?-x` for a flag under an undecidable condition."""

    def marked(word):
        if word.text == "?":
            return word._replace(unknown=GAP)
        return (
            word._replace(text=word.text[1:], unresolved_condition=GAP)
            if word.text[:1] == "?"
            else word
        )

    return tuple(map(marked, split_word(Word(text, PLACE))))


def steps(line, directory="/project", **fields):
    return interpret(Command(words(line), str(directory), PLACE, "app", **fields))


def step(line, directory="/project", **fields):
    (only,) = steps(line, directory, **fields)
    return only
