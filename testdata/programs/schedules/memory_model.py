"""The outcomes that C++20 allows a small program of atomic operations, by trying every execution.

An execution is a choice of the store that each load reads and of each variable's modification
order. It is allowed if it meets the axioms of the standard, and has no cycle of program order and
reads, which is how load buffering and values out of thin air come about.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

RELAXED, ACQUIRE, RELEASE, ACQ_REL, SEQ_CST = 0, 2, 3, 4, 5
VARIABLES = 2


class Operation(NamedTuple):
    letter: str  # R loads, W stores, U exchanges, and F is a fence.
    variable: int
    value: int
    order: int


Program = list[list[Operation]]
Relation = set[tuple[int, int]]


def compose(*relations: Relation) -> Relation:
    result = relations[0]
    for relation in relations[1:]:
        result = {(a, d) for a, b in result for c, d in relation if b == c}
    return result


def closure(relation: Relation) -> Relation:
    while not (longer := compose(relation, relation)) <= relation:
        relation = relation | longer
    return relation


def is_irreflexive(relation: Relation) -> bool:
    return all(a != b for a, b in relation)


class Model:
    """Operations are numbered, and the first ones are the variables' initial stores."""

    def __init__(self, program: Program) -> None:
        self.all = [Operation("W", variable, 0, RELAXED) for variable in range(VARIABLES)]
        self.sequenced: Relation = set()
        for thread in program:
            numbers = range(len(self.all), len(self.all) + len(thread))
            self.sequenced |= set(itertools.combinations(numbers, 2))
            self.all += thread

    def among(self, letters: str, orders: tuple[int, ...] = tuple(range(6))) -> Relation:
        """Relates each such operation to itself."""
        chosen = (i for i, op in enumerate(self.all) if op.letter in letters and op.order in orders)
        return {(i, i) for i in chosen}

    def stores_to(self, variable: int) -> list[int]:
        return sorted(i for i, _ in self.among("WU") if self.all[i].variable == variable)

    def executions(self) -> Iterator[tuple[dict[int, int], list[list[int]]]]:
        """Yields the store that each operation reads, and the modification orders."""
        loads = sorted(i for i, _ in self.among("R"))
        sources = [self.stores_to(self.all[load].variable) for load in loads]
        later = [itertools.permutations(self.stores_to(v)[1:]) for v in range(VARIABLES)]
        for tails in itertools.product(*later):
            orders = [[variable, *tail] for variable, tail in enumerate(tails)]
            pairs = [pair for order in orders for pair in itertools.pairwise(order)]
            updates = {b: a for a, b in pairs if self.all[b].letter == "U"}
            for chosen in itertools.product(*sources):
                yield updates | dict(zip(loads, chosen, strict=True)), orders

    def happens_before(self, reads: Relation) -> Relation:
        releasing, acquiring = (RELEASE, ACQ_REL, SEQ_CST), (ACQUIRE, ACQ_REL, SEQ_CST)
        before = self.among("WU", releasing)
        before |= compose(self.among("F", releasing), self.sequenced, self.among("WU"))
        sequence = self.among("WU") | closure(compose(reads, self.among("U")))
        after = self.among("RU", acquiring)
        after |= compose(self.among("RU"), self.sequenced, self.among("F", acquiring))
        return closure(self.sequenced | compose(before, sequence, reads, after))

    def allows(self, sources: dict[int, int], orders: list[list[int]]) -> bool:
        reads = {(store, load) for load, store in sources.items()}
        modifies = {pair for order in orders for pair in itertools.combinations(order, 2)}
        misses = {(a, b) for a, b in compose(set(sources.items()), modifies) if a != b}
        coherence = closure(reads | modifies | misses)
        happens = self.happens_before(reads)
        if not is_irreflexive(closure(self.sequenced | reads) | compose(happens, coherence)):
            return False
        # [atomics.order]: what the one total order must agree with.
        accesses, fences = self.among("RWU", (SEQ_CST,)), self.among("F", (SEQ_CST,))
        total = accesses | fences
        strongly = self.sequenced | compose(self.sequenced, happens, self.sequenced)
        left, right = accesses | compose(fences, happens), accesses | compose(happens, fences)
        required = compose(total, strongly, total) | compose(left, coherence, right)
        return is_irreflexive(closure(required))


def outcomes(program: Program) -> set[tuple[int, ...]]:
    """Each is the values read, in the program's order, and then each variable's last value."""
    model = Model(program)
    allowed = set()
    for sources, orders in model.executions():
        if model.allows(sources, orders):
            stores = [sources[load] for load in sorted(sources)] + [order[-1] for order in orders]
            allowed.add(tuple(model.all[store].value for store in stores))
    return allowed
