"""The open conditionals. One that cannot be decided has both arms read, and then merged."""

from typing import NamedTuple

from buildaudit.frontends.make.expander import Expander
from buildaudit.frontends.make.expression import as_written
from buildaudit.frontends.make.limits import Stop
from buildaudit.frontends.make.statements import Conditional
from buildaudit.frontends.make.variables import VariableMap, merged
from buildaudit.frontends.shell.text import are_equal, is_filled, plain, uncertainty
from buildaudit.model.place import Location, Unknown

MAX_OPEN_CONDITIONALS = 500


class Arm(NamedTuple):
    conditional: Conditional
    location: Location
    is_else: bool = False


class _OpenIf:
    """One `if`. An `else if` is another inside its else arm, closed by the same `endif`."""

    def __init__(self, arm: Arm, holds: bool | Unknown | None, outer: str) -> None:
        self.arm = arm
        self.holds = holds  # None inside an arm that is skipped
        self.reading = bool(holds)
        self.outer_guard = outer
        self.before: VariableMap = {}
        self.after_first: VariableMap = {}
        self.stopped: Stop | None = None  # the arm being read met $(error) or a mistake


class Branches:
    def __init__(self, expander: Expander, outer_condition: Unknown | None) -> None:
        self._expander = expander
        self._frames: list[_OpenIf] = []
        self.unresolved_condition = self._outer_condition = outer_condition
        self.guard = ""
        self.skipped: Arm | None = None  # the outermost arm that is not being read

    def follow(self, conditional: Conditional, location: Location) -> None:
        if conditional.follows_else:
            self._switch_arms()
        if conditional.keyword:
            self._open(conditional, location)
        self._refresh()

    def close(self) -> None:
        if not self._frames:
            raise self._expander.budget.error("`endif` has no `if`")
        stopped = None
        while True:
            frame = self._frames.pop()
            frame.stopped = frame.stopped or stopped
            stopped = self._merge(frame)
            if not frame.arm.conditional.follows_else:
                break
        self._refresh()
        if stopped:
            raise stopped

    def innermost_arm(self) -> tuple[Arm, bool]:
        """The arm that was just entered, and whether it is certainly taken."""
        frame = self._frames[-1]
        return frame.arm, not isinstance(frame.holds, Unknown)

    def finish(self) -> None:
        if self._frames:
            raise self._expander.budget.error("`endif` is missing", self._frames[-1].arm.location)

    def rule_out(self, error: Stop) -> None:
        """An arm that may not be taken, and ends in $(error), is not taken."""
        for frame in reversed(self._frames):
            if isinstance(frame.holds, Unknown):
                frame.stopped, frame.reading = error, False
                self._refresh()
                return
        raise error

    def _open(self, conditional: Conditional, location: Location) -> None:
        budget = self._expander.budget
        if len(self._frames) >= MAX_OPEN_CONDITIONALS:
            raise budget.error(f"conditionals nest more than {MAX_OPEN_CONDITIONALS} deep")
        self._refresh()
        frame = _OpenIf(Arm(conditional, location), None, self.guard)
        self._frames.append(frame)
        if not self.skipped:
            frame.holds = self._decide(conditional)
            frame.reading = bool(frame.holds)
        if isinstance(frame.holds, Unknown):
            budget.spend(len(self._expander.globals) // 4)
            frame.before = dict(self._expander.globals)

    def _switch_arms(self) -> None:
        if not self._frames or self._frames[-1].arm.is_else:
            raise self._expander.budget.error("`else` has no `if`")
        frame = self._frames[-1]
        frame.arm = frame.arm._replace(is_else=True)
        if isinstance(frame.holds, Unknown):
            frame.after_first, self._expander.globals = self._expander.globals, frame.before
            if frame.stopped:
                frame.holds, frame.stopped = False, None
        frame.reading = frame.holds is not None and frame.holds is not True

    def _merge(self, frame: _OpenIf) -> Stop | None:
        """Returns the $(error) that every way through the conditional ends in, if any does."""
        if not isinstance(frame.holds, Unknown):
            return frame.stopped
        current = self._expander.globals
        if frame.stopped:
            self._expander.globals = frame.after_first if frame.arm.is_else else frame.before
        elif frame.arm.is_else:
            self._expander.globals = merged(frame.holds, frame.after_first, current)
        else:
            self._expander.globals = merged(frame.holds, current, frame.before)
        return None

    def _refresh(self) -> None:
        frames = self._frames
        self._expander.budget.spend(len(frames))
        self.skipped = next((frame.arm for frame in frames if not frame.reading), None)
        conditions = (frame.holds for frame in frames if isinstance(frame.holds, Unknown))
        self.unresolved_condition = next(conditions, self._outer_condition)
        self.guard = ""
        if frames:
            outer, (conditional, _, is_else) = frames[-1].outer_guard, frames[-1].arm
            own = f"else of {conditional.written}" if is_else else conditional.written
            # Of a chain of `else if`, the arm's own test says enough.
            if conditional.follows_else:
                outer = frames[-1].outer_guard = frames[-2].outer_guard
            self.guard = f"{outer} and {own}"[-400:] if outer else own

    def _decide(self, conditional: Conditional) -> bool | Unknown:
        expander = self._expander
        if not conditional.operands:
            raise expander.budget.error(f"`{conditional.written[:60]}` is not a valid conditional")
        sides = [expander.expand(operand) for operand in conditional.operands]
        holds: bool | Unknown
        if len(sides) == 1:
            variable = expander.lookup(plain(sides[0]).strip())
            body = as_written(variable.body) if variable else []
            holds = uncertainty(sides[0]) or is_filled(body) or bool(plain(body))
        else:
            holds = are_equal(*sides)
        if isinstance(holds, Unknown):
            return holds
        return holds != conditional.keyword.startswith("ifn")
