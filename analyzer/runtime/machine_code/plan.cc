#include "analyzer/runtime/machine_code/plan.h"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <optional>

#include "analyzer/base/local_sockets.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/records/supervisor.h"

namespace racegate::runtime {

namespace {

constinit std::atomic<bool> plans_alone{false};

PatchScope LookForSupervisor() {
  if (!HasSupervisor()) return PatchScope::kNothing;
  return SupervisorHas(records::kPatchesSystemFile) ? PatchScope::kSystemToo
                                                    : PatchScope::kAllButSystem;
}

}  // namespace

PatchScope FindPatchScope() {
  // The first call comes from the loader, as the runtime starts.
  static constinit std::optional<PatchScope> scope;
  if (!scope) scope = LookForSupervisor();
  return plans_alone ? PatchScope::kAllButSystem : *scope;
}

void PlanEvenWithoutSupervisor() {
  if (FindPatchScope() == PatchScope::kNothing) plans_alone = true;
}

Plan::Plan(const Module* module, records::Root root, records::CodeRange window)
    : bias(module != nullptr ? module->bias : 0),
      peer_(plans_alone ? StartPlanner()
                        : ConnectToSupervisor(records::kPatchSocket, SOCK_STREAM)) {
  if (!Ask(module, root, window) || !ReadTables()) {
    header.kind = records::PlanKind::kRefusal;
    names = plans_alone ? CommandPath() + " did not run" : "racegate run did not answer";
    return;
  }
  const auto move = [&](records::CodeRange& range) {
    range = {range.begin + bias, range.end + bias};
  };
  move(header.covered);
  move(header.reach);
  for (records::CodeRange& range : selected) move(range);
  for (records::CodeRange& range : runs) move(range);
  for (records::Root& exit : exits) exit.address += bias;
  for (records::ImportSlot& slot : slots) slot.address += bias;
}

Plan::~Plan() {
  base::SystemCall(SYS_close, peer_);
  if (planner_ > 0) base::UninterruptedCall(SYS_wait4, planner_, nullptr, 0, nullptr);
}

long Plan::StartPlanner() {
  int ends[2];
  if (base::SystemCall(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return -1;
  const base::String command = CommandPath();
  const char* const arguments[] = {command.c_str(), records::kPlanSubcommand, nullptr};
  planner_ = base::SystemCall(SYS_clone, long{SIGCHLD}, 0L, 0L, 0L, 0L);
  if (planner_ == 0) {
    // The second of two descriptors is never the first of all.
    base::SystemCall(SYS_dup3, ends[1], STDIN_FILENO, 0);
    base::SystemCall(SYS_execve, arguments[0], arguments, environ);
    base::SystemCall(SYS_exit_group, 127);
  }
  base::SystemCall(SYS_close, ends[1]);
  return ends[0];
}

bool Plan::Ask(const Module* module, records::Root root, records::CodeRange window) {
  records::PatchQuestion question{};
  if (window.end != 0) {
    question.root = {root.address - bias, root.has_caller};
    question.window = {window.begin - bias, window.end - bias};
  }
  if (module == nullptr) {
    return Write(&question, sizeof question) &&
           Write(std::bit_cast<const void*>(window.begin), window.end - window.begin);
  }
  question.path_size = module->path.size();
  question.build_id_size = module->build_id.size();
  question.is_system = IsSystemOrExempt(*module) ? 1 : 0;
  const base::String text = module->path + module->build_id;
  return Write(&question, sizeof question) && Write(text.data(), text.size());
}

bool Plan::ReadTables() {
  const auto read = [&](auto& table, size_t count) {
    table.resize(count);
    return Read(table.data(), count * sizeof table[0]);
  };
  return Read(&header, sizeof header) && read(names, header.names_size) &&
         read(selected, header.selected_count) && read(runs, header.run_count) &&
         read(patches, header.patch_count) && read(fixups, header.fixup_count) &&
         read(exits, header.exit_count) && read(slots, header.slot_count);
}

bool Plan::Read(void* destination, size_t size) {
  for (size_t done = 0; done < size;) {
    const long count = base::UninterruptedCall(SYS_read, peer_,
                                               static_cast<char*>(destination) + done, size - done);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool Plan::Write(const void* source, size_t size) {
  for (size_t done = 0; done < size;) {
    const long count =
        base::UninterruptedCall(SYS_sendto, peer_, static_cast<const char*>(source) + done,
                                size - done, MSG_NOSIGNAL, nullptr, 0);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace racegate::runtime
