#include "reports/readers/collector.h"

#include <random>

#include "reports/findings/causes.h"
#include "reports/fuzz/targets.h"
#include "reports/policy/gate.h"
#include "reports/sources/test_command.h"
#include "reports/testing/checks.h"
#include "reports/testing/fake_process.h"
#include "reports/text/escape.h"
#include "reports/text/text_file.h"

namespace racegate::reports {
namespace {

Frame In(const std::string& function) { return UserFrame(function, "a.cc", 1); }

TEST(Collector, YieldsAFindingOnceItsRecordIsWhole) {
  FakeProcess process;
  process.Add(Type::kTest, Bytes(Tag::kTest, "Suite.Name"));
  process.AddRace({In("f")}, {In("g")}, Number(Tag::kId, 7));
  const std::string folder = NewFolder();
  const std::string file = folder + "/1.records";
  Collector collector(folder, process.MakeSymbolizer());
  const size_t written = process.bytes().size();
  for (char byte : process.bytes()) {
    EXPECT_TRUE(collector.Poll().empty());
    AppendTo(file, {&byte, 1});
  }
  EXPECT_TRUE(collector.Poll().empty());  // More of its bytes may follow.
  EXPECT_EQ(collector.Poll().size(), 1U);
  EXPECT_TRUE(collector.Poll().empty());
  EXPECT_EQ(collector.progress().latest_test, "Suite.Name");
  EXPECT_EQ(collector.UnfinishedProcesses(), std::vector{4321});

  process.Add(Type::kRepeat, Number(Tag::kId, 7) + Number(Tag::kCount, 9) +
                                 RangeField(Tag::kOverlap, {FakeProcess::Global(0), 24}));
  process.End();
  AppendTo(file, process.bytes().substr(written));
  AppendTo(folder + "/2.records", process.bytes());
  EXPECT_EQ(collector.Poll().size(), 1U);
  EXPECT_TRUE(collector.UnfinishedProcesses().empty());
  const Report report = collector.Finish();
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].count, 18U);
  EXPECT_EQ(report.checked.processes, 2U);
  EXPECT_TRUE(Has(TextOf(report), "24 bytes in common, at offset 0 of global 'global0'"));
}

TEST(Collector, NothingCheckedIsNoVerdict) {
  const Report report = Collector(NewFolder()).Finish();
  EXPECT_EQ(ExitStatus(report), kExitNoVerdict);
  EXPECT_TRUE(Has(TextOf(report), "no instrumented code ran and no ITT notification arrived"));
}

TEST(Records, ACutFileIsNeverAPassAndKeepsItsWholeRecords) {
  FakeProcess clean;
  clean.End();
  EXPECT_EQ(ExitStatus(clean.Decode()), 0);
  for (size_t size = 0; size < clean.bytes().size(); ++size) {
    EXPECT_EQ(ExitStatus(clean.Decode(clean.bytes().substr(0, size))), kExitNoVerdict) << size;
  }
  EXPECT_EQ(ExitStatus(clean.Decode(clean.bytes() + "\x05")), kExitNoVerdict);
  clean.Add(Type::kResumed, "");
  EXPECT_EQ(ExitStatus(clean.Decode()), kExitNoVerdict);
  clean.AddRace({In("f")}, {In("g")});
  const Report report = clean.Decode(clean.bytes() + "\x05\x40half");
  EXPECT_EQ(ExitStatus(report), kExitFindings);
  EXPECT_TRUE(Has(TextOf(report), "cut off"));
}

TEST(Records, WhatCannotBeReadIsNamed) {
  FakeProcess process;
  process.End();
  const auto text = [&](const std::string& bytes) {
    const Report report = process.Decode(bytes);
    EXPECT_EQ(ExitStatus(report), kExitNoVerdict);
    return TextOf(report);
  };
  EXPECT_TRUE(Has(text("something else"), "no record file"));
  EXPECT_TRUE(Has(text("racegate-records\n\x02"), "another release"));
  EXPECT_TRUE(Has(text(process.bytes() + "\x05\xff\xff\xff\xff\x0f"), "larger than 16 MiB"));
  EXPECT_TRUE(Has(text(process.bytes() + std::string(4096, '\0')), "damaged"));
  EXPECT_TRUE(Has(text(process.bytes() + "\x05\x02\x02\x01"), "damaged"));
  EXPECT_TRUE(Has(text(process.bytes() + "\x7f\x02\x02\x01"), "damaged"));
}

TEST(Records, DamagedInputsBreakNoInvariant) {
  const std::string whole = SampleProcess().bytes();
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    std::string bytes = whole;
    for (int i = 0; i <= round % 4; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    Exercise("records", bytes);
  }
  std::error_code none_yet;
  for (const auto& input : std::filesystem::directory_iterator("reports/fuzz/inputs", none_yet)) {
    Exercise(input.path().stem().string(), llvm::cantFail(ReadFile(input.path(), 1 << 20)));
  }
}

TEST(Stacks, KeepOnlyTheInterceptedCallOfTheRuntime) {
  FakeProcess process;
  process.AddRace({RuntimeFrame("racegate::Check()"), RuntimeFrame("memcpy"), In("f"),
                   RuntimeFrame("racegate::StartThread(void*)"), LibraryFrame("start_thread")},
                  {RuntimeFrame("__racegate_range"), In("g")});
  const Report report = process.Decode();
  const Race& race = report.findings[0].occurrences[0].race.value();
  std::string names;
  for (const Stack& stack : {race.earlier.stack, race.later.stack}) {
    for (const SharedFrame& frame : stack.frames()) names += frame->function + " ";
  }
  EXPECT_EQ(names, "memcpy f start_thread g ");
}

