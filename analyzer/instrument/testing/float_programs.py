"""Generates floating-point kernels whose results depend on fusing and on the order of sums."""

import random
from collections.abc import Callable

PRELUDE = r"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <initializer_list>

#ifdef __aarch64__
#include <arm_neon.h>
using Quad = float32x4_t;
#define LOAD vld1q_f32
#define STORE vst1q_f32
#define MUL vmulq_f32
#define ADD vaddq_f32
#define SUB vsubq_f32
#else
#include <immintrin.h>
using Quad = __m128;
#define LOAD _mm_loadu_ps
#define STORE _mm_storeu_ps
#define MUL _mm_mul_ps
#define ADD _mm_add_ps
#define SUB _mm_sub_ps
#endif

#if defined(__ARM_FEATURE_SVE)
#include <arm_sve.h>
#define MASKED(o, a, b, c, n)                                                                  \
  for (int i = 0; i < n; i += svcntw()) {                                                      \
    const svbool_t m = svwhilelt_b32(i, n);                                                    \
    const svfloat32_t product = svmul_x(m, svld1(m, a + i), svld1(m, b + i));                  \
    svst1(m, o + i, svadd_x(m, product, svld1(m, c + i)));                                     \
  }
#elif defined(__AVX2__)
#define MASKED(o, a, b, c, n)                                                                  \
  for (int i = 0; i < n; i += 4) {                                                             \
    const __m128i m = _mm_cmpgt_epi32(_mm_set1_epi32(n - i), _mm_setr_epi32(0, 1, 2, 3));      \
    const Quad product = MUL(_mm_maskload_ps(a + i, m), _mm_maskload_ps(b + i, m));            \
    _mm_maskstore_ps(o + i, m, ADD(product, _mm_maskload_ps(c + i, m)));                       \
  }
#else
#define MASKED(o, a, b, c, n) for (int i = 0; i < n; ++i) o[i] = a[i] * b[i] + c[i];
#endif

#define KERNEL(name)                                                                           \
  __attribute__((noinline)) float name(float* o, const float* a, const float* b,              \
                                       const float* c, const int* at, const Image& image,     \
                                       float k, int n)

struct Image {
  float* pixels;
  float gain;
  unsigned width;
};

int counter;
void (*volatile opaque)() = [] {};
static float Product(const float* x, const float* y) { return *x * *y; }
"""

DRIVER = r"""
constexpr int kSize = 1024;
float data[5][kSize];
int indices[kSize];

