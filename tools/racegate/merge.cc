// racegate report and racegate baseline: the subcommands that read result folders.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/policy/baseline.h"
#include "reports/policy/gate.h"
#include "reports/policy/hiding.h"
#include "reports/results.h"
#include "reports/writers/text_writer.h"
#include "reports/writers/writers.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/options.h"
#include "tools/racegate/policy_options.h"
#include "tools/racegate/subcommands.h"
#include "tools/racegate/terminal.h"

namespace racegate::command {
namespace {

using Writer = void (*)(const reports::Report&, llvm::raw_ostream&);

// In CI, standard output is a log, which is cut off past a few megabytes.
constexpr size_t kMostFindingsInALog = 1000;

void WriteText(const reports::Report& report, llvm::raw_ostream& out) {
  reports::TextOptions options;
  const bool to_file = &out != &llvm::outs();
  options.color = !to_file && WantsColor(STDOUT_FILENO);
  if (!out.is_displayed()) options.most_findings = to_file ? SIZE_MAX : kMostFindingsInALog;
  reports::TextWriter(out, options).WriteReport(report);
}

struct Format {
  std::string_view name;
  Writer write;
};

constexpr Format kFormats[] = {{"text", WriteText},
                               {"json", reports::WriteJson},
                               {"sarif", reports::WriteSarif},
                               {"junit", reports::WriteJunit},
                               {"html", reports::WriteHtml},
                               {"lcov", reports::WriteLcov}};

Option::Setter SetFormat(Writer& target) {
  return [&target](const std::string& name) -> llvm::Error {
    const Format* format =
        std::ranges::find(kFormats, llvm::StringRef(name).lower(), &Format::name);
    if (format == std::end(kFormats)) {
      return Failure("needs text, json, sarif, junit, html or lcov, not '" + name + "'");
    }
    target = format->write;
    return llvm::Error::success();
  };
}

llvm::Error WriteAndClose(const reports::Report& report, Writer write, llvm::raw_fd_ostream& out) {
  write(report, out);
  out.close();
  const std::error_code error = out.error();
  out.clear_error();
  return llvm::errorCodeToError(error);
}

// A file is replaced in one step, so that a full disk cannot cut a baseline short. A new one is
// private, as the results are. Anything else, such as a link or a pipe, is written through.
llvm::Error WriteFile(const reports::Report& report, Writer write, const std::string& path) {
  namespace fs = llvm::sys::fs;
  constexpr unsigned kPrivate = S_IRUSR | S_IWUSR;
  fs::file_status existing;
  const bool is_new = static_cast<bool>(fs::status(path, existing, /*follow=*/false));
  int descriptor = -1;
  if (!is_new && !fs::is_regular_file(existing)) {
    if (const auto error =
            fs::openFileForWrite(path, descriptor, fs::CD_CreateAlways, fs::OF_None, kPrivate)) {
      return llvm::errorCodeToError(error);
    }
    llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
    return WriteAndClose(report, write, out);
  }
  std::string draft = path + ".XXXXXX";
  descriptor = mkstemp(draft.data());
  if (descriptor < 0) return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  if (!is_new) std::ignore = fs::setPermissions(descriptor, existing.permissions());
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  llvm::Error error = WriteAndClose(report, write, out);
  if (!error) error = llvm::errorCodeToError(fs::rename(draft, path));
  if (error) unlink(draft.c_str());
  return error;
}

// What both subcommands take: folders, a policy and a place to write.
class Merge {
 public:
  // Nothing, after --help or --version.
  llvm::Expected<std::optional<reports::Report>> Load(Syntax syntax, const Words& arguments) {
    syntax.operands = " DIR...";
    syntax.options.push_back(
        {"output", "FILE", "write to FILE, not to standard output", SetText(output_), 'o'});
    PolicyOptions policy_options;
    policy_options.AddTo(syntax);
    auto parsed = ParseOptions(syntax, arguments);
    if (!parsed) return parsed.takeError();
    const std::optional<Words>& folders = *parsed;
    if (!folders) return std::nullopt;
    if (folders->empty()) return Failure("name at least one result folder of racegate run --out");
    llvm::Expected<reports::Policy> policy = policy_options.Load();
    if (!policy) return policy.takeError();
    llvm::Expected<reports::Report> report = reports::LoadResults(*folders);
    if (report) reports::ApplyPolicy(*policy, *report);
    return report;
  }

  llvm::Error Write(const reports::Report& report, Writer write) const {
    if (output_.empty() || output_ == "-") {
      write(report, llvm::outs());
    } else if (llvm::Error error = WriteFile(report, write, output_)) {
      return Failure("cannot write " + output_ + ": " + llvm::toString(std::move(error)));
    }
    return llvm::Error::success();
  }

 private:
  std::string output_;
};

}  // namespace

llvm::Expected<int> MergeReports(const Installation& /*installation*/, const Words& arguments) {
  Writer write = WriteText;
  Merge merge;
  auto loaded = merge.Load(
      {.name = "report",
       .about = "Merges the result folders in or below each DIR, and exits as racegate run does.",
       .options = {{"format", "FORMAT", "text (the default), json, sarif, junit, html or lcov",
                    SetFormat(write)}}},
      arguments);
  if (!loaded) return loaded.takeError();
  const std::optional<reports::Report>& report = *loaded;
  if (!report) return 0;
  if (llvm::Error error = merge.Write(*report, write)) return error;
  return reports::ExitStatus(*report);
}

llvm::Expected<int> RecordBaseline(const Installation& /*installation*/, const Words& arguments) {
  Merge merge;
  auto loaded = merge.Load(
      {.name = "baseline",
       .about = "Records the findings of the result folders in or below each DIR, for --baseline.",
       .options = {}},
      arguments);
  if (!loaded) return loaded.takeError();
  const std::optional<reports::Report>& report = *loaded;
  if (!report) return 0;
  if (report->checked.processes == 0) {
    llvm::errs() << "racegate: nothing was checked in these results, so no baseline was written\n";
    return reports::kExitNoVerdict;
  }
  if (llvm::Error error = merge.Write(*report, reports::WriteBaseline)) return error;
  if (llvm::is_contained(llvm::map_range(report->findings, std::mem_fn(&reports::Finding::status)),
                         reports::Status::kNoVerdict)) {
    llvm::errs() << "racegate: these results have gaps, so the baseline may lack findings; see "
                    "racegate report\n";
    return reports::kExitNoVerdict;
  }
  if (llvm::any_of(report->runs, [](const reports::Run& run) { return run.status != 0; })) {
    llvm::errs() << "racegate: a command failed; if it ended early, the baseline lacks findings\n";
  }
  if (std::ranges::none_of(report->runs, &reports::Run::every_statement) &&
      llvm::any_of(report->findings, [](const reports::Finding& finding) {
        return finding.status == reports::Status::kFailing &&
               llvm::any_of(finding.occurrences, reports::HasStandIn);
      })) {
    llvm::errs() << "racegate: a racing statement may have stood in for others, which a run with "
                    "this baseline would find; racegate run --every-statement names them all\n";
  }
  if (report->runs.size() == 1 && !report->runs.front().explored && !report->findings.empty()) {
    llvm::errs()
        << "racegate: these results are of one schedule, and an old race that it hid would "
           "fail the gate; add the results of racegate run --explore N\n";
  }
  return 0;
}

}  // namespace racegate::command
