#include "reports/policy/gate.h"

#include "reports/findings/merge.h"
#include "reports/testing/checks.h"
#include "reports/testing/fake_process.h"

namespace racegate::reports {
namespace {

using namespace std::string_literals;

Policy Suppressing(const std::string& text) {
  Policy policy;
  policy.suppressions.emplace(llvm::cantFail(ParseSuppressions(text, "file")));
  return policy;
}

Report UnderPolicy(Report report, const Policy& policy) {
  ApplyPolicy(policy, report);
  return report;
}

std::string BaselineText(const Report& report) {
  std::string text;
  llvm::raw_string_ostream out(text);
  WriteBaseline(report, out);
  return text;
}

FakeProcess OneRace() {
  FakeProcess process;
  process.AddRace({LibraryFrame("std::fill"), UserFrame("n::Put(int)", "third_party/q.cc", 1),
                   UserFrame("Caller()", "main.cc", 2)},
                  {UserFrame("Take()", "third_party/q.cc", 3)});
  process.End();
  return process;
}

TEST(Suppressions, MatchAsThreadSanitizersDo) {
  const Report report = OneRace().Decode();
  for (const char* entry : {"race:Put", "race:^n::*(int)$", "race:Caller", "race:/third_party/",
                            "race:q.cc$", "race:^suite$", "race:global0", "race:*", "race_top:Put",
                            "race_top:std::fill", "race:Take*", "called_from_lib:suite"}) {
    EXPECT_EQ(ExitStatus(UnderPolicy(report, Suppressing(entry))), 0) << entry;
  }
  for (const char* entry :
       {"race:put", "race:^Put", "race:Put$", "race:int*Put", "race_top:Caller", "deadlock:Put",
        "mutex:Put", "thread:Put", "signal:Put", "annotation:Put", "unseen:Put", "read:Put",
        "called_from_lib:libother.so", "race:^Take()*()$"}) {
    const Report gated = UnderPolicy(report, Suppressing(entry));
    EXPECT_EQ(ExitStatus(gated), kExitFindings) << entry;
    EXPECT_EQ(gated.unused_suppressions, std::set<std::string>{entry});
  }
}

TEST(Suppressions, MayNameTheCallThatThreadSanitizerIntercepts) {
  Occurrence occurrence = OneRace().Decode().findings.at(0).occurrences.at(0);
  const auto matches = [&](const char* type, const char* pattern) {
    return !Suppressor({{type, pattern}}).FirstMatch(Kind::kRace, occurrence).empty();
  };
  EXPECT_FALSE(matches("race", "operator delete"));
  occurrence.race->later.kind = AccessKind::kFree;
  EXPECT_TRUE(matches("race", "operator delete"));
  EXPECT_FALSE(matches("race", "malloc"));
  EXPECT_FALSE(matches("called_from_lib", "free"));
}

TEST(Suppressions, ReadTheSameHoweverSaved) {
  for (const std::string& text :
       {"\xef\xbb\xbf# Why.\r\n\r\n  race:Put \t\r\n"s, "# Why.\rRACE : Put"s, "race:Put  # Why."s,
        "\xff\xfer\0a\0c\0e\0:\0P\0u\0t\0\r\0\n\0"s}) {
    const Suppressions entries = llvm::cantFail(ParseSuppressions(text, "file"));
    ASSERT_EQ(entries.size(), 1U);
    EXPECT_EQ(entries[0].Text(), "race:Put");
  }
}

TEST(Suppressions, ABadLineGetsFileLineAndCause) {
  EXPECT_TRUE(Has(ErrorOf(ParseSuppressions("\r\nrase:f", "s")), "s:2: unknown type 'rase'"));
  EXPECT_TRUE(Has(ErrorOf(ParseSuppressions("Put", "s")), "s:1: 'Put' is not TYPE:PATTERN"));
  EXPECT_TRUE(Has(ErrorOf(ParseSuppressions("race: ", "s")), "s:1: there is no pattern"));
  EXPECT_TRUE(Has(ErrorOf(ParseSuppressions(std::string(70000, 'x'), "s")), "64 KiB"));
  EXPECT_TRUE(Has(ErrorOf(LoadSuppressions("no/such")), "cannot read no/such"));
  const std::string large = NewFolder() + "/large";
  AppendTo(large, "");
  std::filesystem::resize_file(large, size_t{65} << 20);
  EXPECT_TRUE(Has(ErrorOf(LoadSuppressions(large)), "limit of 64 MiB"));
}

TEST(Suppressions, AnotherCallerOfTheSameStatementsStillFails) {
  FakeProcess process = OneRace();
  process.AddRace(
      {UserFrame("n::Put(int)", "third_party/q.cc", 1), UserFrame("Other()", "new.cc", 2)},
      {UserFrame("Take()", "third_party/q.cc", 3)});
  const Report report = UnderPolicy(process.Decode(), Suppressing("race:Caller"));
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(ExitStatus(report), kExitFindings);
  EXPECT_TRUE(Has(TextOf(report), "Other()  new.cc:2"));
  EXPECT_TRUE(report.unused_suppressions.empty());
}

TEST(Suppressions, TheSuggestedEntryWorks) {
  FakeProcess process = SampleProcess(kAwkwardName);
  for (const char* function :
       {"main::$_12::operator()() const", "f()::{lambda(char*) #1}::operator()",
        "void n::g<A<int>, 2>(A<int>)", "operator<<(A&, B<int>)", "<"}) {
    process.AddRace({UserFrame(function, "a.cc", 1)}, {UserFrame(function, "a.cc", 1)});
  }
  for (Finding finding : process.Decode().findings) {
    if (finding.kind == Kind::kRemark) continue;
    const std::string entry = SuggestSuppression(finding);
    SetStatus(Suppressing(entry), finding);
    EXPECT_EQ(finding.status, Status::kSuppressed) << entry;
  }
}

TEST(Baseline, FailsOnlyOnNewFindingsAndListsThoseGone) {
  FakeProcess process = OneRace();
  const std::string text = BaselineText(process.Decode());
  Policy policy;
  policy.baseline = llvm::cantFail(ParseBaseline(text, "file"));
  const Report known = UnderPolicy(process.Decode(), policy);
  EXPECT_EQ(ExitStatus(known), 0);
  EXPECT_TRUE(known.gone_from_baseline.empty());
  EXPECT_EQ(BaselineText(known), text);

  process.AddRace({UserFrame("New()", "a.cc", 1)}, {UserFrame("Take()", "third_party/q.cc", 3)});
  EXPECT_EQ(ExitStatus(UnderPolicy(process.Decode(), policy)), kExitFindings);

  FakeProcess fixed;
  fixed.End();
  const Report clean = UnderPolicy(fixed.Decode(), policy);
  EXPECT_EQ(clean.gone_from_baseline, policy.baseline->entries);
  Merger shards;
  shards.Add(clean);
  shards.Add(known);
  EXPECT_TRUE(shards.Finish().gone_from_baseline.empty());
}

TEST(Baseline, ReadsAndRefuses) {
  EXPECT_EQ(
      llvm::cantFail(ParseBaseline("# Ours.\r\nRacegate-Baseline\t1\r\n0123456789ABCDEF\tx", "b"))
          .plain,
      (std::map<std::string, std::string>{{"0123456789abcdef", "x"}}));
  EXPECT_TRUE(llvm::cantFail(ParseBaseline("", "b")).entries.empty());
  EXPECT_TRUE(Has(ErrorOf(ParseBaseline("race:f", "b")), "b:1: 'race:f' is not a fingerprint"));
  EXPECT_TRUE(Has(ErrorOf(ParseBaseline("racegate-baseline 3", "b")), "1 and 2, not '3'"));
  EXPECT_TRUE(
      Has(ErrorOf(ParseBaseline("0123456789abcdef race keys=0123", "b")), "'0123' is not a key"));
  EXPECT_TRUE(
      Has(ErrorOf(ParseBaseline("racegate-baseline 1\n0123 x", "b")), "b:2: '0123' is not"));
  EXPECT_TRUE(Has(ErrorOf(ParseBaseline("racegate-baseline 1\n<<<<<<< a", "b")), "merge conflict"));
}

TEST(Gate, StatusesHaveTheirOrder) {
  Report report = OneRace().Decode();
  report.runs.push_back({{"suite"}, 3});
  AddLoss(report, "timed out");
  EXPECT_EQ(ExitStatus(report), kExitFindings);
  ApplyPolicy(Suppressing("race:*\nunseen:*"), report);
  EXPECT_EQ(ExitStatus(report), 3);
  report.runs[0].status = 0;
  EXPECT_EQ(ExitStatus(report), kExitNoVerdict);
}

TEST(Gate, RequiresInstrumentedLibraries) {
  FakeProcess process;
  const auto load = [&](const char* path, Coverage coverage) {
    process.Add(Type::kModule, Bytes(Tag::kPath, path) + Choice(Tag::kCoverage, coverage));
  };
  load("/opt/libgood.so.1.2", Coverage::kNone);
  load("/opt/libgood.so.1.2", Coverage::kInstrumented);
  load("/opt/libbare.so", Coverage::kNone);
  load("/opt/a/libtwin.so", Coverage::kNone);
  load("/opt/b/libtwin.so", Coverage::kInstrumented);
  process.End();
  const auto status = [&](const char* name) {
    return ExitStatus(UnderPolicy(process.Decode(), {{}, {}, false, {name}, {}}));
  };
  for (const char* name : {"good", "libgood", "libgood.so", "x/libgood.so.1", "suite"}) {
    EXPECT_EQ(status(name), 0) << name;
  }
  for (const char* name : {"bare", "goo", "absent", "twin"})
    EXPECT_EQ(status(name), kExitNoVerdict) << name;
  EXPECT_TRUE(Has(TextOf(process.Decode()), "were seen: libbare.so and libtwin.so\n"));
}

const uint64_t kA = FakeProcess::Global(1);
const uint64_t kB = FakeProcess::Global(2);
const uint64_t kC = FakeProcess::Global(3);
const Policy kStrict{{}, {}, true, {}, {}};

TEST(LockOrder, AnExcusedCycleIsANoteUnlessItsLocksAreInAFinding) {
  FakeProcess process;
  const std::string there = process.EdgeField(1, kA, kB);
  const std::string cycle = there + process.EdgeField(2, kB, kA);
  process.Add(Type::kLockCycle, cycle + Choice(Tag::kExcuse, Excuse::kGateLock));
  process.End();
  EXPECT_EQ(ExitStatus(UnderPolicy(process.Decode(), {})), 0);
  EXPECT_TRUE(Has(TextOf(process.Decode()), "the threads hold the same outer lock"));
  EXPECT_EQ(ExitStatus(UnderPolicy(process.Decode(), kStrict)), kExitFindings);
  process.Add(Type::kLockCycle, cycle);
  EXPECT_EQ(process.Decode().findings.size(), 1U);
  EXPECT_EQ(ExitStatus(process.Decode()), kExitFindings);
}

Report SuiteOf(const std::vector<std::tuple<uint64_t, uint64_t, std::string>>& edges,
               const Policy& policy = {}) {
  Merger merger;
  for (const auto& [held, wanted, test] : edges) {
    FakeProcess process;
    process.Add(Type::kLockEdge, process.EdgeField(1, held, wanted, test));
    process.End();
    Report shard = process.Decode();
    shard.runs.push_back({{test}});
    merger.Add(UnderPolicy(shard, policy));
  }
  return merger.Finish();
}

TEST(LockOrder, IsJoinedAcrossTests) {
  const Report suite = SuiteOf({{kA, kB, "T.One"}, {kB, kC, "T.Two"}, {kC, kA, "T.Three"}});
  const Report report = UnderPolicy(UnderPolicy(suite, {}), {});
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(ExitStatus(report), 0);
  EXPECT_TRUE(Has(TextOf(report), "T.One, T.Three and T.Two"));
  EXPECT_EQ(ExitStatus(UnderPolicy(report, kStrict)), kExitFindings);

  const auto cycles = [](const Report& all) { return UnderPolicy(all, kStrict).findings.size(); };
  EXPECT_EQ(cycles(SuiteOf({{kA, kB, "T.One"}, {kB, kC, "T.Two"}, {kA, kC, "T.Three"}})), 0U);
  EXPECT_EQ(cycles(SuiteOf({{kA, kB, "T.One"}, {kB, kA, "T.One"}})), 0U);
  EXPECT_EQ(cycles(SuiteOf({{kA, kB, "T.One"}, {kB, kA, "T.One"}, {kB, kA, "T.Two"}})), 1U);
  EXPECT_EQ(cycles(SuiteOf({{kA, 0x5000000, "T.One"}, {0x5000000, kA, "T.Two"}})), 0U);
}

TEST(LockOrder, ACycleAcrossShardsIsTreatedAsTheirRunsWere) {
  const auto merged = [](const Policy& policy) {
    return UnderPolicy(SuiteOf({{kA, kB, "T.One"}, {kB, kA, "T.Two"}}, policy), {});
  };
  EXPECT_EQ(ExitStatus(merged({})), 0);
  EXPECT_EQ(ExitStatus(merged(kStrict)), kExitFindings);
  Policy known = kStrict;
  known.baseline = llvm::cantFail(ParseBaseline(BaselineText(merged(kStrict)), "file"));
  EXPECT_EQ(ExitStatus(merged(known)), 0);
}

}  // namespace
}  // namespace racegate::reports
