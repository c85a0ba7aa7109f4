#include "analyzer/instrument/assembly/a64_footprint.h"

#include <regex.h>

#include <string>

#include "analyzer/instrument/assembly/instruction_table.h"
#include "gtest/gtest.h"

namespace racegate::assembly::a64 {
namespace {

using abi::Order;
using Kind = Footprint::Kind;

// The opcodes that call __racegate_unseen. docs/assembly.md names the same groups.
constexpr const char* kUnseen =
    "LD64B|ST64BV?0?|LDRA[AB].*|GCSSTT?R|"  // Devices, signed and guarded.
    "LDGM?|STZ?2?G.*|"                      // Memory tags.
    "RCW.*";                                // Atomics for translation tables.

// LLVM says that these load or store, but they touch none of the program's memory, or none that
// their prologue has not announced.
constexpr const char* kHarmless =
    "R?PRF.*|ADR_.*|DSB|DMB|ISB|HINT|EXTRACT_ZPMXI.*|LUTI[24]_ZTZI.*|GCS(POPM|PUSHM|SS[12])|"
    "(RD|SET|WR)FFR.*|TCANCEL|TCOMMIT|TSTART|CPYF?[ME].*|(MOPS)?SETG?[ME].*";

class Pattern {
 public:
  explicit Pattern(const std::string& text) {
    EXPECT_EQ(regcomp(&compiled_, ("^(" + text + ")$").c_str(), REG_EXTENDED | REG_NOSUB), 0);
  }
  ~Pattern() { regfree(&compiled_); }

