#include "reports/fuzz/targets.h"

#include <string>

#include "llvm/Support/ErrorHandling.h"
#include "reports/findings/merge.h"
#include "reports/policy/gate.h"
#include "reports/readers/json_reader.h"
#include "reports/testing/fake_process.h"
#include "reports/text/escape.h"
#include "reports/writers/text_writer.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

void Check(bool holds, const char* invariant) {
  if (!holds) llvm::report_fatal_error(invariant);
}

const FakeProcess& Sample() {
  static const FakeProcess process = SampleProcess();
  return process;
}

template <typename Writer>
std::string Written(const Report& report, Writer writer) {
  std::string text;
  llvm::raw_string_ostream out(text);
  writer(report, out);
  return text;
}

void WriteEveryFormat(Report report, const Policy& policy) {
  ApplyPolicy(policy, report);
  const std::string json =
      Written(report, [](const Report& all, auto& out) { WritePackedJson(all, out, /*page=*/2); });
  const std::optional<Report> again = llvm::expectedToOptional(ParseReport(json));
  Check(again && ExitStatus(*again) == ExitStatus(report), "a report reads back with its verdict");
  Check(llvm::expectedToOptional(ParseBaseline(Written(report, WriteBaseline), "")).has_value(),
        "a baseline reads back");
  const std::string text =
      Written(report, [](const Report& all, auto& out) { TextWriter(out, {}).WriteReport(all); }) +
      Written(report, WriteJunit) + Written(report, WriteHtml) + Written(report, WriteSarif);
  Check(text.find('\x1b') == std::string::npos && ValidText(text) == text, "text stays text");
}

}  // namespace

void Exercise(std::string_view format, std::string_view input) {
  static const Report sample = Sample().Decode();
  Policy policy;
  if (format == "records") {
    WriteEveryFormat(Sample().Decode(input), policy);
  } else if (format == "json") {
    if (std::optional<Report> report = llvm::expectedToOptional(ParseReport(input))) {
      Merger merger;
      merger.Add(std::move(*report));
      WriteEveryFormat(merger.Finish(), policy);
    }
  } else {
    if (format == "supp") {
      policy.suppressions.emplace(
          llvm::expectedToOptional(ParseSuppressions(input, "file")).value_or(Suppressions()));
    } else {
      Check(format == "baseline", "the format is known");
      policy.baseline = llvm::expectedToOptional(ParseBaseline(input, "file"));
    }
    Report report = sample;
    ApplyPolicy(policy, report);
    Check(report.findings.size() == sample.findings.size(), "a policy drops no finding");
  }
}

}  // namespace racegate::reports