int main() {
  for (const auto kernel : kKernels) {
    for (const int n : {1, 3, 4, 7, 8, 9, 16, 37, 64, 100}) {
      uint32_t state = n;
      const auto next = [&] { return (state = state * 1664525 + 1013904223) >> 8; };
      for (auto& row : data) {
        for (float& x : row) {
          uint32_t bits = next() & 0x7fffff;
          bits |= (next() % 3 + 126) << 23;
          bits |= next() >> 23 << 31;
          memcpy(&x, &bits, sizeof x);
        }
      }
      for (int& index : indices) index = next() % 256;
      const Image image = {data[4], data[4][1000], static_cast<unsigned>(n)};
      const float result = kernel(data[0], data[1], data[2], data[3], indices, image, 1.1f, n);
      memcpy(&data[0][kSize - 1], &result, sizeof result);
      uint64_t hash = 0;
      for (const float& x : data[0]) {
        uint32_t bits = 0;
        memcpy(&bits, &x, sizeof bits);
        hash = (hash + bits) * 0x9e3779b97f4a7c15 + (hash >> 29);
      }
      printf("%016lx ", hash);
    }
    printf("\n");
  }
}
"""


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def index(self, i: str) -> str:
        return self.pick(i, i, i, f"{i} + 1", f"2 * {i}", f"at[{i}]", f"at[n - {i} + 20]")

    def operand(self, i: str) -> str:
        if self.random.random() < 0.2:
            return self.pick("k", "0.3f", "image.gain")
        return f"{self.pick('a', 'b', 'c', 'image.pixels')}[{self.index(i)}]"

    def term(self, i: str) -> str:
        return self.pick(
            *[f"{self.operand(i)} * {self.operand(i)}"] * 3,
            f"Product(a + {self.index(i)}, b + {self.index(i)})",
            self.operand(i),
        )

    def sum(self, i: str) -> str:
        terms = [f"{self.pick('+', '+', '-')} {self.term(i)}" for _ in range(self.count(1, 2))]
        return " ".join([self.term(i), *terms])

    def count(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def condition(self, i: str) -> str:
        return self.pick(f"at[{i}] & 1", f"a[{i}] > 0", f"{i} > 2")

    def loop(self, body: str) -> str:
        head = self.pick(
            "int i = 0; i < n; ++i",
            "int i = 0; i < n; ++i",
            "long i = n - 1; i >= 0; --i",
            "int i = 0; i < (int)image.width; ++i",
        )
        return f"float s = k; for ({head}) {{ {body} }} return s;"

    def elementwise(self) -> str:
        return self.loop(
            f"o[{self.pick('i', 'i', 'at[i]')}] {self.pick('=', '+=')} {self.sum('i')};"
        )

    def reduction(self) -> str:
        store = self.pick("", "", f"o[i] = {self.term('i')};")
        return self.loop(f"s += {self.pick(self.term('i'), self.sum('i'))}; {store}")

    def conditional_reduction(self) -> str:
        store = self.pick("", "", f"o[i] = {self.term('i')};")
        return self.loop(f"if ({self.condition('i')}) {{ s += {self.term('i')}; {store} }}")

    def branches(self) -> str:
        shared, target = self.term("i"), self.pick("o[i] =", "s +=")
        return self.loop(
            f"if ({self.condition('i')}) {target} {shared} + {self.operand('i')};\n"
            f"else {target} {self.pick(shared, self.term('i'))} - {self.operand('i')};"
        )

    def nest(self) -> str:
        inner = self.pick("n", "n", "16", "3")
        return (
            f"for (int y = 0; y < 4; ++y) {{ float s = 0; for (int i = 0; i < {inner}; ++i)"
            f" s += a[y * n + i] * {self.operand('i')}; o[y] = s * k + {self.operand('y')}; }}"
            " return 0;"
        )

    def straight(self) -> str:
        lines = [f"o[{i}] = {self.sum(str(i))};" for i in range(self.count(1, 4))]
        products = [f"a[{i}] * b[{i}]" for i in range(self.random.choice([2, 4, 8, 16]))]
        return "\n".join([*lines, f"return {' + '.join(products)};"])

    def choice(self) -> str:
        product, other = self.term("1"), self.term("2")
        condition = self.pick("n & 1", "a[0] > 0")
        return self.pick(
            f"float t = {product}; if ({condition}) t += {other}; return t + {self.operand('3')};",
            f"return ({condition} ? {product} : {other}) + {self.operand('3')};",
            f"if ({condition}) o[0] = {product} + {other}; else o[1] = {product} - k; return 0;",
            f"float t = {product}; if ({condition}) o[0] = {other}; return t + {self.term('3')};",
        )

    def interrupted(self) -> str:
        stop = self.pick("opaque();", "__atomic_fetch_add(&counter, 1, __ATOMIC_ACQ_REL);")
        return self.loop(
            f"float t = {self.term('i')}; o[i + 300] = {self.operand('i')}; {stop}"
            f" o[i] = t + {self.operand('i')};"
        )

    def vectors(self) -> str:
        def load() -> str:
            return f"LOAD({self.pick('a', 'b', 'c', 'o')} + {self.pick('4 * i', 'at[i]')})"

        combine = self.pick("ADD", "SUB")
        step = self.pick(
            f"STORE(o + 4 * i, {combine}(MUL({load()}, {load()}), {load()}));",
            f"sum = {combine}(sum, MUL({load()}, {load()}));",
            f"Quad t = MUL({load()}, {load()}); STORE(o + 500, {load()}); sum = ADD(t, sum);",
        )
        return f"Quad sum = {{}}; for (int i = 0; i < n; ++i) {{ {step} }} return sum[0] + sum[3];"

    def masked(self) -> str:
        return f"MASKED(o, a, {self.pick('a', 'b', 'o')}, c, n) return 0;"


def kernel(seed: int) -> str:
    generator = Generator(seed)
    kinds: list[Callable[[], str]] = [
        generator.elementwise,
        generator.reduction,
        generator.reduction,
        generator.conditional_reduction,
        generator.branches,
        generator.nest,
        generator.straight,
        generator.choice,
        generator.interrupted,
        generator.vectors,
        generator.vectors,
        generator.masked,
    ]
    return f"KERNEL(Kernel{seed}) {{\n{kinds[seed % len(kinds)]()}\n}}\n"


def source(seeds: range) -> str:
    """A program that prints, for each kernel, a line of hashes of its results."""
    names = ", ".join(f"Kernel{seed}" for seed in seeds)
    kernels = "".join(kernel(seed) for seed in seeds)
    table = f"constexpr decltype(&Kernel{seeds[0]}) kKernels[] = {{{names}}};"
    return PRELUDE + kernels + table + DRIVER
