#include "reports/findings/identity.h"

#include <algorithm>
#include <optional>
#include <string>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "reports/sources/function_names.h"
#include "reports/sources/stable_hash.h"
#include "reports/sources/tokens.h"

namespace racegate::reports {
namespace {

// Lambdas and overloaded templates share a routine, and differ in their bodies.
bool IsSameFunction(const Frame& a, const Frame& b) {
  return a.routine == b.routine && a.body_digest == b.body_digest;
}

std::optional<size_t> OutermostOf(const Frame& function, const CallPath& path) {
  for (size_t i = path.size(); i-- > 0;) {
    if (IsSameFunction(function, *path[i])) return i;
  }
  return std::nullopt;
}

bool IsInSourceFile(const Frame& frame) {
  return !frame.wrapper && (frame.file.empty() || SortOf(frame.file) != SourceSort::kHeader);
}

// Whether the caller of this frame runs whatever it is given, as a pool or a new thread does.
bool IsDispatched(const CallPath& path, size_t index) {
  const Frame& frame = *path[index];
  if (index + 1 == path.size() || frame.is_virtual) return true;
  if (IsLambda(frame.function)) {
    const std::string enclosing = EnclosingName(frame.function);
    return llvm::none_of(llvm::drop_begin(path, index + 1), [&](const Frame* caller) {
      return !IsLambda(caller->function) && EnclosingName(caller->function) == enclosing;
    });
  }
  const std::string name = BaseName(frame.function);
  const std::string& call = path[index + 1]->source;
  const bool implicit = name.starts_with("operator") || name.starts_with('~');
  return !frame.wrapper && !implicit && !call.empty() && call.find(name) == std::string::npos;
}

// The compiler numbers the parts and namesakes of a static variable, as in "count.1". In C, one in
// a function is "function.count".
std::string NameOfGlobal(llvm::StringRef name) {
  while (name.contains('.') && llvm::all_of(name.rsplit('.').second, llvm::isDigit))
    name = name.rsplit('.').first;
  return name.contains('.') ? name.str() : StableName(name);
}

// A library's name for its windows says nothing, and past its allowance an access has none.
uint64_t KernelOf(const Access& access) {
  const std::string& name = access.kernel;
  const bool is_librarys =
      name.starts_with("omp ") || name.starts_with("tbb::") || name == "pthreadpool";
  return access.window && !is_librarys ? StableHash(name) : 0;
}

uint64_t HashOfStatements(llvm::ArrayRef<const Frame*> frames) {
  uint64_t hash = 0;
  for (const Frame* frame : frames) hash = Mix(hash, frame->statement);
  return hash;
}

// `path` out to frame `own`, and then the callers of frame `others` of `other`.
CallPath Graft(const CallPath& path, size_t own, const CallPath& other, size_t others) {
  CallPath grafted(path.begin(), path.begin() + static_cast<ptrdiff_t>(own) + 1);
  llvm::append_range(grafted, llvm::drop_begin(other, others + 1));
  return grafted;
}

}  // namespace

CallPath PathOf(const Stack& stack) {
  const Frame* place = stack.Place();
  CallPath all;
  for (const SharedFrame& frame : stack.frames()) {
    if (all.empty() ? frame.get() == place : frame->origin == Origin::kUser) {
      all.push_back(frame.get());
    } else if (!all.empty() && frame->module != all.back()->module) {
      break;
    }
  }
  CallPath path;
  for (size_t i = 0; i < all.size(); i = OutermostOf(*all[i], all).value_or(i) + 1)
    path.push_back(all[i]);
  return path;
}

size_t NearLength(const CallPath& path) {
  size_t length = 0;
  for (int in_source = 0; length < path.size() && in_source < 2; ++length)
    in_source += static_cast<int>(IsInSourceFile(*path[length]));
  return length;
}

uint64_t NearKey(const CallPath& path) {
  return HashOfStatements(llvm::ArrayRef(path).take_front(NearLength(path)));
}

uint64_t SiteOf(const Access& access) {
  const CallPath path = PathOf(access.stack);
  size_t last = 0;
  while (last < path.size() && !IsInSourceFile(*path[last]) && !IsDispatched(path, last)) ++last;
  return Mix(HashOfStatements(llvm::ArrayRef(path).take_front(last + 1)), KernelOf(access));
}

uint64_t ContextOf(const Access& access, const CallPath& path) {
  const size_t near = NearLength(path);
  uint64_t hash = KernelOf(access);
  for (size_t i = 0; i < path.size(); ++i)
    hash = Mix(hash, i > 0 && i < near ? path[i]->statement : path[i]->routine);
  return hash;
}

std::vector<Contexts> ContextsOf(const Race& race) {
  const CallPath earlier = PathOf(race.earlier.stack);
  const CallPath later = PathOf(race.later.stack);
  const Contexts own{ContextOf(race.earlier, earlier), ContextOf(race.later, later)};
  // Within one kernel, even a call by name may be a scheduler's.
  const bool one_kernel =
      KernelOf(race.earlier) != 0 && KernelOf(race.earlier) == KernelOf(race.later);
  for (size_t i = earlier.size(); i-- > 0;) {
    const std::optional<size_t> j = OutermostOf(*earlier[i], later);
    if (!j || !(IsDispatched(earlier, i) || IsDispatched(later, *j) ||
                (one_kernel && IsInSourceFile(*earlier[i])))) {
      continue;
    }
    return {{own.earlier, ContextOf(race.later, Graft(later, *j, earlier, i))},
            {ContextOf(race.earlier, Graft(earlier, i, later, *j)), own.later}};
  }
  return {own};
}

std::vector<Contexts> TradedContextsOf(const Race& race) {
  const CallPath earlier = PathOf(race.earlier.stack);
  const CallPath later = PathOf(race.later.stack);
  std::vector<Contexts> all;
  for (size_t i = 0; i < earlier.size(); ++i) {
    const bool is_task = IsDispatched(earlier, i);
    for (size_t j = 0; j < later.size(); ++j) {
      if (!is_task && !IsDispatched(later, j)) continue;
      all.push_back({ContextOf(race.earlier, Graft(earlier, i, later, j)),
                     ContextOf(race.later, Graft(later, j, earlier, i))});
    }
  }
  return all;
}

uint64_t ObjectKey(const Object& object) {
  if (object.kind == ObjectKind::kUnknown) return 0;
  if (object.kind == ObjectKind::kGlobal)
    return object.name.empty() ? 0 : StableHash(NameOfGlobal(object.name));
  return Mix(NearKey(PathOf(object.allocated)), object.kind);
}

uint64_t ObjectFamily(const Object& object) {
  const CallPath path = PathOf(object.allocated);
  if (path.empty()) return ObjectKey(object);
  uint64_t hash = 0;
  for (const Frame* frame : llvm::ArrayRef(path).take_front(NearLength(path)))
    hash = Mix(hash, frame->routine);
  return hash;
}

}  // namespace racegate::reports
