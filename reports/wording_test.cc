#include "reports/findings/wording.h"

#include <algorithm>
#include <random>
#include <set>

#include "reports/findings/overlap_wording.h"
#include "reports/model/geometry.h"
#include "reports/testing/checks.h"
#include "reports/testing/fake_process.h"
#include "reports/text/escape.h"
#include "reports/writers/pictures.h"

namespace racegate::reports {
namespace {

TEST(Text, TellsEverySortOfFinding) {
  const std::string text = TextOf(SampleProcess().Decode());
  for (const char* part : {
           "data race on 'output' in kernel 'pooling', at kernels/pooling.cc:57 (64 times)",
           "window 3 writes 12 bytes past its end into window 4, on each of 64 rows",
           "at offset 104 of a heap block of 17408 bytes",
           "at [0, 26] to [63, 28]: none of these bytes is padding",
           "unordered in this run",
           "write of 16 bytes by thread 2 'worker' in window 4",
           "'pooling', holding no lock",
           "57 | vst1q_f32(out + x, vmaxq_f32(top, bottom));",
           "Tensor::Tensor()  kernels/tensor.h:30",
           "racegate run -- /opt/suite --seed=1 --gtest_filter=Pooling.OddWidth",
           "race_top:^Pooling::Run(Window const&)$",
           "lock-order inversion between 'global1' and 'global2'",
           "#1 std::mutex::lock()",
           "at cache/cache.cc:31 and cache/cache.cc:41",
           "deadlock:^Insert()$",
           "main thread holds 'queue lock' and waits to join thread 1",
           "'queue lock' is released by a thread that does not hold it",
           "do not declare it a mutex",
           "no verdict: an unseen access ran",
           "not checked: inline assembly, at base/copy.cc:9",
           "pooling: 2 launches, 10 windows",
           "so were not tested: fill",
           "FAILED: 4 findings (1 race, 1 lock-order inversion, 1 deadlock and",
           "; 1 gap; 2 notes; exit status 66",
       }) {
    EXPECT_TRUE(Has(text, part));
  }
}

TEST(Text, WarnsOfWhatARunCannotShow) {
  FakeProcess process({"suite"}, Coverage::kGccInstrumented);
  process.End(/*threads=*/1);
  EXPECT_TRUE(Has(TextOf(process.Decode()), "only one thread ever ran"));
  EXPECT_TRUE(Has(TextOf(process.Decode()), "does not show inline assembly"));
  EXPECT_FALSE(Has(TextOf(SampleProcess().Decode()), "only one thread"));
}

TEST(Text, DoesNotFlood) {
  FakeProcess process;
  const std::vector<Frame> deep(10000, UserFrame("Recurse", "a.cc", 1));
  process.AddRace(deep, deep);
  for (int i = 0; i < 2000; ++i) {
    const std::string name = "f" + std::to_string(i);
    process.AddRace({UserFrame(name, "b.cc", 1)}, {UserFrame(name, "b.cc", 2)});
  }
  const std::string text = TextOf(process.Decode());
  EXPECT_LT(text.size(), 64U << 10);
  EXPECT_TRUE(Has(text, "9976 more frames"));
  EXPECT_TRUE(Has(text, "1951 more are not shown"));
}

TEST(Text, ShowsAFindingOnce) {
  const Report report = SampleProcess().Decode();
  std::string text;
  llvm::raw_string_ostream out(text);
  TextWriter writer(out, {.color = true});
  writer.WriteFinding(report.findings[0]);
  writer.WriteFinding(report.findings[0]);
  writer.WriteReport(report);
  EXPECT_TRUE(text.starts_with("\x1b[1;31mracegate: data race"));
  EXPECT_EQ(text.rfind("racegate: data race"), text.find("racegate: data race"));
}

TEST(Escape, KeepsTextAsText) {
  EXPECT_EQ(ValidText("é\xff\xed\xa0\x80\n"), "é\\xff\\xed\\xa0\\x80\n");
  EXPECT_EQ(Printable("é\x1b\r\xc2\x9b"), "é\\x1b\\x0d\\u009b");
  EXPECT_EQ(XmlText("<a b='\"'>&\x01"), "&lt;a b=&#39;&quot;&#39;&gt;&amp;\\x01");
  EXPECT_EQ(ShellWord(""), "''");
}

Race TwoWindows(AccessKind lower, AccessKind upper) {
  Race race;
  race.earlier.kind = upper;
  race.earlier.window = 1;
  race.earlier.footprint = {{1012, 8}, {1020, 8}};
  race.later.kind = lower;
  race.later.window = 0;
  race.later.footprint = {{1000, 16}};
  race.overlap = {{1012, 4}};
  return race;
}

TEST(Overlap, IsDrawnAndTold) {
  EXPECT_EQ(DrawOverlap(TwoWindows(AccessKind::kWrite, AccessKind::kRead)),
            (std::vector<std::string>{"window 1   ............rrrrrrrrrrrrrrrr  bytes 12-27",
                                      "window 0   WWWWWWWWWWWWWWWW............  bytes 0-15",
                                      "in common              ^^^^              bytes 12-15"}));
  EXPECT_EQ(DescribeOverlap(TwoWindows(AccessKind::kWrite, AccessKind::kRead))[0],
            "window 1 reads 4 bytes before its start, in window 0");
  EXPECT_EQ(DescribeOverlap(TwoWindows(AccessKind::kRead, AccessKind::kWrite))[0],
            "window 0 reads 4 bytes past its end into window 1");
  Race race = TwoWindows(AccessKind::kWrite, AccessKind::kWrite);
  race.object.buffer = Buffer{"t", 1000, 4, {2, 3}, {16, 4}};
  EXPECT_TRUE(Has(DescribeOverlap(race).back(), "at [0, 3]: all of these bytes are padding"));
  race.earlier.footprint = race.later.footprint = race.overlap;
  EXPECT_EQ(DescribeOverlap(race)[0], "window 1 and window 0 write the same 4 bytes");
}

TEST(Overlap, SaysWhatItLeavesOut) {
  Race race = TwoWindows(AccessKind::kWrite, AccessKind::kWrite);
  race.partial = race.elsewhere = true;
  EXPECT_EQ(DescribeOverlap(race)[1], "at least 4 bytes in common, at 0x3f4");
  EXPECT_EQ(DescribeOverlap(race)[2], "the two accesses also meet outside this object");
  race.overlap = {{1012, 2}};
  EXPECT_FALSE(Has(DescribeOverlap(race)[0], "past its end"));
}

TEST(Overlap, ListsOtherPairsOfTheSameTest) {
  Finding finding;
  finding.occurrences.resize(3);
  Race& shown = finding.occurrences[0].race.emplace();
  shown = TwoWindows(AccessKind::kWrite, AccessKind::kWrite);
  EXPECT_EQ(OtherPairs(finding), "");
  const auto window = [](int64_t index, const char* kernel = "") { return Party{index, kernel}; };
  const auto thread = [](uint64_t id) { return Party{std::nullopt, "", id}; };
  shown.other_pairs = {MakePair(window(2), window(1)), MakePair(window(0), window(1))};
  for (const int64_t index : {1, 2}) {
    Race& race = finding.occurrences[index].race.emplace();
    race.earlier.window = 2 * index;
    race.later.window = 2 * index + 1;
  }
  finding.occurrences[2].test = "Another.Test";
  EXPECT_EQ(OtherPairs(finding), "also windows 1 and 2, 2 and 3");
  shown.other_pairs = {MakePair(thread(0), thread(1)), MakePair(thread(1), thread(2)),
                       MakePair(window(4), window(5, "blur"))};
  EXPECT_EQ(OtherPairs(finding),
            "also main thread and thread 1, threads 1 and 2, windows 2 and 3, window 4 and window "
            "5 of kernel 'blur'");
  for (int64_t i = 10; i < 16; ++i) shown.other_pairs.push_back({window(i), window(i + 1)});
  EXPECT_TRUE(OtherPairs(finding).ends_with("13 and 14, and 2 more pairs"));
  shown.more_pairs = true;
  EXPECT_TRUE(OtherPairs(finding).ends_with("13 and 14, and at least 2 more pairs"));
}

TEST(Overlap, EndsWithItsGlobal) {
  FakeProcess process;
  const Frame frame = UserFrame("f", "a.cc", 1);
  process.AddRace({frame}, {frame}, Number(Tag::kId, 1));
  process.Add(Type::kRepeat,
              Number(Tag::kId, 1) + RangeField(Tag::kOverlap, {FakeProcess::Global(0), 4, 31, 5}));
  const std::string text = TextOf(process.Decode());
  EXPECT_TRUE(Has(text, "14 bytes in common (scattered over 64), at offset 0 of global 'global0'"));
  EXPECT_TRUE(Has(text, "also meet outside this object"));
}

TEST(Picture, SaysWhereItStarts) {
  Race race;
  race.object.kind = ObjectKind::kHeap;
  race.object.address = race.object.size = 1 << 20;
  race.overlap = {{race.object.address + 500'000, 8}};
  EXPECT_TRUE(Has(MemoryPicture(race), ">byte 500000<"));
  race.object.buffer = Buffer{"t", race.object.address, 4, {8, 512, 60}, {1 << 17, 256, 4}};
  EXPECT_TRUE(Has(MemoryPicture(race), ">[3, 393, :]<"));  // 24 rows above the overlap's.
}

TEST(Picture, JoinsShortAxesIntoARow) {
  Race race;
  race.object.address = 1 << 20;
  race.object.buffer = Buffer{"t", race.object.address, 4, {56, 56, 3}, {672, 12, 4}};
  race.overlap = {{race.object.address + 18'816, 8}};
  const std::string picture = MemoryPicture(race);
  EXPECT_TRUE(Has(picture, ">56 x 3 elements in 672 bytes a row<"));
  EXPECT_TRUE(Has(picture, ">[0, :, :]<") && Has(picture, ">[55, :, :]<"));
  EXPECT_TRUE(Has(picture, ">in common: bytes 18816-18823<"));
}

std::multiset<uint64_t> BytesOf(const std::vector<Range>& ranges) {
  std::multiset<uint64_t> bytes;
  for (const Range& range : ranges) {
    for (uint64_t i = 0; i < range.size * range.count; ++i) {
      bytes.insert(range.address + i / range.size * range.stride + i % range.size);
    }
  }
  return bytes;
}

TEST(Geometry, ClipsAndUnitesAsASetOfBytesDoes) {
  std::mt19937 random(3);
  for (int round = 0; round < 3000; ++round) {
    std::vector<Range> ranges(1 + random() % 5);
    for (Range& range : ranges) {
      range = {random() % 40, 1 + random() % 4, 4 * (random() % 3), 1 + random() % 6};
    }
    const Span bounds{random() % 30, 30 + random() % 60};
    std::set<uint64_t> expected;
    bool any_outside = false;
    for (const uint64_t byte : BytesOf(ranges)) {
      const bool inside = byte >= bounds.begin && byte < bounds.end;
      any_outside |= !inside;
      if (inside) expected.insert(byte);
    }
    ASSERT_EQ(Clip(ranges, bounds), any_outside) << round;
    ASSERT_TRUE(Unite(ranges));
    ASSERT_TRUE(std::ranges::equal(BytesOf(ranges), expected)) << round;
  }
}

TEST(Geometry, UnitesManyRowsOrSaysThatItCannot) {
  constexpr uint64_t kRows = uint64_t{1} << 30;
  std::vector<Range> ranges = {{0, 2, 8, kRows}, {800, 2, 8, kRows}, {1, 1, 8, kRows}};
  EXPECT_TRUE(Unite(ranges));
  EXPECT_EQ(TotalBytes(ranges), 2 * (kRows + 100));
  ranges = {{0, 1, 8, kRows}, {4, 2, 8, kRows}};
  EXPECT_FALSE(Unite(ranges));
}

TEST(Geometry, CountsPaddingAsAByteMapDoes) {
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    const uint64_t element = 1 + random() % 4;
    const uint64_t columns = 1 + random() % 4;
    const uint64_t rows = 1 + random() % 4;
    const uint64_t step = element + random() % 2;
    const uint64_t pitch = columns * step + random() % 5;
    Buffer buffer{"", 20, element, {rows, columns}, {pitch, step}};
    if (round % 2 == 1) buffer = {"", 20, element, {columns, rows}, {step, pitch}};
    ASSERT_TRUE(IsRegular(buffer));
    std::vector<bool> is_element(400);
    for (uint64_t i = 0; i < rows * columns * element; ++i) {
      is_element[20 + i / element / columns * pitch + i / element % columns * step + i % element] =
          true;
    }
    const Range range{random() % 100, 1 + random() % 9, 10 + random() % 9, 1 + random() % 5};
    uint64_t expected = 0;
    for (uint64_t i = 0; i < range.size * range.count; ++i) {
      expected +=
          is_element[range.address + i / range.size * range.stride + i % range.size] ? 1 : 0;
    }
    EXPECT_EQ(ElementBytes(buffer, {range}), expected) << round;
  }
  EXPECT_FALSE(IsRegular({"", 0, 4, {2, 3}, {8, 4}}));
}

}  // namespace
}  // namespace racegate::reports
