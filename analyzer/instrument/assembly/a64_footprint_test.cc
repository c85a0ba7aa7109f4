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
    "CPY.*|SET[PMEG].*|MOPSSET.*|"                             // Memory copy and set.
    "LD64B|ST64BV?0?|LDRA[AB].*|GCSSTT?R|"                     // Devices, signed and guarded.
    "LDGM?|STZ?2?G.*|"                                         // Memory tags.
    "(LD(CLR|SET)|SWP)PA?L?|RCW.*|"                            // 128-bit and checked atomics.
    "LDAP1|STL1|LDIAPP.*|STILP.*|LDAPR[WX]post|STLR[WX]pre|"   // RCpc 3.
    "(LDAP|STL)UR[bhsdq]i|"                                    //
    "(LD|ST)1_MXIPXX_._Q|(LDR|STR)_(ZA|TX)|.*_[24]Z(_.*)?|"    // SME, and lists of vectors.
    "GLD1Q|SST1Q|(LD|ST)1[WD]_Q(_IMM)?|(LD|ST)[234]Q(_IMM)?";  // SVE with 128-bit lanes.

// LLVM says that these load or store, but they touch none of the program's memory.
constexpr const char* kHarmless =
    "R?PRF.*|ADR_.*|DSB|DMB|ISB|HINT|EXTRACT_ZPMXI.*|LUTI[24]_ZTZI.*|GCS(POPM|PUSHM|SS[12])|"
    "(RD|SET|WR)FFR.*|TCANCEL|TCOMMIT|TSTART";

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
