#include "reports/findings/relaxed_atomics.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

namespace racegate::reports {
namespace {

// Any thread may call these at any time. The code of the last two races by design: readers of an
// atomic<shared_ptr> unlock it with a relaxed operation, and narrow fills a cache.
bool IsAtomicOperation(const Frame& frame) {
  static const llvm::Regex kOperations(
      "(^| )std::(__1::)?("
      "(__atomic_impl|(__atomic_base|__atomic_float|__atomic_ref|atomic)<.*>)::(load|store)|"
      "__cxx_atomic_(load|store)|"
      "_Sp_atomic<.*>::(load|swap|compare_exchange_strong|wait)|ctype<char>::narrow)[[<(]");
  return kOperations.match(frame.function);
}

bool IsAtomic(const Access& access) {
  return access.kind == AccessKind::kAtomicRead || access.kind == AccessKind::kAtomicWrite;
}

bool IsInAtomicOperation(const Access& access) {
  if (access.kind != AccessKind::kRead && access.kind != AccessKind::kWrite) return false;
  // Such an operation may run the program's own code, as a deleter.
  for (const SharedFrame& frame : access.stack.frames()) {
    if (frame->origin == Origin::kUser && !llvm::StringRef(frame->function).contains("std::"))
      break;
    if (IsAtomicOperation(*frame)) return true;
  }
  return false;
}

bool IsIntrinsic(const Access& access) {
  return !access.stack.empty() &&
         llvm::is_contained({"arm_neon.h", "arm_sve.h", "arm_fp16.h", "arm_bf16.h"},
                            llvm::sys::path::filename(access.stack.frames().front()->file));
}

}  // namespace

Relation RelationByFrames(const Race& race) {
  const bool are_atomic = IsInAtomicOperation(race.earlier)
                              ? IsAtomic(race.later) || IsInAtomicOperation(race.later)
                              : IsAtomic(race.earlier) && IsInAtomicOperation(race.later);
  if (race.relation <= Relation::kOrderedBySchedule && are_atomic) return Relation::kPerhapsAtomic;
  if (race.relation != Relation::kPerhapsAtomic ||
      !(IsIntrinsic(race.earlier) || IsIntrinsic(race.later)))
    return race.relation;
  return race.earlier.thread.id == race.later.thread.id ? Relation::kOrderedBySchedule
                                                        : Relation::kUnordered;
}

}  // namespace racegate::reports
