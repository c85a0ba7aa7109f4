"""Generates plans: steps of several threads, in which at most one step races with earlier ones.

An access that would race is usually given just the edges that it needs, so that a lost edge or a
byte too many is a false race. The one that does race is narrow, so that a lost byte is a miss.
"""

import random
from dataclasses import replace

from model import ACQ_REL, ACQUIRE, RELAXED, RELEASE, Model, Op, Shape, Step

SIZES = (1, 4, 8, 16)
MUTEXES, FLAGS = 3, 4
MOST_THREADS = 12
# A report lists this many runs of bytes exactly.
MOST_RACING_RUNS = 16
# More misses than make a statement hot.
WARM_UP = 300
# The shadow only reserves a block of this size. No one access reaches as far.
HUGE, MOST_REACH = (17 << 20) + 8, 600_000


class Plan:
    def __init__(self, seed: int) -> None:
        self.name = str(seed)
        self.steps: list[Step] = []
        self.racer: Step | None = None
        self.rivals: list[Step] = []
        self.racing_bytes = 0  # Of the racer's object.

        rng = self._rng = random.Random(seed)
        self._model = Model()
        self._running = [0]
        self._unjoined: list[int] = []
        self._holders: dict[int, int] = {}
        self.sizes = [rng.choice((96, 700, 9000, 70_000, 600_000))] * 2  # By object.
        self._blocks: list[int] = []
        self._block_size = rng.choice((24, 72, 200, 1400, 9000, 40_008) * 5 + (HUGE,))
        self._heap_share = rng.choice((0, 0, 0.5, 1))
        self._sync_share = rng.choice((0.02, 0.15, 0.4))
        self._write_share = rng.choice((0.1, 0.5))
        self._in_turn = rng.random() < 0.7
        # After a fence, atomics on the data would make edges too.
        self._fences = rng.random() < 0.4
        ops = [Op.SCATTER] * 4 + [Op.NEST] * 2 + [Op.FIELDS, Op.FILL]
        ops += [] if self._fences else [Op.ATOMICS]
        self._statements = [self._statement(rng.choice(ops)) for _ in range(rng.randint(2, 9))]
        self._generate()

    def text(self) -> str:
        """Unless all steps take turns, the accesses between two other steps run at once."""
        lines, settled = [f"{self.name} {len(self.steps)}"], 0
        for index, step in enumerate(self.steps):
            waits = self._in_turn or step.op > Op.FILL
            words = (step.thread, step.op.value, step.target, step.mode, step.copy, *step.shape)
            lines.append(" ".join(map(str, (index if waits else settled, *words))))
            settled = index + 1 if waits else settled
        return "\n".join(lines) + "\n"

    def _generate(self) -> None:
        rng = self._rng
        hot = rng.random() < 0.7
        if hot:
            self._warm_up()
        for _ in range(rng.choice((1, 2, 2, 3, 7))):
            self._create(0)
        length = rng.randint(10, 70)
        race_from = rng.randrange(length // 2, length) if rng.random() < 0.75 else length
        patterns = (self._poll, self._sweep, self._shorten, self._recycle, self._update)
        thread = 0
        for index in range(length):
            if thread not in self._running or rng.random() < 0.4:
                thread = rng.choice(self._running)
            may_race = index >= race_from and self.racer is None
            if rng.random() < self._sync_share:
                self._synchronize(thread)
            elif rng.random() < self._heap_share * 0.3:
                self._use_heap(thread, may_race)
            elif rng.random() < (0.4 if may_race else 0.05):
                if last := rng.choice(patterns)(thread):
                    self._aim_at(last, rng.choice(self._running), may_race)
            elif may_race or rng.random() < 0.15:
                self._aim(rng.choice(self._running), may_race)
            else:
                self._order_and_add(self._access(thread))
        for mutex, holder in list(self._holders.items()):
            self._unlock(holder, mutex)

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        self._model.apply(step)

    def _statement(self, op: Op) -> Step:
        rng = self._rng
        size = 24 if op == Op.FIELDS else rng.choice((1, 4) if op == Op.ATOMICS else SIZES)
        writes = op == Op.FILL or rng.random() < self._write_share
        return Step(0, op, 0, int(writes), rng.randrange(2), Shape(size=size))

    def _warm_up(self) -> None:
        """Makes the plan's statements hot, on a block of its own."""
        scratch = self._allocate(0, 64 * WARM_UP)
        for statement in self._statements:
            size = statement.shape.size
            if statement.op in (Op.NEST, Op.FILL):
                for i in range(WARM_UP):
                    shape = Shape(i * i % 293 * 64 + i // 147 * 32, size)
                    self.steps.append(replace(statement, target=scratch, shape=shape))
            else:
                shape = Shape(0, size, 2 * WARM_UP, 2 * WARM_UP - 1, 277, 32)
                self.steps.append(replace(statement, target=scratch, shape=shape))
        if self._heap_share:
            for _ in range(WARM_UP):
                block = self._allocate(0, 24)
                self.steps.append(Step(0, Op.FREE, block))

    # Accesses.

    def _target(self) -> int:
        rng = self._rng
        if self._blocks and rng.random() < self._heap_share:
            return rng.choice(self._blocks)
        return int(rng.random() < 0.2)

    def _access(self, thread: int) -> Step:
        rng = self._rng
        own = [s for s in self.steps[-12:] if s.op <= Op.FILL and self._is_live(s.target)]
        if own and rng.random() < 0.35:
            # The same again: by any thread, in any block of that size, or a little further on.
            step = rng.choice(own)
            target = rng.choice(self._blocks) if step.target > 1 else step.target
            shift = rng.choice((0, 0, 4, step.shape.size // 4 * 4, 64))
            shift *= step.touched.bit_length() + shift <= self.sizes[target]
            shape = step.shape._replace(offset=step.shape.offset + shift)
            return replace(step, thread=thread, target=target, shape=shape)
        while True:
            step = replace(rng.choice(self._statements), thread=thread, target=self._target())
            room = self.sizes[step.target]
            step = replace(step, shape=self._shape(step.op, step.shape.size, min(room, MOST_REACH)))
            low, high = min(step.starts), max(step.starts) + step.shape.size
            if high - low <= room:
                offset = rng.randint(0, room - (high - low)) - low
                unit = 4 if step.op == Op.ATOMICS else rng.choice((1, 8, 64))
                offset = max(offset // unit * unit, -low)
                return replace(step, shape=step.shape._replace(offset=offset))

    def _shape(self, op: Op, size: int, room: int) -> Shape:
        rng = self._rng
        if op == Op.FILL:
            return Shape(0, rng.randint(1, min(room, rng.choice((40, 600, room, room)))))
        gap = rng.choice((size, size, 2 * size, 64, 100, 1024, 4096))
        if op == Op.NEST:
            gap = rng.choice((gap, size, size, -size, -gap, max(size // 2, 1)))
            places, rows = rng.choice((1, 3, 17, 64, 300)), rng.choice((1, 1, 2, 5, 12))
            pitch = rng.choice((places * abs(gap), places * abs(gap) + 24, 4096, -520, 30_000, 0))
            return Shape(0, size, places, rows, pitch, gap)
        places = rng.choice((1, 1, 2, 3, 9, 40, 40, 200, 700))
        rows = rng.randint(1, max(min(room // gap, rng.choice((8, 100, room))), 1))
        return Shape(0, size, places, rows, rng.choice((1, rows - 1, rng.randint(1, rows))), gap)

    def _is_live(self, target: int) -> bool:
        return target <= 1 or target in self._blocks

    def _aim(self, thread: int, may_race: bool) -> None:
        rng = self._rng
        if others := self._model.unordered(thread, self._target()):
            self._aim_at(rng.choice(others[-rng.choice((1, 3, 100)) :]), thread, may_race)
        if may_race and self.racer is None:
            self._add_unless_racing(self._access(thread), may_race)

    def _aim_at(self, other: Step, thread: int, may_race: bool) -> None:
        """Touches the last byte at an end of one of an access's runs, or the first beyond it."""
        rng = self._rng
        start = rng.choice((other.starts[0], other.starts[-1], rng.choice(other.starts)))
        step = rng.choice((self._statement(Op.SCATTER), rng.choice(self._statements)))
        size, depth = step.shape.size, int(may_race and rng.random() < 0.7)
        offset = rng.choice((start - size + depth, start + other.shape.size - depth))
        offset -= offset % size if step.op == Op.ATOMICS else 0
        step = replace(step, thread=thread, target=other.target, shape=Shape(offset, size))
        if 0 <= offset <= self.sizes[other.target] - size:
            self._add_unless_racing(step, may_race)

    def _add_unless_racing(self, step: Step, may_race: bool) -> bool:
        rivals, racing = self._model.rivals(step), 0
        for rival in rivals:
            racing |= step.conflict(rival)
        if rivals:
            if not may_race or (racing & ~(racing << 1)).bit_count() > MOST_RACING_RUNS:
                return False
            self.racer, self.rivals, self.racing_bytes = step, rivals, racing
        self._add(step)
        return True

    def _order_and_add(self, step: Step) -> bool:
        for thread in sorted({rival.thread for rival in self._model.rivals(step)}):
            if thread in self._running:
                self._hand_over(thread, step.thread)
            elif thread in self._unjoined:
                self._join(step.thread, thread)
        return self._add_unless_racing(step, may_race=False)

    # Patterns that chance would seldom give. Each returns an access that is worth aiming at.

    def _poll(self, thread: int) -> Step:
        """Reads the same bytes in one short epoch after another, which earns a lease."""
        rng = self._rng
        target, size = self._target(), rng.choice(SIZES)
        shape = Shape(rng.randint(0, self.sizes[target] - size), size)
        read = Step(thread, Op.SCATTER, target, 0, 0, shape)
        flag, rounds = rng.randrange(FLAGS), rng.randint(34, 45)
        for left in range(rounds, 0, -1):
            self._add(Step(thread, Op.STORE, flag, RELEASE))
            if left == 1:
                for other in self._running:
                    self._add(Step(other, Op.LOAD, flag, ACQUIRE))
            self._order_and_add(read)
        return read

    def _sweep(self, thread: int) -> Step | None:
        """Uses pages bit by bit and then in bulk, which turns them to lines and perhaps back."""
        rng = self._rng
        target = self._target()
        if self.sizes[target] < 8192:
            return None
        offset, flag = rng.randint(0, self.sizes[target] - 8192), rng.randrange(FLAGS)
        shape = Shape(offset, 8, 120, rng.choice((3, 5, 1021)), rng.randint(2, 1000), 8)
        bits = Step(thread, Op.SCATTER, target, 1, 0, shape)
        for _ in range(1 if shape.rows > 5 else 40):
            self._add(Step(thread, Op.STORE, flag, RELEASE))
            self._order_and_add(bits)
        whole = Step(thread, Op.NEST, target, 0, 0, Shape(offset, 8, 1024, 1, 0, 8))
        for _ in range(12):
            self._add(Step(thread, Op.STORE, flag, RELEASE))
            self._order_and_add(whole)
        return bits

    def _shorten(self, thread: int) -> Step:
        """Fills a range, and in a later epoch one end of it."""
        rng = self._rng
        target = self._target()
        size = rng.randint(2, min(self.sizes[target], MOST_REACH))
        offset, part = rng.randint(0, self.sizes[target] - size), rng.randrange(1, size)
        self._order_and_add(Step(thread, Op.FILL, target, 1, 0, Shape(offset, size)))
        self._add(Step(thread, Op.STORE, rng.randrange(FLAGS), RELEASE))
        end = Step(
            thread, Op.FILL, target, 1, 0, Shape(offset + rng.choice((0, size - part)), part)
        )
        self._order_and_add(end)
        return end

    def _update(self, thread: int) -> Step:
        """Reads scattered bytes, or uses them atomically, and in the same epoch writes them."""
        rng = self._rng
        target = self._target()
        shape = Shape(0, 4, 2 * WARM_UP, min(self.sizes[target] // 4, 401), 101, 4)
        op, mode = Op.SCATTER, 0
        if not self._fences and rng.random() < 0.3:
            op, mode = Op.ATOMICS, rng.randrange(2)
        self._order_and_add(Step(thread, op, target, mode, 0, shape))
        write = Step(thread, Op.SCATTER, target, 1, 0, shape)
        self._order_and_add(write)
        return write

    def _recycle(self, thread: int) -> Step:
        """Uses and frees a block, gets it back from another thread, and uses it in the same way."""
        rng = self._rng
        shape = Shape(0, 1, 60, min(self._block_size, 2003), 7, 1)
        use = Step(thread, Op.SCATTER, 0, 1, 0, shape)
        block, other = self._allocate(thread, self._block_size), rng.choice(self._running)
        self._add(replace(use, target=block, shape=shape._replace(places=2 * WARM_UP, a=101)))
        self._add(Step(thread, Op.FREE, block, 1, 0, Shape(0, self._block_size)))
        self._blocks.append(self._allocate(other, self._block_size))
        use = replace(use, target=self._blocks[-1])
        self._order_and_add(use)
        return use

    # The heap.

    def _allocate(self, thread: int, size: int) -> int:
        self.sizes.append(size)
        self._add(Step(thread, Op.ALLOCATE, len(self.sizes) - 1, 1, 0, Shape(0, size)))
        return len(self.sizes) - 1

    def _use_heap(self, thread: int, may_race: bool) -> None:
        rng = self._rng
        if len(self._blocks) > rng.choice((0, 0, 2)):
            block = rng.choice(self._blocks)
            free = Step(thread, Op.FREE, block, 1, 0, Shape(0, self._block_size))
            if self._add_unless_racing(free, may_race) or self._order_and_add(free):
                self._blocks.remove(block)
        self._blocks.append(self._allocate(rng.choice(self._running), self._block_size))

    # Synchronization.

    def _hand_over(self, sender: int, receiver: int) -> None:
        rng = self._rng
        flag, mutex, way = rng.randrange(FLAGS), rng.randrange(MUTEXES), rng.randrange(3)
        if way == 0 and not {sender, receiver} & {*self._holders.values()}:
            if mutex in self._holders:
                self._unlock(self._holders[mutex], mutex)
            for thread in (sender, receiver):
                self._add(Step(thread, Op.LOCK, mutex))
                self._add(Step(thread, Op.UNLOCK, mutex))
            return
        sends, receives = (self._fences and rng.random() < 0.5 for _ in range(2))
        if sends:
            self._add(Step(sender, Op.FENCE, 0, RELEASE))
        write = rng.choice((Op.STORE, Op.UPDATE))
        self._add(Step(sender, write, flag, RELAXED if sends else RELEASE))
        read = rng.choice((Op.LOAD, Op.UPDATE))
        self._add(Step(receiver, read, flag, RELAXED if receives else ACQUIRE))
        if receives:
            self._add(Step(receiver, Op.FENCE, 0, ACQUIRE))

    def _synchronize(self, thread: int) -> None:
        """A thread holds one mutex at most, so that there is no lock order to report."""
        rng = self._rng
        held = [mutex for mutex, holder in self._holders.items() if holder == thread]
        flag, mutex, choice = rng.randrange(FLAGS), rng.randrange(MUTEXES), rng.randrange(10)
        if held and choice < 6:
            self._unlock(thread, held[0])
        elif choice < 2 and mutex not in self._holders:
            self._holders[mutex] = thread
            self._add(Step(thread, Op.LOCK, mutex))
        elif choice == 2 and len(self._model.clocks) < MOST_THREADS:
            self._create(thread)
        elif choice == 3 and thread != 0 and len(self._running) > 2:
            self._running.remove(thread)
            self._unjoined.append(thread)
            self._add(Step(thread, Op.EXIT))
        elif choice == 4 and self._unjoined:
            self._join(thread, rng.choice(self._unjoined))
        elif choice == 5:
            self._add(Step(thread, Op.SIGNAL))
        elif choice == 6 and self._fences:
            self._add(Step(thread, Op.FENCE, 0, rng.choice((ACQUIRE, RELEASE, ACQ_REL))))
        else:
            op, orders = rng.choice(
                (
                    (Op.LOAD, (RELAXED, ACQUIRE)),
                    (Op.STORE, (RELAXED, RELEASE)),
                    (Op.UPDATE, (RELAXED, ACQUIRE, RELEASE, ACQ_REL)),
                )
            )
            self._add(Step(thread, op, flag, rng.choice(orders)))

    def _unlock(self, thread: int, mutex: int) -> None:
        del self._holders[mutex]
        self._add(Step(thread, Op.UNLOCK, mutex))

    def _create(self, creator: int) -> None:
        self._running.append(len(self._model.clocks))
        self._add(Step(creator, Op.CREATE, self._running[-1]))

    def _join(self, joiner: int, thread: int) -> None:
        self._unjoined.remove(thread)
        self._add(Step(joiner, Op.JOIN, thread))
