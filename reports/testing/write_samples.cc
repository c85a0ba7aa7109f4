// Writes sample files into a folder, for the tests that check formats with outside tools, and as
// seeds for the fuzzers.
//
//   write_samples FOLDER

#include <string>

#include "llvm/Support/raw_ostream.h"
#include "reports/policy/gate.h"
#include "reports/testing/fake_process.h"
#include "reports/writers/text_writer.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

void WriteAll(const FakeProcess& process, const std::string& stem) {
  Report report = process.Decode();
  report.runs.push_back({{"/opt/suite"}, 0});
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

void WriteSamples(const std::string& folder) {
  WriteAll(SampleProcess(), folder + "/sample");
  WriteAll(SampleProcess(kAwkwardName), folder + "/awkward");
  FakeProcess clean;
  clean.End();
  WriteAll(clean, folder + "/clean");
}

}  // namespace
}  // namespace racegate::reports

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  racegate::reports::WriteSamples(argv[1]);
  return 0;
}