  bool Matches(const std::string& text) const {
    return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_;
};

TEST(Footprint, EveryOpcodeThatMayTouchMemoryIsHandledOrListed) {
  const Pattern unseen(kUnseen);
  const Pattern harmless(kHarmless);
  const std::vector<Opcode> opcodes = MemoryOpcodes(8);
  EXPECT_GT(opcodes.size(), 1500U);
  for (const Opcode& opcode : opcodes) {
    EXPECT_FALSE(opcode.samples.empty()) << opcode.name;
    const bool is_harmless = harmless.Matches(opcode.name);
    const bool is_unseen = !is_harmless && unseen.Matches(opcode.name);
    for (const Sample& sample : opcode.samples) {
      const Kind kind = FootprintOf(sample.text).kind;
      EXPECT_EQ(kind == Kind::kUnseen, is_unseen) << opcode.name << ": " << sample.text;
      EXPECT_EQ(kind == Kind::kNothing || kind == Kind::kFence, is_harmless)
          << opcode.name << ": " << sample.text;
    }
  }
}

TEST(Footprint, KnowsOrdering) {
  const struct {
    const char* text;
    Kind kind;
    Order order;
  } cases[] = {
      {"ldar\tx0, [x1]", Kind::kAtomic, Order::kAcquire},
      {"ldlarb\tw0, [x1]", Kind::kAtomic, Order::kAcquire},
      {"ldapursh\tx0, [x1, #-2]", Kind::kAtomic, Order::kAcquire},
      {"stlurh\tw0, [x1, #2]", Kind::kAtomic, Order::kRelease},
      {"stllr\tw0, [x1]", Kind::kAtomic, Order::kRelease},
      {"ldadd\tw0, w1, [x2]", Kind::kAtomic, Order::kRelaxed},
      {"ldaddab\tw0, w1, [x2]", Kind::kAtomic, Order::kAcquire},
      {"ldsmaxalh\tw0, w1, [x2]", Kind::kAtomic, Order::kAcqRel},
      {"stclrl\tx0, [x2]", Kind::kAtomic, Order::kRelease},
      {"swpl\tx0, x1, [x2]", Kind::kAtomic, Order::kRelease},
      {"caspal\tx0, x1, x2, x3, [x4]", Kind::kCompareSwap, Order::kAcqRel},
      {"ldxr\tx0, [x1]", Kind::kLoadExclusive, Order::kRelaxed},
      {"ldaxp\tx0, x1, [x2]", Kind::kLoadExclusive, Order::kAcquire},
      {"stlxrb\tw0, w1, [x2]", Kind::kStoreExclusive, Order::kRelease},
      {"dmb\tish", Kind::kFence, Order::kSeqCst},
      {"dmb\tishld", Kind::kFence, Order::kAcquire},
      {"dsb\tishnxs", Kind::kFence, Order::kSeqCst},
      {"dmb\t#8", Kind::kNothing, Order::kRelaxed},
      {"ldadda\tw0, wzr, [x2]", Kind::kAtomic, Order::kRelaxed},
      {"swpal\tx0, xzr, [x2]", Kind::kAtomic, Order::kRelease},
      {"swpa\txzr, x1, [x2]", Kind::kAtomic, Order::kAcquire},
      {"casab\twzr, w1, [x2]", Kind::kCompareSwap, Order::kRelaxed},
      {"casa\tw0, wzr, [x2]", Kind::kCompareSwap, Order::kAcquire},
      {"stlxr\twzr, w1, [x2]", Kind::kStoreExclusive, Order::kRelaxed},
      {"dmb\tnsh", Kind::kNothing, Order::kRelaxed},
  };
  for (const auto& [text, kind, order] : cases) {
    const Footprint footprint = FootprintOf(text);
    EXPECT_EQ(footprint.kind, kind) << text;
    EXPECT_EQ(Order{footprint.request.order}, order) << text;
  }
}

// No emulator runs RCpc 3, so the differential test cannot vouch for these.
TEST(Footprint, KnowsWideAndIndexedAtomics) {
  const struct {
    const char* text;
    Order order;
    int64_t offset;
    uint32_t size;
  } cases[] = {
      {"ldapr\tw0, [x1], #4", Order::kAcquire, 0, 4},
      {"stlr\tx0, [x1, #-8]!", Order::kRelease, -8, 8},
      {"ldiapp\tw0, w2, [x1]", Order::kAcquire, 0, 8},
      {"ldiapp\tx0, x2, [x1], #16", Order::kAcquire, 0, 16},
      {"stilp\tw0, w2, [x1, #-8]!", Order::kRelease, -8, 8},
      {"stilp\tx0, x2, [x1]", Order::kRelease, 0, 16},
      {"ldap1\t{ v0.d }[1], [x1]", Order::kAcquire, 0, 8},
      {"stl1\t{ v0.d }[0], [x1]", Order::kRelease, 0, 8},
      {"ldapur\tb0, [x1, #-3]", Order::kAcquire, -3, 1},
      {"ldapur\ts0, [x1]", Order::kAcquire, 0, 4},
      {"stlur\th0, [x1, #2]", Order::kRelease, 2, 2},
      {"stlur\tq0, [x1, #16]", Order::kRelease, 16, 16},
      {"ldclrp\tx0, x2, [x1]", Order::kRelaxed, 0, 16},
      {"ldsetpa\tx0, x2, [x1]", Order::kAcquire, 0, 16},
      {"swppal\tx0, x2, [x1]", Order::kAcqRel, 0, 16},
  };
  for (const auto& [text, order, offset, size] : cases) {
    const Footprint footprint = FootprintOf(text);
    EXPECT_EQ(footprint.kind, Kind::kAtomic) << text;
    EXPECT_EQ(Order{footprint.request.order}, order) << text;
    EXPECT_EQ(footprint.address.base, "x1") << text;
    EXPECT_EQ(footprint.address.offset, offset) << text;
    EXPECT_EQ(1U << footprint.request.memory_shift, size) << text;
  }
}

TEST(Footprint, AStoreBarrierIsNoRelease) {
  for (const char* text : {"dmb\tst", "dmb\tishst", "dmb\toshst", "dsb\tst", "dsb\tishst"}) {
    EXPECT_EQ(Action{FootprintOf(text).request.action}, Action::kStoreFence) << text;
  }
}

TEST(Footprint, WhatIsNotUnderstoodIsUnseen) {
  for (const char* text : {"", "svc\t#0", "ldtp\tx0, x1, [x2]", "ldap\tx0, x1, [x2]",
                           "ldfadd\ts0, s1, [x2]", "cast\tx0, x1, [x2]", "ldtxr\tx0, [x1]"}) {
    EXPECT_EQ(FootprintOf(text).kind, Kind::kUnseen) << text;
  }
}

}  // namespace
}  // namespace racegate::assembly::a64
