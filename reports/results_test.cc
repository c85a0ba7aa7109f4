#include "reports/results.h"

#include "reports/findings/merge.h"
#include "reports/policy/gate.h"
#include "reports/readers/json_reader.h"
#include "reports/testing/checks.h"
#include "reports/testing/fake_process.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

std::string JsonOf(const Report& report) {
  std::string json;
  llvm::raw_string_ostream out(json);
  WriteJson(report, out);
  return json;
}

std::string PackedJsonOf(const Report& report, size_t page) {
  std::string json;
  llvm::raw_string_ostream out(json);
  WritePackedJson(report, out, page);
  return json;
}

std::string Saved(const std::string& name, const Report& report) {
  std::string folder = NewFolder(name);
  llvm::cantFail(SaveResults(report, folder));
  return folder;
}

Report Clean() {
  FakeProcess process;
  process.End();
  return process.Decode();
}

Report Load(const std::vector<std::string>& folders) {
  return llvm::cantFail(LoadResults(folders));
}

TEST(Results, ReadBackAsTheyWereWritten) {
  const Report report = SampleProcess(kAwkwardName).Decode();
  const std::string folder = Saved("100% é", report);
  const std::string file = folder + "/report.json";
  EXPECT_EQ(JsonOf(Load({folder})), JsonOf(report));
  EXPECT_EQ(TextOf(Load({folder})), TextOf(report));
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms{0600});
  EXPECT_TRUE(IsReportFile(file));
  AppendTo(folder + "/other.json", "{}");
  EXPECT_FALSE(IsReportFile(folder + "/other.json"));
  EXPECT_TRUE(Has(llvm::toString(SaveResults(report, folder + "/absent")), "cannot write"));
}

TEST(Results, MergeInAnyOrderAndFromAParentFolder) {
  const std::string parent = NewFolder("all");
  const std::string a = Saved("all/a", SampleProcess().Decode());
  const std::string b = Saved("all/deep/b", SampleProcess().Decode());
  const std::string c = Saved("all/c", SampleProcess("x").Decode());
  std::filesystem::create_directory_symlink(parent, parent + "/loop");
  const Report report = Load({a, b, c});
  EXPECT_EQ(report.checked.processes, 3U);
  EXPECT_EQ(report.findings[0].count, 128U);
  EXPECT_EQ(JsonOf(Load({c, b, a, a + "/."})), JsonOf(report));
  EXPECT_EQ(JsonOf(Load({parent})), JsonOf(report));
}

TEST(Results, AReportHidesNoneBelowIt) {
  const std::string top = Saved("top", Clean());
  EXPECT_EQ(ExitStatus(Load({top})), 0);
  Saved("top/arm/shard", SampleProcess().Decode());
  EXPECT_EQ(ExitStatus(Load({top})), kExitFindings);
}

TEST(Results, ThoseThatBazelLeftZippedAreAGap) {
  const std::string logs = Saved("logs", Clean());
  AppendTo(NewFolder("logs/other") + "/outputs.zip", "PK\3\4 picture.png");
  EXPECT_EQ(ExitStatus(Load({logs})), 0);
  AppendTo(NewFolder("logs/test") + "/outputs.zip", "PK\3\4 racegate/report.json");
  EXPECT_EQ(ExitStatus(Load({logs})), kExitNoVerdict);
  Saved("logs/test/racegate", Clean());
  EXPECT_EQ(ExitStatus(Load({logs})), 0);
}

TEST(Results, PackingLosesNothing) {
  Merger merger;
  for (const char* name : {"", "", "", "x", "y"}) merger.Add(SampleProcess(name).Decode());
  const Report report = merger.Finish();
  for (const size_t page : {1, 2, 3, 7}) {
    const std::string json = PackedJsonOf(report, page);
    EXPECT_TRUE(Has(json, "\"zlib\""));
    const std::string folder = NewFolder("packed");
    AppendTo(folder + "/report.json", "\xef\xbb\xbf" + json);
    EXPECT_EQ(JsonOf(Load({folder})), JsonOf(report)) << page;
  }
}

