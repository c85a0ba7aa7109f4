// Writes sample files into a folder, for the tests that check formats with outside tools, and as
// seeds for the fuzzers.
//
//   write_samples FOLDER

#include <string>

#include "llvm/Support/raw_ostream.h"
#include "reports/findings/fingerprint.h"
#include "reports/policy/gate.h"
#include "reports/testing/fake_process.h"
#include "reports/writers/text_writer.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

void WriteAll(const FakeProcess& process, const std::string& stem, int status = 0) {
  Report report = process.Decode();
  report.runs.push_back({{"/opt/suite"}, status});
  report.parallel_coverage = {
      {"", "kernels/pooling.cc", "Pool(int)", "suite", true, {7, 9}, {12}},
      {"", "kernels/pooling.cc", "Configure()", "suite", false, {}, {20, 22}}};
  for (const auto& [kernel, totals] : report.checked.kernels)
    report.parallel_coverage.insert(
        {kernel, "kernels/pooling.cc", "Pool(int)", "suite", true, {7}, {}});
  ApplyPolicy({Suppressor({{"race", "NeverCalled"}}),
               llvm::cantFail(ParseBaseline("0123456789abcdef race gone", "")),
               false,
               {},
               {}},
              report);
  const auto write = [&](const char* suffix, const auto& writer) {
    std::error_code error;
    llvm::raw_fd_ostream out(stem + suffix, error);
    writer(report, out);
  };
  write(".json", WriteJson);
  write(".packed.json", [](const Report& all, auto& out) { WritePackedJson(all, out, 1); });
  write(".sarif", WriteSarif);
  write(".xml", WriteJunit);
  write(".html", WriteHtml);
  write(".baseline", WriteBaseline);
  write(".txt", [](const Report& all, auto& out) { TextWriter(out, {}).WriteReport(all); });
  write(".records", [&](const Report& /*unused*/, auto& out) { out << process.bytes(); });
  write(".supp", [](const Report& all, auto& out) {
    for (const Finding& finding : all.findings) out << SuggestSuppression(finding) << "\n";
  });
}

// Long names that differ only at their ends, long cycles, and a command with repeated spaces.
FakeProcess LargeProcess() {
  FakeProcess process({"/opt/suite", "two  spaces"});
  for (const uint64_t size : {12, 140}) {
    const auto lock = [&](uint64_t i, const char* role) {
      const std::string name = "größenänderung::Zwischenspeicher::Sperre für Kachel " +
                               std::to_string(size) + "/" + std::to_string(i % size);
      return LockField(0x5000000 + (size * 1000 + i % size) * 64,
                       Bytes(Tag::kName, name) +
                           process.At({UserFrame(role + name, "tiles.cc", i + 1, "Lock();")}));
    };
    std::string edges;
    for (uint64_t i = 0; i < size; ++i) {
      const std::string held = lock(i, "Hold ");
      edges += Bytes(Tag::kEdge, ThreadField(i + 1) + held + lock(i + 1, "Take "));
    }
    process.Add(Type::kLockCycle, edges);
  }
  std::string name = "Cache<int>";
  for (int i = 0; i < 5; ++i) name = "Cache<std::pair<" + name + ", " + name + ">>";
  const std::string buffer = Bytes(Tag::kName, name + "::table") +
                             Number(Tag::kAddress, 0x6000000) + Number(Tag::kSize, 4) +
                             Packed(Tag::kShape, {56, 56, 3}) + Packed(Tag::kStrides, {672, 12, 4});
  std::string race =
      RangeField(Tag::kOverlap, {0x6000000 + 18'816, 16}) +
      Bytes(Tag::kObject, Choice(Tag::kObjectKind, ObjectKind::kHeap) +
                              Number(Tag::kAddress, 0x6000000) + Number(Tag::kSize, 37'632) +
                              Bytes(Tag::kBuffer, buffer));
  for (const uint64_t thread : {1, 2}) {
    const Range rows = thread == 1 ? Range{0x6000000, 18'832} : Range{0x6000000 + 18'816, 18'816};
    race += Bytes(Tag::kAccess, Choice(Tag::kAccessKind, AccessKind::kWrite) + ThreadField(thread) +
                                    RangeField(Tag::kFootprint, rows) +
                                    process.At({UserFrame("Fill()", "fill.cc", 8, "*out++ = 0;")}));
  }
  process.Add(Type::kRace, race);
  process.End();
  return process;
}

void WriteExplored(const std::string& path) {
  const auto at = [](uint64_t thread, Operation operation, uint64_t line) {
    const auto frame =
        std::make_shared<const Frame>(UserFrame("Look()", "flags.cc", line, "flag = 1;"));
    return Whereabouts{{thread, thread == 2 ? "<b>worker</b>" : "", {}}, operation, Stack({frame})};
  };
  Occurrence occurrence;
  occurrence.failure = {"Flags.Meet", 134, {}};
  occurrence.schedule = {
      .token = "1-7-0-1-0.9.2",
      .processors = 7,
      .repeats = true,
      .steps = {{Departure::kHold, at(0, Operation::kAtomicStore, 12), at(2, Operation::kStart, 9)},
                {Departure::kStaleLoad, at(2, Operation::kAtomicLoad, 13),
                 at(1, Operation::kAtomicStore, 12), 0, 1}}};
  Report report;
  report.findings.push_back(MakeFinding(Kind::kFailure, std::move(occurrence), "test Flags.Meet"));
  std::error_code error;
  llvm::raw_fd_ostream out(path, error);
  WriteHtml(report, out);
}

void WriteSamples(const std::string& folder) {
  WriteAll(SampleProcess(), folder + "/sample");
  WriteAll(SampleProcess(kAwkwardName), folder + "/awkward");
  FakeProcess clean;
  clean.End();
  WriteAll(clean, folder + "/clean");
  WriteAll(clean, folder + "/failed", /*status=*/3);
  WriteAll(FakeProcess(), folder + "/cut");
  WriteAll(LargeProcess(), folder + "/large");
  WriteExplored(folder + "/explored.html");
}

}  // namespace
}  // namespace racegate::reports

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  racegate::reports::WriteSamples(argv[1]);
  return 0;
}
