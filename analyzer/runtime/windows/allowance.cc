#include "analyzer/runtime/windows/allowance.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

constinit base::SpinLock allowances_lock;
constinit base::Lazy<base::HashMap<uint64_t, Allowance>> allowances;

}  // namespace

Allowance* Allowance::Of(const Thread& thread, uintptr_t origin) {
  const uint64_t place =
      uint64_t{CallersOf(*thread.os_thread)} << 32 | static_cast<uint32_t>(CurrentTest());
  const uint64_t key = base::Mix(base::Mix(0, origin), place);
  auto& [last_key, last] = thread.worker->last_allowance;
  if (last == nullptr || last_key != key) {
    const std::lock_guard hold(allowances_lock);
    last = &(*allowances)[key];
    last_key = key;
  }
  return last;
}

void Allowance::ReportRefusals() {
  const std::lock_guard hold(allowances_lock);
  for (const auto& [key, allowance] : *allowances) {
    if (!allowance.refused_ || allowance.kernel_ == TextId{}) continue;
    base::String text = "kernel '";
    text += TextOf(allowance.kernel_);
    text += "' had too many windows to compare them all, so some kept this run's order";
    if (!AllSchedules()) text += "; --all-schedules compares more";
    Remark(records::Type::kNote, 0, text);
  }
}

void Allowance::ForgetRefusals() {
  for (auto& [key, allowance] : *allowances) allowance.refused_ = false;
}

}  // namespace racegate::runtime
