"""Where evaluation stops and refuses. Real projects stay far below all of these."""

MAX_FILE_BYTES = 16 << 20
MAX_NESTING = 100  # blocks, parentheses, ${...} or $<...> inside one another
MAX_CALL_DEPTH = 120  # functions, macros, includes and subdirectories inside one another
MAX_LOOP_TURNS = 100_000
MAX_DEFERRED_CALLS = 10_000  # in one directory
# Commands run in one configuration, where a long value counts as several: this many, and more
# for each command in the files that were read, so that a large project has room.
MAX_STEPS = 500_000
MORE_STEPS_PER_COMMAND = 200
CHARACTERS_PER_STEP = 512  # text that is built or stored counts too, which bounds the memory
MAX_EXPRESSION_STEPS = 100_000  # $<...> evaluated for one value
MAX_EXPRESSION_DEPTH = 25  # properties that one value reads through one another
MAX_GLOB_ENTRIES = 500_000  # directory entries looked at by one file(GLOB)
MAX_REGEX_SECONDS = 2.0  # processor time for one regular expression