TEST(Results, ADamagedOrOversizedPageIsRefused) {
  const auto error = [](const std::string& after, const std::string& inserted) {
    std::string json = PackedJsonOf(SampleProcess().Decode(), 1);
    json.insert(json.find(after, json.find("\"packed\"")) + after.size(), inserted);
    return ErrorOf(ParseReport(json));
  };
  EXPECT_EQ(error("\"zlib\": \"", ""), "");
  EXPECT_TRUE(Has(error("\"zlib\": \"", "!"), "page is damaged"));
  EXPECT_TRUE(Has(error("\"zlib\": \"", "AAAA"), "page is damaged"));
  EXPECT_TRUE(Has(error("\"size\": ", "99999999"), "limit"));
}

TEST(Results, ShardsKeepTheirVerdicts) {
  Report suppressed = SampleProcess().Decode();
  ApplyPolicy({Suppressor({{"race", "*"}, {"deadlock", "*"}, {"mutex", "*"}}), {}, false, {}, {}},
              suppressed);
  const std::string passed = Saved("passed", suppressed);
  Report merged = Load({passed, Saved("clean", Clean())});
  ApplyPolicy({}, merged);
  EXPECT_EQ(ExitStatus(merged), 0);
  EXPECT_EQ(ExitStatus(Load({passed, Saved("raw", SampleProcess().Decode())})), kExitFindings);
  Report crashed = Clean();
  crashed.runs.push_back({{"suite"}, 134});
  EXPECT_EQ(ExitStatus(Load({passed, Saved("crashed", crashed)})), 134);
}

TEST(Results, AnEmptyMissingOrCutFolderIsNeverAPass) {
  const std::string clean = Saved("clean", Clean());
  EXPECT_EQ(ExitStatus(Load({clean})), 0);
  EXPECT_EQ(ExitStatus(Load({clean, NewFolder("empty")})), kExitNoVerdict);
  EXPECT_TRUE(Has(ErrorOf(LoadResults({clean, clean + "/absent"})), "no such folder"));
  const std::string json = JsonOf(Clean());
  for (const std::string& damaged :
       {json.substr(0, json.size() - 3), std::string(), std::string("{}"),
        std::string(1 << 20, '['), std::string(R"({"tool": "racegate", "version": 1})")}) {
    const std::string folder = NewFolder("damaged");
    AppendTo(folder + "/report.json", damaged);
    EXPECT_EQ(ExitStatus(Load({clean, folder})), kExitNoVerdict);
  }
  const std::string later = NewFolder("later");
  AppendTo(later + "/report.json", R"({"tool": "racegate", "version": 3})");
  EXPECT_TRUE(Has(ErrorOf(LoadResults({later})), "use a later racegate"));
}

TEST(Results, RawRecordsLoadEvenIfTheBinaryIsGone) {
  const std::string folder = NewFolder();
  AppendTo(folder + "/1.records", SampleProcess().bytes());
  const Report report = Load({folder});
  EXPECT_EQ(ExitStatus(report), kExitFindings);
  EXPECT_TRUE(Has(TextOf(report), "suite was rebuilt or removed after it ran"));
  EXPECT_TRUE(Has(TextOf(report), "suite+0x10"));
}

TEST(Results, AVersionMayGainFields) {
  const Report report = llvm::cantFail(ParseReport(R"({"tool": "racegate", "version": 1,
    "findings": [{"kind": "race", "status": "failing", "fingerprint": "0123456789abcdef", "new": 1,
                  "occurrences": [{"race": {"later": {"kind": "write", "stack": 0}}}]}],
    "gaps": [], "notes": [], "checked": {"processes": 1}, "runs": [],
    "stacks": [[0]], "frames": [{"function": "f", "file": "a.cc", "line": 3}]})"));
  EXPECT_TRUE(Has(TextOf(report), "#0 f  a.cc:3"));
}

}  // namespace
}  // namespace racegate::reports
