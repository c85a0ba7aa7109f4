#include "tools/racegate/patch_server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "analyzer/patching/module_image.h"
#include "analyzer/patching/plan.h"
#include "analyzer/records/libraries.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/BuildID.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/patch_cache.h"
#include "tools/racegate/serving.h"

namespace racegate::command {
namespace {

using records::PatchQuestion;

// The checks themselves run on these.
constexpr const char* kUsedByRuntime[] = {"libc.so.6", "libpthread.so.0", "libdl.so.2",
                                          "ld-linux-aarch64.so.1", "libracegate_rt.so"};

std::optional<std::string> Receive(int peer, size_t size) {
  std::string bytes(size, '\0');
  const bool whole =
      size == 0 || recv(peer, bytes.data(), size, MSG_WAITALL) == static_cast<ssize_t>(size);
  return whole ? std::optional(std::move(bytes)) : std::nullopt;
}

void Send(int peer, std::string_view bytes) {
  for (ssize_t sent = 1; !bytes.empty() && sent > 0;) {
    sent = send(peer, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent > 0) bytes.remove_prefix(sent);
  }
}

bool IsWellFormed(const PatchQuestion& question) {
  const auto [begin, end] = question.window;
  return question.path_size <= PATH_MAX && question.build_id_size <= PATH_MAX && begin <= end &&
         end - begin <= records::kMostWindowBytes &&
         (begin | end) % records::kInstructionBytes == 0 && (question.path_size != 0 || end != 0);
}

}  // namespace

PatchServer::PatchServer(Words checked, Words trusted)
    : checked_(std::move(checked)), trusted_(std::move(trusted)) {}

llvm::Error PatchServer::Start(const std::string& record_folder) {
  for (const char* library : kUsedByRuntime) {
    const std::string entry = reports::FindEntry(checked_, {library, "", "", ""});
    if (!entry.empty())
      return Failure("--check " + entry + ": racegate's own checks run on " + library);
  }
  if (!checked_.empty()) {
    const std::string path = record_folder + "/" + records::kPatchesSystemFile;
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return SystemFailure("cannot create " + path);
    close(file);
  }
  // Without a socket nothing is patched, and each process reports the gaps that follow.
  listener_ = ListenIn(record_folder, records::kPatchSocket, SOCK_STREAM);
  if (listener_ >= 0) thread_ = StartServing(listener_, [this](int peer) { Answer(peer); });
  return llvm::Error::success();
}

void PatchServer::Stop() {
  if (listener_ < 0) return;
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(std::exchange(listener_, -1));
}

void PatchServer::Finish(reports::Report& report) {
  Stop();
  for (const std::string& library : checked_) {
    if (found_.contains(library)) continue;
    reports::AddLoss(report, library +
                                 " was to be checked, and no AArch64 process loaded or linked "
                                 "uninstrumented code of that name.");
  }
}

void PatchServer::Answer(int peer) {
  const std::optional<std::string> head = Receive(peer, sizeof(PatchQuestion));
  if (!head) return;
  PatchQuestion question{};
  std::memcpy(&question, head->data(), sizeof question);
  if (!IsWellFormed(question)) return;
  if (question.path_size == 0) {
    if (const auto bytes = Receive(peer, question.window.end - question.window.begin))
      Send(peer, PlanGenerated(question, *bytes));
    return;
  }
  const std::optional<std::string> path = Receive(peer, question.path_size);
  const std::optional<std::string> build_id = Receive(peer, question.build_id_size);
  if (!path || !build_id) return;
  llvm::Expected<std::string> plan = PlanModule(question, *path, *build_id);
  Send(peer, plan ? *plan : patching::Refusal(llvm::toString(plan.takeError())));
}

bool PatchServer::Selects(const reports::UncheckedCode& code, bool is_system) {
  bool is_checked = false;
  for (const std::string& library : checked_) {
    // A program's name does not stand for the system's objects that are linked into it.
    const bool names_part =
        !code.object.empty() && !reports::FindEntry({library}, {code.module, "", "", ""}).empty();
    if (reports::FindEntry({library}, code).empty() || (is_system && names_part)) continue;
    found_.insert(library);
    is_checked = true;
  }
  return (is_checked || !is_system) && reports::FindEntry(trusted_, code).empty();
}

std::string PatchServer::PlanGenerated(const PatchQuestion& question, const std::string& bytes) {
  if (!Selects({}, /*is_system=*/false)) return patching::EmptyPlan();
  patching::ModuleImage code;
  code.kind = records::PlanKind::kWhole;
  code.image.sections = {{question.window.begin, bytes}};
  code.image.selected = {question.window};
  return patching::MakePlan(code, question, decoder_);
}

llvm::Expected<std::string> PatchServer::PlanModule(const PatchQuestion& question,
                                                    const std::string& path,
                                                    const std::string& build_id) {
  const std::string name = reports::ValidText(records::FileNameOf(path));
  const bool is_system = question.is_system != 0;
  const auto selects = [&](std::string_view archive, std::string_view object, bool system) {
    return Selects({name, reports::ValidText(archive), reports::ValidText(object), ""}, system);
  };
  auto binary = llvm::object::ObjectFile::createObjectFile(path);
  const auto* file =
      binary ? llvm::dyn_cast<llvm::object::ELF64LEObjectFile>(binary->getBinary()) : nullptr;
  if (!binary) llvm::consumeError(binary.takeError());
  if (file == nullptr || llvm::toStringRef(llvm::object::getBuildID(file)) != build_id) {
    if (!selects({}, {}, is_system)) return patching::EmptyPlan();
    return Failure("its file was removed or replaced after it was loaded");
  }
  llvm::Expected<patching::ModuleImage> module = patching::ReadModule(*file, selects, is_system);
  if (!module) return module.takeError();
  if (module->kind == records::PlanKind::kNothing) return patching::EmptyPlan();
  if (question.window.end != 0) return patching::MakePlan(*module, question, decoder_);

  const CachedPlan cached(file->getData(), module->image);
  if (std::optional<std::string> plan = cached.Load()) return std::move(*plan);
  if (llvm::Error error = patching::ReadEvidence(*file, module->image)) return error;
  std::string plan = patching::MakePlan(*module, question, decoder_);
  cached.Store(plan);
  return plan;
}

}  // namespace racegate::command