TEST(Stacks, NameGeneratedCode) {
  FakeProcess process;
  process.Add(Type::kStack, Number(Tag::kId, 50) + Packed(Tag::kFrames, {0x7000011}));
  process.Add(Type::kJitMethod, Number(Tag::kBegin, 0x7000000) + Number(Tag::kEnd, 0x7000100) +
                                    Bytes(Tag::kName, "jit_gemm"));
  process.Add(Type::kLoss, Bytes(Tag::kText, "lost") + Number(Tag::kStack, 50));
  EXPECT_TRUE(Has(TextOf(process.Decode()), "#0 jit_gemm  generated code+0x10"));
}

TEST(Unseen, IsExcusedOnlyByANearNotification) {
  const auto status = [](const std::vector<Frame>& notifier) {
    FakeProcess process;
    process.Add(Type::kUnseen, process.At({In("Store"), In("Run"), In("main")}));
    process.Add(Type::kNotifiedSite, process.At(notifier));
    process.End();
    return ExitStatus(process.Decode());
  };
  EXPECT_EQ(status({In("Store"), In("Run"), In("main")}), 0);
  EXPECT_EQ(status({In("Run"), In("main")}), 0);
  EXPECT_EQ(status({In("Describe"), In("Store"), In("Run")}), 0);
  EXPECT_EQ(status({In("Sibling"), In("Run"), In("main")}), kExitNoVerdict);
  EXPECT_EQ(status({In("main")}), kExitNoVerdict);
}

TEST(Fingerprint, IsThePairOfStatements) {
  FakeProcess process;
  process.AddRace({In("f")}, {In("g")});
  process.AddRace({LibraryFrame("std::fill"), In("g"), In("caller")}, {UserFrame("f", "a.cc", 99)},
                  Choice(Tag::kRelation, Relation::kOrderedBySchedule));
  process.End();
  EXPECT_EQ(process.Decode().findings.size(), 1U);
  // Baselines in users' repositories hold these values.
  EXPECT_EQ(process.Decode().findings[0].fingerprint, "b97bfe4ace94c378");
  EXPECT_EQ(process.Decode().findings[0].occurrences[0].version1_fingerprint, "a523e39e13a3ac5c");
  process.AddRace({In("f")}, {In("f")});
  process.AddRace({In("g")}, {In("g")});
  std::vector<Finding> findings = process.Decode().findings;
  EXPECT_EQ(findings.size(), 1U);
  SplitIntoPairs(findings);
  EXPECT_EQ(findings.size(), 3U);
}

TEST(Fingerprint, SeesPastAHomeMadeLockClass) {
  FakeProcess process;
  const auto add = [&](uint64_t a, uint64_t b, const char* first, const char* second) {
    const std::string edge = process.EdgeField(1, a, b, "", first);
    process.Add(Type::kLockCycle, edge + process.EdgeField(2, b, a, "", second));
  };
  process.End();
  add(0x5000000, 0x5000100, "Insert", "Evict");
  add(0x6000000, 0x6000100, "Evict", "Insert");
  EXPECT_EQ(process.Decode().findings.size(), 1U);
  add(0x5000000, 0x5000100, "Insert", "Clear");
  EXPECT_EQ(process.Decode().findings.size(), 2U);
}

TEST(TestName, ComesFromATestBodyFrame) {
  const auto derive = [](const std::string& function, const char* scope) {
    Frame frame = In(function);
    frame.scope = scope;
    const TestName test =
        TestOnStack(Stack({std::make_shared<const Frame>(frame)})).value_or(TestName());
    return test.name + " " + test.filter;
  };
  EXPECT_EQ(derive("n::Pool_Runs_Test::TestBody()::$_0::operator()() const", ""),
            "Pool.Runs Pool.Runs");
  EXPECT_EQ(derive("My_Pool_Runs_Test::TestBody()", "TEST(My_Pool,Runs){"),
            "My_Pool.Runs My_Pool.Runs");
  EXPECT_EQ(derive("My_Pool_Runs_Test::TestBody()", ""), "My.Pool_Runs My?Pool?Runs");
  EXPECT_EQ(derive("Pool_Runs_Test::TestBody()", "TEST_P(Pool,Runs){"), "Pool.Runs *Pool.Runs/*");
  EXPECT_EQ(derive("Pool_Runs_Test<n::T>::TestBody()", "TYPED_TEST(Pool,Runs){"),
            "Pool.Runs Pool/*.Runs");
  EXPECT_EQ(derive("Runner::TestBody()", ""), " ");
}

TEST(TestName, GivesAQuotedCommand) {
  const Process process{
      "/my dir/it's", {"x", "--gtest_filter=*", "--gtest_output=xml", "$(a)", "\x1b"}, ""};
  EXPECT_EQ(RerunCommand(process, std::vector{RecordedTest(process, "A/B.c-d")}),
            R"('/my dir/it'\''s' '$(a)' $'\x1b' '--gtest_filter=A/B.c?d')");
}

}  // namespace
}  // namespace racegate::reports
