#include "analyzer/runtime/records/record_file.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/records/lineage.h"
#include "analyzer/runtime/records/supervisor.h"
#include "analyzer/runtime/records/withholding.h"
#include "analyzer/runtime/stacks/hiding.h"
#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

namespace {

using base::SystemCall;
using records::Tag;
using records::Type;

struct Written {
  base::String backlog;
  base::HashSet<uint32_t> stacks;
  base::OrderedMap<uintptr_t, std::pair<const Module*, records::Coverage>> modules;  // By begin.
};

// Guards `written` and the order of records.
constinit base::SpinLock file_lock;
constinit base::Lazy<Written> written;
constinit base::Lazy<base::String> in_every_file;
constinit char folder[PATH_MAX - 64] = {};
constinit char path[PATH_MAX] = {};  // Empty until the file exists.
constinit bool standalone = false;
constinit long owner = 0;
constinit std::atomic<uint32_t> coverages{0};
constinit std::atomic<bool> anything_to_say{false};
constinit std::atomic<bool> failed{false};
constinit thread_local bool wrote_news = false;

void AppendNumber(base::String& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
  bytes.push_back(static_cast<char>(number));
}

// After a failure nothing more is written, so the file cannot look whole.
void Fail(long error) {
  if (failed.exchange(true)) return;
  anything_to_say = true;
  if (!standalone) return TellSupervisorOfLoss(static_cast<int>(error));
  char message[PATH_MAX + 128];
  const int length =
      std::snprintf(message, sizeof message, "racegate: no verdict: cannot write to %s: %s\n",
                    folder, std::strerror(static_cast<int>(error)));
  SystemCall(SYS_write, STDERR_FILENO, message, length);
}

void Append(std::string_view bytes, int create_flags = 0) {
  if (failed) return;
  if (!OwnsRecordFile()) return Fail(ECHILD);
  const long file =
      SystemCall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC | create_flags, 0600);
  if (file < 0) return Fail(-file);
  while (!bytes.empty() && !failed) {
    const long count = SystemCall(SYS_write, file, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (count != -EINTR) {
      Fail(-count);
    }
  }
  SystemCall(SYS_close, file);
}

void WriteLocked(const Record& record) {
  if (path[0] != '\0') return Append(record.Encode());
  written->backlog += record.Encode();
}

void WriteModuleLocked(const Module& module) {
  auto& modules = written->modules;
  const std::pair current(&module, module.coverage.load());
  if (const auto known = modules.find(module.begin);
      known != modules.end() && known->second == current)
    return;
  std::erase_if(modules, [&](const auto& entry) {
    return entry.first < module.end && module.begin < entry.second.first->end;
  });
  modules[module.begin] = current;
  Record record(Type::kModule);
  record.Text(Tag::kPath, module.path);
  record.Number(Tag::kAddress, module.bias);
  record.Number(Tag::kBegin, module.begin);
  record.Number(Tag::kEnd, module.end);
  record.Text(Tag::kBuildId, module.build_id);
  record.Number(Tag::kCoverage, current.second);
  WriteLocked(record);
}

Record DescribeProcess() {
  Record record(Type::kProcess);
  record.Number(Tag::kPid, owner);
  record.Number(Tag::kParentPid, SystemCall(SYS_getppid));
  DescribeLineage(record);
  utsname machine{};
  uname(&machine);
  record.Text(Tag::kName, machine.machine);
  return record;
}

void CreateFile() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  char name[48];
  std::snprintf(name, sizeof name, "%ld-%lx%08lx", owner, now.tv_sec, now.tv_nsec);
  if (standalone) {
    std::snprintf(path, sizeof path, "%s/racegate-%s", folder, name);
    if (const long result = SystemCall(SYS_mkdirat, AT_FDCWD, path, 0700); result < 0)
      Fail(-result);
  } else {
    std::strcpy(path, folder);
  }
  const size_t length = std::strlen(path);
  std::snprintf(path + length, sizeof path - length, "/%s%s", name,
                base::String(records::kFileSuffix).c_str());
  Append(base::String(records::kMagic) + DescribeProcess().Encode() +
             std::exchange(written->backlog, {}),
         O_CREAT | O_EXCL);
}

}  // namespace

void Fields::AddNumber(Tag tag, uint64_t number) {
  AppendNumber(bytes_, static_cast<uint64_t>(tag) * 2);
  AppendNumber(bytes_, number);
}

void Fields::Bytes(Tag tag, std::string_view bytes) {
  AppendNumber(bytes_, static_cast<uint64_t>(tag) * 2 + 1);
  AppendNumber(bytes_, bytes.size());
  bytes_ += bytes;
}

void Fields::Packed(Tag tag, std::span<const uint64_t> numbers) {
  base::String packed;
  for (const uint64_t number : numbers) AppendNumber(packed, number);
  Bytes(tag, packed);
}

