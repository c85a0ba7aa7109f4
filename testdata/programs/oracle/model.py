"""The slow model: vector clocks, and every access kept for good. A set of bytes is an integer."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

# The compiler's numbers.
RELAXED, ACQUIRE, RELEASE, ACQ_REL = 0, 2, 3, 4
# What Op.FIELDS does at each place: offset, size and whether it writes.
FIELDS = ((0, 4, False), (6, 2, True), (16, 8, False))

Clock = Counter[int]


class Op(IntEnum):
    """steps.h describes these, and Shape and Step."""

    SCATTER = 0
    FIELDS = 1
    ATOMICS = 2
    NEST = 3
    FILL = 4
    ALLOCATE = 5
    FREE = 6
    LOCK = 7
    UNLOCK = 8
    LOAD = 9
    STORE = 10
    UPDATE = 11
    FENCE = 12
    CREATE = 13
    JOIN = 14
    EXIT = 15
    SIGNAL = 16


class Shape(NamedTuple):
    offset: int = 0
    size: int = 0
    places: int = 1
    rows: int = 1
    a: int = 0
    b: int = 0


def bytes_at(starts: list[int], size: int) -> int:
    if len(starts) == 1:
        return (1 << size) - 1 << starts[0]
    low = min(starts)
    digits, run = bytearray(b"0" * (max(starts) - low + size)), b"1" * size
    for start in starts:
        digits[start - low : start - low + size] = run
    return int(digits[::-1], 2) << low


@dataclass(frozen=True)
class Step:
    thread: int
    op: Op
    target: int = 0
    mode: int = 0
    copy: int = 0
    shape: Shape = field(default_factory=Shape)

    @cached_property
    def starts(self) -> list[int]:
        offset, _, places, rows, a, b = self.shape
        if self.op == Op.NEST:
            return [offset + i * a + j * b for i in range(rows) for j in range(places)]
        return [offset + i * a % rows * b for i in range(places)]

    @cached_property
    def touched(self) -> int:
        if self.op == Op.FIELDS:
            return sum(bytes_at(self.starts, size) << offset for offset, size, _ in FIELDS)
        return bytes_at(self.starts, self.shape.size)

    @cached_property
    def written(self) -> int:
        if self.op == Op.FIELDS:
            return sum(bytes_at(self.starts, size) << at for at, size, writes in FIELDS if writes)
        return self.touched if self.mode else 0

    def conflict(self, other: "Step") -> int:
        if self.op == other.op == Op.ATOMICS:
            return 0
        return self.written & other.touched | self.touched & other.written


class Model:
    def __init__(self) -> None:
        self.clocks: dict[int, Clock] = {0: Counter({0: 1})}
        self.history: dict[int, list[tuple[Step, int]]] = defaultdict(list)  # With their times.
        self._mutexes: dict[int, Clock] = defaultdict(Counter)
        self._flags: dict[int, Clock] = defaultdict(Counter)
        self._at_fence: dict[int, Clock] = defaultdict(Counter)
        self._seen_relaxed: dict[int, Clock] = defaultdict(Counter)

    def unordered(self, thread: int, target: int) -> list[Step]:
        clock = self.clocks[thread]
        return [step for step, time in self.history[target] if time > clock[step.thread]]

    def rivals(self, step: Step) -> list[Step]:
        """Returns the accesses with which this one would race."""
        return [other for other in self.unordered(step.thread, step.target) if step.conflict(other)]

    def apply(self, step: Step) -> None:
        thread, op, target = step.thread, step.op, step.target
        clock = self.clocks[thread]
        acquires, releases = step.mode in (ACQUIRE, ACQ_REL), step.mode in (RELEASE, ACQ_REL)
        if op <= Op.FREE:
            self.history[target].append((step, clock[thread]))
            return
        if op == Op.LOCK:
            clock |= self._mutexes[target]
        elif op == Op.UNLOCK:
            self._mutexes[target] = clock.copy()
        elif op == Op.CREATE:
            self.clocks[target] = clock | Counter({target: 1})
        elif op == Op.JOIN:
            clock |= self.clocks[target]
        elif op == Op.FENCE:
            if acquires:
                clock |= self._seen_relaxed[thread]
            if releases:
                self._at_fence[thread] = clock.copy()
        if op in (Op.LOAD, Op.UPDATE):
            learner = clock if acquires else self._seen_relaxed[thread]
            learner |= self._flags[target]
        if op in (Op.STORE, Op.UPDATE):
            sequence = self._flags[target] if op == Op.UPDATE else Counter()
            self._flags[target] = sequence | (clock if releases else self._at_fence[thread])
        clock[thread] += 1
