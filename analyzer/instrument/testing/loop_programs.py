"""Generates loop nests with one access on each line; see loop_programs.h."""

import random

_PROLOGUE = """#include "analyzer/instrument/testing/loop_programs.h"
[[gnu::noinline]] static void Quiet(uint32_t* word) { *word = 1; }
[[gnu::noinline]] static void ThrowIf(bool condition) { if (condition) throw 1; }
"""
_PARAMETERS = (
    "uint8_t* bytes, uint16_t* halves, uint32_t* words, uint64_t* longs, "
    "const int* table, int n, int m, unsigned u, long s, bool flag, Fields& object"
)
_MAX_DEPTH = 3

# The variable is {i}, never below -1, and {b} is a small bound that may be zero or negative.
_LOOPS = [
    *["for (int {i} = 0; {i} < {b}; ++{i})", "for (long {i} = 0; {i} < {b}; ++{i})"] * 3,
    "for (int {i} = {b}; {i} > 0; --{i})",
    "for (long {i} = {b} - 1; {i} >= -1; {i} -= 2)",
    "for (int {i} = -1; {i} <= {b}; {i} += 3)",
    "for (long {i} = 0; {i} < {b} * 3; {i} += m)",
    "for (unsigned {i} = 0; {i} != ({b} & 15u); ++{i})",
    "for (uint8_t {i} = 252; {i} != uint8_t(252 + ({b} & 15)); ++{i})",
    "for (int {i} = 0; {i} < 2; ++{i})",
    "for (int {i} = 0; {i} < 4; ++{i})",
    "for (int {i} = 0; {i} < 10; ++{i})",
    "for (int {i} = 0; {i} < ({b} & 3); ++{i})",
    "for (int {i} = 0; {i} < {b} && {i} < m + 1; ++{i})",
    "for (int {i} = 0; table[({i} + {b}) & 255] != 0; ++{i})",
    "for (int {i} = 0; {i} < table[m]; ++{i})",
    "for (uint64_t {i} = 0; {i} + 3 <= uint64_t({b} + 2) * 2; {i} += 3)",
    "for (unsigned {i} = 0; {i} <= unsigned({b} + 2) * 2; {i} += 2)",
    "for (unsigned {i} = 0; {i} < uint64_t({b} + 2); ++{i})",
    "for (long {i} = {b} * 5; {i} > 0; {i} -= m)",
    "for (long {i} = 0; {i} != ({b} + 2) * m; {i} += m)",
    *["for (int {i} = 0; {i} < fields->count; ++{i})"] * 2,
    '_Pragma("nounroll") for (int {i} = 9; {i} > 0; {i} -= 5)',
    "for (long {i} = fields->offset = 0; fields->offset < 40; "
    "{i} = fields->offset += fields->step)",
]