void Fields::Stack(uint32_t stack) {
  constexpr size_t kMostFrames = 256;
  if (stack == 0) return;
  Number(Tag::kStack, stack);
  const std::lock_guard hold(file_lock);
  if (!written->stacks.insert(stack).second) return;
  base::Vector<uint64_t> frames;
  for (uint32_t id = stack; id != 0 && frames.size() < kMostFrames;) {
    const StackNode node = NodeOf(id);
    if (node.module != nullptr) WriteModuleLocked(*node.module);
    frames.push_back(node.return_address);
    id = node.caller;
  }
  Record record(Type::kStack);
  record.Number(Tag::kId, stack);
  record.Packed(Tag::kFrames, frames);
  WriteLocked(record);
}

void Fields::Address(uintptr_t address) {
  Number(Tag::kAddress, address);
  if (const Module* module = FindModule(address)) WriteModule(*module);
}

base::String Record::Encode() const {
  base::String encoded;
  AppendNumber(encoded, static_cast<uint64_t>(type_));
  AppendNumber(encoded, bytes_.size());
  return encoded += bytes_;
}

void Record::Write() const {
  if (IsWithheld(type_)) return;
  constexpr Type kForUsers[] = {Type::kRace,   Type::kLockCycle,    Type::kDeadlock,
                                Type::kMisuse, Type::kUnseen,       Type::kLoss,
                                Type::kNote,   Type::kUncheckedCall};
  const bool for_users = std::ranges::count(kForUsers, type_) != 0;
  if (for_users) anything_to_say = true;
  const std::lock_guard hold(file_lock);
  if (!for_users && type_ != Type::kEnd) return WriteLocked(*this);
  wrote_news = true;
  Record with_writer = *this;
  with_writer.Number(Tag::kWriter, SystemCall(SYS_gettid));
  WriteLocked(with_writer);
}

void Record::WriteToEveryFile() const {
  const std::lock_guard hold(file_lock);
  *in_every_file += Encode();
  WriteLocked(*this);
}

void InitRecordFile() {
  owner = SystemCall(SYS_getpid);
  standalone = !FindSupervisorFolder(folder);
  if (!standalone) return InitHiding(folder);
  const char* temporary = std::getenv("TMPDIR");
  std::snprintf(folder, sizeof folder, "%s",
                temporary != nullptr && temporary[0] == '/' ? temporary : P_tmpdir);
}

void MarkChecked(records::Coverage coverage) {
  const uint32_t bit = 1 << static_cast<int>(coverage);
  // Relaxed: if the bit is set, some thread has written the record or is writing it.
  if ((coverages.load(std::memory_order_relaxed) & bit) != 0 ||
      coverage == records::Coverage::kNone)
    return;
  const std::lock_guard hold(file_lock);
  if ((coverages.fetch_or(bit) & bit) != 0) return;
  Record record(Type::kChecked);
  record.Number(Tag::kCoverage, coverage);
  WriteLocked(record);
  if (path[0] == '\0') CreateFile();
}

bool AnythingChecked() { return coverages != 0; }

void WriteModule(const Module& module) {
  const std::lock_guard hold(file_lock);
  WriteModuleLocked(module);
}

void StartNewRecordFile() {
  owner = SystemCall(SYS_getpid);
  path[0] = '\0';
  *written = {};
  written->backlog = *in_every_file;
  anything_to_say = failed = false;
  for (uint32_t rest = coverages.exchange(0); rest != 0; rest &= rest - 1) {
    MarkChecked(static_cast<records::Coverage>(std::countr_zero(rest)));
  }
}

bool OwnsRecordFile() { return SystemCall(SYS_getpid) == owner; }

std::string_view StandaloneFolder() {
  const std::string_view file = path;
  return standalone && !file.empty() ? file.substr(0, file.rfind('/')) : std::string_view();
}

std::string_view SupervisorFolder() { return standalone ? "" : folder; }

std::string_view RecordFilePath() { return path; }

bool TakeNewsOfThisThread() { return std::exchange(wrote_news, false); }

bool HasAnythingToSay() { return anything_to_say; }

void RemoveStandaloneFolder() {
  const std::lock_guard hold(file_lock);
  const base::String own(StandaloneFolder());
  failed = true;
  SystemCall(SYS_unlinkat, AT_FDCWD, path, 0);
  SystemCall(SYS_unlinkat, AT_FDCWD, own.c_str(), AT_REMOVEDIR);
}

void GiveUp(const char* why) {
  char message[160];
  const int length = std::snprintf(message, sizeof message, "racegate: no verdict: %s\n", why);
  SystemCall(SYS_write, STDERR_FILENO, message, length);
  // Short enough for each number to take one byte.
  const auto size = static_cast<char>(std::min<size_t>(std::strlen(why), 120));
  const char header[] = {static_cast<char>(Type::kLoss), static_cast<char>(size + 2),
                         static_cast<int>(Tag::kText) * 2 + 1, size};
  std::copy_n(why, size, std::ranges::copy(header, message).out);
  if (path[0] != '\0') {
    Append({message, sizeof header + size});
  } else if (!standalone) {
    TellSupervisorOfLoss(ENOMEM);
  }
  SystemCall(SYS_exit_group, kNoVerdictStatus);
  __builtin_unreachable();
}

}  // namespace racegate::runtime
