#include "tools/racegate/assembly_jobs.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Support/raw_ostream.h"
#include "tools/racegate/capture.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/folders.h"

namespace racegate::command {
namespace {

// Each job is a line of quoted words. Among the other lines are the driver's diagnostics.
std::vector<Words> ReadJobs(llvm::StringRef plan) {
  std::vector<Words> jobs;
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  for (const llvm::StringRef line : llvm::split(plan, '\n')) {
    if (line.starts_with(" \"")) {
      llvm::SmallVector<const char*> words;
      llvm::cl::TokenizeGNUCommandLine(line, saver, words);
      jobs.emplace_back(words.begin(), words.end());
    } else if (line.contains("warning: ") || line.contains("error: ")) {
      llvm::errs() << line << "\n";
    }
  }
  return jobs;
}

// With -save-temps, compiled code passes through the assembler too.
bool AssemblesOneOf(const Words& job, const Words& inputs) {
  const auto name = std::ranges::find(job, "-main-file-name");
  return job.size() > 1 && job[1] == "-cc1as" && name < job.end() - 1 &&
         std::ranges::any_of(
             inputs,
             [&](const std::string& input) { return llvm::sys::path::filename(input) == name[1]; });
}

Words RewriteJob(const Installation& installation, const Words& job, const std::string& output) {
  Words rewrite = {installation.Assembler(), "-o", output, job.back()};
  for (size_t i = 0; i + 1 < job.size(); ++i) {
    if (job[i] == "-triple") {
      rewrite.push_back("--target=" + job[++i]);
    } else if (job[i] == "-defsym" || job[i] == "--defsym") {
      Append(rewrite, {"--defsym", job[++i]});
    } else if (llvm::StringRef option = job[i]; option.starts_with("-fdebug-compilation-dir=") ||
                                                option.starts_with("-fdebug-prefix-map=")) {
      rewrite.push_back("-" + option.drop_front(sizeof "-fdebug").str());
    } else if (job[i].starts_with("-I")) {
      Append(rewrite, {"-I", job[i] == "-I" ? job[++i] : job[i].substr(2)});
    }
  }
  return rewrite;
}

// Errors and warnings are to show the text as it was written. A pipe can be read only once.
llvm::Expected<int> ShowDiagnostics(Words job, const std::string& scratch_file) {
  const auto output = std::ranges::find(job, "-o");
  if (output >= job.end() - 1 || !llvm::sys::fs::is_regular_file(job.back())) return 0;
  output[1] = scratch_file;
  return RunJob(job);
}

}  // namespace

llvm::Expected<int> BuildWithAssembly(const Installation& installation, Words command,
                                      const Words& assembly_inputs) {
  if (llvm::Error error = RequirePart(installation.Assembler())) return error;
  auto folder = TemporaryFolder::Create("jobs-");
  if (!folder) return folder.takeError();
  setenv("TMPDIR", (*folder)->path().c_str(), 1);

  command.insert(command.begin() + 1, "-###");
  const Captured plan = Capture(command);
  if (plan.status < 0) return Failure(command[0] + " failed: " + plan.output);
  std::vector<Words> jobs = ReadJobs(plan.output);
  if (plan.status != 0) return plan.status;

  const std::string rewritten = (*folder)->path() + "/instrumented.s";
  for (Words& job : jobs) {
    if (AssemblesOneOf(job, assembly_inputs)) {
      llvm::Expected<int> status = ShowDiagnostics(job, (*folder)->path() + "/plain.o");
      if (status && *status == 0) status = RunJob(RewriteJob(installation, job, rewritten));
      if (!status || *status != 0) return status;
      job.back() = rewritten;
      job.emplace_back("-massembler-no-warn");
    }
    llvm::Expected<int> status = RunJob(job);
    if (!status || *status != 0) return status;
  }
  return 0;
}

}  // namespace racegate::command
