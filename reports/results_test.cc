#include "reports/results.h"

#include "reports/gate.h"
#include "reports/json_reader.h"
#include "reports/testing/checks.h"
#include "reports/testing/fake_process.h"
#include "reports/writers.h"

namespace racegate::reports {
namespace {

std::string JsonOf(const Report& report) {
  std::string json;
  llvm::raw_string_ostream out(json);
  WriteJson(report, out);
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

TEST(Results, ShardsKeepTheirVerdicts) {
  Report suppressed = SampleProcess().Decode();
  ApplyPolicy({Suppressions{{"race", "*"}, {"deadlock", "*"}, {"mutex", "*"}}, {}, false, {}},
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
  AppendTo(later + "/report.json", R"({"tool": "racegate", "version": 2})");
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

TEST(Results, VersionOneStillOpens) {
  const Report report = llvm::cantFail(ParseReport(R"({"tool": "racegate", "version": 1,
    "findings": [{"kind": "race", "status": "failing", "fingerprint": "0123456789abcdef", "new": 1,
                  "occurrences": [{"race": {"later": {"kind": "write", "stack": 0}}}]}],
    "gaps": [], "notes": [], "checked": {"processes": 1}, "runs": [],
    "stacks": [[0]], "frames": [{"function": "f", "file": "a.cc", "line": 3}]})"));
  EXPECT_TRUE(Has(TextOf(report), "#0 f  a.cc:3"));
}

}  // namespace
}  // namespace racegate::reports
