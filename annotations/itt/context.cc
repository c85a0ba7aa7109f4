// ITT's names for what a program is doing: threads, tasks, events, frames and regions.
//
// They label reports and order nothing. Nor do they make a run count as checked, since many
// prebuilt libraries send them to profilers.

#include "analyzer/runtime/api/context.h"

#include <atomic>
#include <cstdint>
#include <string_view>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/itt/interface.h"

namespace racegate::annotations::itt {
namespace {

using runtime::LabelKind;
using runtime::TextId;

struct Handles {
  base::HashMap<TextId, __itt_domain*> domains;
  base::HashMap<TextId, __itt_string_handle*> strings;
  base::HashSet<TextId> events;
  // The labels of open regions and overlapped tasks, whose end gives only an id.
  base::HashMap<uint64_t, TextId> spans;
};
constinit base::SpinLock handles_lock;
constinit base::Lazy<Handles> handles;

TextId Intern(std::string_view prefix, std::string_view name) {
  runtime::Activate();
  return runtime::InternText(base::String(prefix).append(name));
}

// A handle may come from the static library, which leaves its `extra1` to the tool.
TextId InternOnce(const int& cache, std::string_view prefix, const char* name) {
  const std::atomic_ref slot(const_cast<int&>(cache));
  if (const int known = slot.load(std::memory_order_acquire)) return static_cast<TextId>(known);
  const TextId id = Intern(prefix, Text(name));
  slot.store(static_cast<int>(id), std::memory_order_release);
  return id;
}

bool IsEnabled(const __itt_domain* domain) { return domain != nullptr && domain->flags != 0; }

TextId LabelOf(const __itt_domain* domain) {
  return InternOnce(domain->extra1, "domain ", domain->nameA);
}

void BeginTask(const __itt_domain* domain, const __itt_string_handle* name) {
  if (!IsEnabled(domain)) return;
  const TextId text = name == nullptr ? TextId{} : InternOnce(name->extra1, "", name->strA);
  runtime::AddLabel(LabelKind::kOther, LabelOf(domain));
  runtime::AddLabel(LabelKind::kTask, text == TextId{} ? Intern("unnamed task", "") : text);
}

void EndTask(const __itt_domain* domain) {
  if (!IsEnabled(domain)) return;
  runtime::RemoveLabel(LabelKind::kTask, TextId{});
  runtime::RemoveLabel(LabelKind::kOther, LabelOf(domain));
}

uint64_t SpanKey(const __itt_domain* domain, __itt_id id) {
  return base::Mix(base::Mix(base::Mix(base::Mix(0, runtime::Address(domain)), id.d1), id.d2),
                   id.d3);
}

void BeginSpan(const __itt_domain* domain, __itt_id id, std::string_view kind,
               const __itt_string_handle* name) {
  if (!IsEnabled(domain) || name == nullptr) return;
  const TextId label = Intern(kind, Text(name->strA));
  runtime::AddProcessLabel(label);
  const std::lock_guard guard(handles_lock);
  handles->spans[SpanKey(domain, id)] = label;
}

void EndSpan(const __itt_domain* domain, __itt_id id) {
  TextId label;
  {
    const std::lock_guard guard(handles_lock);
    const auto span = handles->spans.find(SpanKey(domain, id));
    if (span == handles->spans.end()) return;
    label = span->second;
    handles->spans.erase(span);
  }
  runtime::RemoveProcessLabel(label);
}

bool IsEvent(__itt_event event) {
  const std::lock_guard guard(handles_lock);
  return handles->events.contains(static_cast<TextId>(event));
}

// A legacy frame is its label.
TextId LabelOf(__itt_frame frame) { return static_cast<TextId>(runtime::Address(frame)); }

void NameThread(std::string_view name) {
  runtime::Activate();
  runtime::NameThread(name);
}

}  // namespace

RACEGATE_EXPORT void __racegate_itt_thread_set_name(const char* name) { NameThread(Text(name)); }

RACEGATE_EXPORT int __racegate_itt_thr_name_set(const char* name, int length) {
  NameThread(Text(name, length));
  return 0;
}

RACEGATE_EXPORT __itt_domain* __racegate_itt_domain_create(const char* name) {
  const TextId id = Intern("", Text(name));
  const char* text = runtime::TextOf(id).data();
  const std::lock_guard guard(handles_lock);
  __itt_domain*& domain = handles->domains[id];
  if (domain == nullptr) {
    domain = base::New<__itt_domain>();
    domain->flags = 1;
    domain->nameA = text;
  }
  return domain;
}

RACEGATE_EXPORT __itt_string_handle* __racegate_itt_string_handle_create(const char* name) {
  const TextId id = Intern("", Text(name));
  const char* text = runtime::TextOf(id).data();
  const std::lock_guard guard(handles_lock);
  __itt_string_handle*& handle = handles->strings[id];
  if (handle == nullptr) {
    handle = base::New<__itt_string_handle>();
    handle->strA = text;
  }
  return handle;
}

RACEGATE_EXPORT void __racegate_itt_task_begin(const __itt_domain* domain, __itt_id, __itt_id,
                                               __itt_string_handle* name) {
  BeginTask(domain, name);
}

RACEGATE_EXPORT void __racegate_itt_task_begin_fn(const __itt_domain* domain, __itt_id, __itt_id,
                                                  void*) {
  BeginTask(domain, nullptr);
}

RACEGATE_EXPORT void __racegate_itt_task_end(const __itt_domain* domain) { EndTask(domain); }

RACEGATE_EXPORT void __racegate_itt_task_begin_ex(const __itt_domain* domain, __itt_clock_domain*,
                                                  unsigned long long, __itt_id, __itt_id,
                                                  __itt_string_handle* name) {
  BeginTask(domain, name);
}

RACEGATE_EXPORT void __racegate_itt_task_begin_fn_ex(const __itt_domain* domain,
                                                     __itt_clock_domain*, unsigned long long,
                                                     __itt_id, __itt_id, void*) {
  BeginTask(domain, nullptr);
}

RACEGATE_EXPORT void __racegate_itt_task_end_ex(const __itt_domain* domain, __itt_clock_domain*,
                                                unsigned long long) {
  EndTask(domain);
}

RACEGATE_EXPORT void __racegate_itt_task_begin_overlapped(const __itt_domain* domain, __itt_id id,
                                                          __itt_id, __itt_string_handle* name) {
  BeginSpan(domain, id, "task ", name);
}

RACEGATE_EXPORT void __racegate_itt_task_end_overlapped(const __itt_domain* domain, __itt_id id) {
  EndSpan(domain, id);
}

RACEGATE_EXPORT void __racegate_itt_region_begin(const __itt_domain* domain, __itt_id id, __itt_id,
                                                 __itt_string_handle* name) {
  BeginSpan(domain, id, "region ", name);
}

RACEGATE_EXPORT void __racegate_itt_region_end(const __itt_domain* domain, __itt_id id) {
  EndSpan(domain, id);
}

RACEGATE_EXPORT __itt_event __racegate_itt_event_create(const char* name, int length) {
  const TextId label = Intern("event ", Text(name, length));
  const std::lock_guard guard(handles_lock);
  handles->events.insert(label);
  return static_cast<__itt_event>(label);
}

RACEGATE_EXPORT int __racegate_itt_event_end(__itt_event event) {
  if (IsEvent(event)) runtime::RemoveLabel(LabelKind::kOther, static_cast<TextId>(event));
  return 0;
}

// An event need not be ended, so a start replaces the one before it.
RACEGATE_EXPORT int __racegate_itt_event_start(__itt_event event) {
  if (!IsEvent(event)) return 0;
  runtime::RemoveLabel(LabelKind::kOther, static_cast<TextId>(event));
  runtime::AddLabel(LabelKind::kOther, static_cast<TextId>(event));
  return 0;
}

RACEGATE_EXPORT __itt_frame __racegate_itt_frame_create(const char* domain) {
  return reinterpret_cast<__itt_frame>(static_cast<uintptr_t>(Intern("frame ", Text(domain))));
}

RACEGATE_EXPORT void __racegate_itt_frame_begin(__itt_frame frame) {
  if (frame != nullptr) runtime::AddProcessLabel(LabelOf(frame));
}

RACEGATE_EXPORT void __racegate_itt_frame_end(__itt_frame frame) {
  if (frame != nullptr) runtime::RemoveProcessLabel(LabelOf(frame));
}

RACEGATE_EXPORT void __racegate_itt_frame_begin_v3(const __itt_domain* domain, __itt_id*) {
  if (IsEnabled(domain)) runtime::AddProcessLabel(Intern("frame ", Text(domain->nameA)));
}

RACEGATE_EXPORT void __racegate_itt_frame_end_v3(const __itt_domain* domain, __itt_id*) {
  if (IsEnabled(domain)) runtime::RemoveProcessLabel(Intern("frame ", Text(domain->nameA)));
}

}  // namespace racegate::annotations::itt