class _Generator:
    def __init__(self, seed: int, floats: bool) -> None:
        self._floats = floats
        self._is_long = seed % 60 == 7  # Too long for inline probes.
        self._random = random.Random(seed)
        self._variables: list[str] = []
        # Disturbed loops get no summary, so most programs should have none.
        self._disturbed = self._random.random() < 0.35

    def _pick(self, *choices: str) -> str:
        return self._random.choice(choices)

    def _variable(self) -> str:
        return self._pick(*self._variables or ["m"])

    def _index(self) -> str:
        terms = [str(self._random.randint(-3, 3))]
        for name in self._variables:
            factor = self._pick("0", "1", "1", "1", "-1", "2", "3", "4", "s", "m", "n")
            terms.append(f"long({name}) * {factor}")
        if self._random.random() < 0.25:
            i = self._variable()
            terms[-1] = self._pick(
                f"uint8_t({i} + u)",
                f"int8_t({i} * 3 + u)",
                f"int(({i} + u) - (u & ~7u))",
                f"(unsigned({i} + 1) + (u & 15))",
                f"(unsigned({i} + 1) * unsigned(m) + 1)",
                f"table[{i} & 255]",
                f"({i} & 15) * ({i} & 15)",
                f"{i} / 2",
            ).join(["int16_t(", ")"] if self._random.random() < 0.2 else ["(long)(", ")"])
        return " + ".join(terms)

    def _condition(self) -> str:
        i, j = self._variable(), self._variable()
        return self._pick(
            *["flag", "!flag", "n > 4", "s < 0", "flag && m > 2", "flag || s > 2"],
            *[f"long({i}) > 1", f"long({i}) < m", f"long({i}) == 2", f"long({i}) != n - 1"],
            *[f"long({i}) + long({j}) >= m", f"long({i}) - 1 >= 0 && long({i}) + 1 < n"],
            *[f"unsigned({i} - 1) < unsigned(m)", f"2 * long({i}) <= n", f"m - long({i}) > 1"],
            *[f"{i} & 1", f"table[{i} & 255] == 2"],
        )

    def _access(self) -> str:
        array = self._pick("bytes", "halves", "words", "longs")
        index = self._index()
        length = self._pick("3", "16", "m", f"({self._variable()} & 7)")
        return self._pick(
            *[f"{array}[{index}] = sum;", f"sum += {array}[{index}];"] * 3,
            f"{array}[{index}] += 3;",
            f"sum += {array}[{index}] ^ {array}[{index} + 1] ^ {array}[{index} + s];",
            f"*(Quad*)&words[{index}] += 1;",
            f"((volatile uint32_t*)words)[{index}] = 2;",
            f"__builtin_memset(&bytes[{index}], sum, {length});",
            f"__builtin_memcpy(&bytes[{index}], &longs[{self._index()}], {length});",
            f"{{ *cursor = sum; cursor += {self._pick('1', '2', 's')}; }}",
            f"Quiet(&words[{index}]);",
            f"if ({self._condition()}) fields->totals[0] += sum;",
            f"sum += {self._condition()} ? fields->totals[1] : fields->totals[2];",
            f"{{ long own = 2; sum += *({self._condition()} ? &fields->totals[1] : &own) + 1; }}",
            f"{{ long t = m, *p = fields->totals; if ({self._condition()}) p = &t; sum ^= *p; }}",
            *[f"fields->bytes[{index}] = sum;", f"sum += fields->next->bytes[{index}];"] * 2,
            f"bytes[{self._variable()} * fields->step + fields->offset] = sum;",
            "*(fields->walker += fields->step) = sum;",
            f"fields->near_count[-long({self._variable()})] = 4;",
            f"wrapping[unsigned({self._variable()}) + u] = sum;",
            f"sum += wrapping[int(u - unsigned({self._variable()}) * 2)];",
            f"if (fields->count > 4) bytes[{index}] = sum;",
        )

    def _steered(self) -> list[str]:
        """An access that depends on data, which the loop may change."""
        source, target = (self._pick("bytes", "halves", "words") for _ in range(2))
        i = self._variable()
        indices = [f"long({i})", f"long({i})", f"long({i}) + 1", f"long({i}) + s", self._index()]
        return [
            f"{{ const int key = {source}[{self._pick(*indices)}] & 7;",
            self._pick(
                f"sum += {target}[key];",
                f"{target}[key] = sum++;",
                f"if (key > 2) {target}[{self._pick(*indices)}] = sum++;",
            ),
            self._pick("}", f"{source}[{self._pick(*indices)}] = sum += key + 3; }}"),
        ]

    def _record(self) -> list[str]:
        """Lines at fixed distances from one pointer, which often comes back to the same place."""
        array = self._pick("bytes", "halves", "words", "longs")
        i = self._variable()
        index = self._pick(f"table[{i} & 255]", f"{i} / 2", f"long({i}) * 3", self._index())
        lines = [f"{{ auto* record = &{array}[{index}];"]
        for _ in range(self._random.randint(2, 4)):
            field = f"record[{self._random.randint(-2, 3)}]"
            guard = self._pick("", "", "", f"if ({self._condition()}) ")
            lines.append(guard + self._pick(f"{field} += sum;", f"sum += {field};"))
            if self._disturbed and self._random.random() < 0.1:
                lines.append(self._disturbance())
        return [*lines, "}"]

    def _disturbance(self) -> str:
        condition = self._condition()
        jumps = ["break;", "break;", "continue;"] if self._variables else []
        action = self._pick(*jumps, "return sum;", "throw 1;", "Synchronize();")
        return self._pick(
            *[f"if ({condition}) {action}"] * 4, "Synchronize();", f"ThrowIf({condition});"
        )

    def _loop(self) -> list[str]:
        name = "ijk"[len(self._variables)]
        bound = self._pick("n", "n", "m", "m", f"int({self._variable()} & 7)")
        head = self._pick(*_LOOPS).format(i=name, b=bound)
        self._variables.append(name)
        body = self._block()
        if self._is_long and len(self._variables) == 1:
            arrays = ["bytes", "halves", "words", "longs"] * 40
            body = [f"{array}[{self._index()}] += sum;" for array in arrays]
        if self._floats:
            steered = self._steered()
            body = [*self._random.choice([body, steered, body + steered]), "level += sum * 0.3f;"]
        self._variables.pop()
        return [head + " {", *body, "}"]

    def _block(self, conditions: int = 2) -> list[str]:
        lines = []
        for _ in range(self._random.randint(1, 3)):
            roll = self._random.random()
            if len(self._variables) < _MAX_DEPTH and roll < 0.6 - 0.2 * len(self._variables):
                lines += self._loop()
            elif roll > 0.85 and conditions:
                lines += [f"if ({self._condition()}) {{", *self._block(conditions - 1)]
                if self._random.random() < 0.4:
                    lines += ["} else {", self._access()]
                lines.append("}")
            elif self._disturbed and self._random.random() < 0.3:
                lines.append(self._disturbance())
            elif self._random.random() < 0.12:
                lines += self._record()
            else:
                lines.append(self._access())
        return lines

    def body(self) -> list[str]:
        return [
            "uint64_t sum = 1;",
            "uint16_t* cursor = halves;",
            "Fields* fields = &object;",
            "uint8_t* wrapping = fields->wrapping;",
            "float level = 0;",
            *self._loop(),
            "return sum + (level > 9);",
        ]


def source(seeds: range, floats: bool) -> str:
    """Returns a C++ file with one program for each seed. With `floats`, each loop also rounds."""
    lines = [_PROLOGUE]
    for seed in seeds:
        body = _Generator(seed, floats).body()
        lines += [f"static uint64_t Seed{seed}({_PARAMETERS}) {{", *body, "}"]
    names = "".join(f"Seed{seed}, " for seed in seeds)
    return "\n".join([*lines, f"Program* const kPrograms[] = {{{names}nullptr}};\n"])
