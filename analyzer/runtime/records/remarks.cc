#include "analyzer/runtime/records/remarks.h"

#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

using records::Tag;
using records::Type;

constinit base::SpinLock made_lock;
constinit base::Lazy<base::HashSet<uint64_t>> made;

bool IsFirst(uint64_t key) {
  const std::lock_guard hold(made_lock);
  return made->insert(key).second;
}

void RemarkAt(Caller caller, Type type, std::string_view text) {
  const Scope thread;
  if (!thread) return;
  const uint32_t stack = caller != Caller{} ? StackAt(*thread->os_thread, caller) : 0;
  // Unseen code may run in a hot loop.
  const uint64_t key = base::Mix(base::Mix(Address(text.data()), text.size()), stack);
  if (type == Type::kUnseen &&
      std::exchange(thread->GetWorkspace().recent.At(key).key, key) == key) {
    return;
  }
  Remark(type, stack, text);
}

}  // namespace

void Remark(Type type, uint32_t stack, std::string_view text) {
  if (!IsFirst(base::Mix(base::Mix(stack, static_cast<uint64_t>(type) << 32),
                         static_cast<uint64_t>(InternText(text))))) {
    return;
  }
  Record record(type);
  record.Stack(stack);
  record.Text(Tag::kText, text);
  if (type == Type::kUnseen) record.Text(Tag::kTest, TextOf(CurrentTest()));
  record.Write();
}

void ReportMisuse(records::Misuse misuse, const engine::LockUse& lock,
                  std::initializer_list<Event> events) {
  uint64_t key =
      base::Mix(static_cast<uint64_t>(misuse) << 48, static_cast<uint64_t>(CurrentTest()));
  for (const Event& event : events) key = base::Mix(key, event.stack);
  if (!IsFirst(key)) return;
  Record record(Type::kMisuse);
  record.Number(Tag::kMisuse, misuse);
  if (misuse != records::Misuse::kRegionNeverEnded) record.Nested(Tag::kLock, DescribeLock(lock));
  for (const Event& event : events) {
    if (event.stack == 0) continue;
    Fields fields;
    fields.Text(Tag::kText, event.what);
    fields.Nested(Tag::kThread, DescribeThread(event.thread));
    fields.Stack(event.stack);
    fields.Text(Tag::kTest, TextOf(CurrentTest()));
    record.Nested(Tag::kEvent, fields);
  }
  record.Write();
}

void ForgetRemarks() { made->clear(); }

void ReportLoss(Caller caller, std::string_view what) { RemarkAt(caller, Type::kLoss, what); }
void ReportNote(Caller caller, std::string_view what) { RemarkAt(caller, Type::kNote, what); }
void ReportUnseen(Caller caller, std::string_view what) { RemarkAt(caller, Type::kUnseen, what); }

void NameGeneratedCode(uintptr_t begin, uint64_t size, std::string_view name,
                       std::string_view source_path) {
  const Scope thread;
  if (!thread) return;
  Record record(Type::kJitMethod);
  record.Number(Tag::kBegin, begin);
  record.Number(Tag::kEnd, begin + size);
  record.Text(Tag::kName, name);
  record.Text(Tag::kPath, source_path);
  record.Write();
}

}  // namespace racegate::runtime
