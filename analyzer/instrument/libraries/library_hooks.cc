#include "analyzer/instrument/libraries/library_hooks.h"

#include <cstdlib>
#include <optional>
#include <string>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/libraries/library_fit.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument {
namespace {

using abi::Hook;

struct HookedFunction {
  Hook hook;
  // Matches the name inside oneTBB's namespace, without template arguments.
  const char* pattern;
  unsigned least_arguments = 1;
};

#define RACEGATE_MUTEX "(spin_mutex|spin_rw_mutex|mutex|rw_mutex)::"
#define RACEGATE_SCOPED "(unique_scoped_lock|rw_scoped_lock|queuing_mutex::scoped_lock)::"

constexpr HookedFunction kHookedFunctions[] = {
    {Hook::kConstructMutex, "[a-z_]*mutex::[a-z_]*mutex"},
    {Hook::kLock, RACEGATE_MUTEX "lock"},
    {Hook::kLockShared, RACEGATE_MUTEX "lock_shared"},
    {Hook::kTryLock, RACEGATE_MUTEX "try_lock"},
    {Hook::kTryLockShared, RACEGATE_MUTEX "try_lock_shared"},
    {Hook::kUnlock, RACEGATE_MUTEX "unlock(_shared)?"},
    {Hook::kScopedLock, RACEGATE_SCOPED "([a-z_]*scoped_lock|acquire)", 2},
    {Hook::kScopedTryLock, RACEGATE_SCOPED "try_acquire", 2},
    {Hook::kScopedUnlock, RACEGATE_SCOPED "(~[a-z_]*scoped_lock|release)"},
    {Hook::kUpgrade, "rw_scoped_lock::upgrade_to_writer"},
    {Hook::kDowngrade, "rw_scoped_lock::downgrade_to_reader"},
    {Hook::kLocal, "enumerable_thread_specific::local", 2},
    {Hook::kLocalTable, "ets_base::allocate", 2},
    {Hook::kLoop, "start_for::run"},
    {Hook::kReduction, "start_(deterministic_)?reduce::run"},
    {Hook::kGroupRun, "task_group::run(_and_wait)?"},
    {Hook::kLoopChunk, "start_for::run_body"},
    {Hook::kReductionChunk, "start_(deterministic_)?reduce::run_body"},
    {Hook::kGroupFunction, "(\\(anonymous namespace\\)::)?task_ptr_or_nullptr"},
    {Hook::kTaskWait, "task_dynamic_state::wait_for_completion"},
};

// The public functions whose work must become windows, and the hooks that then cannot be missing.
// If they are, this version's headers have other names for what lies beneath.
struct WindowedFunction {
  const char* pattern;  // Of the mangled name.
  Hook launch;
  Hook window;
  const char* misfit;
};

#define RACEGATE_PUBLIC "^_ZN3tbb6detail2d[0-9]"

constexpr WindowedFunction kWindowedFunctions[] = {
    {RACEGATE_PUBLIC "12parallel_forI", Hook::kLoop, Hook::kLoopChunk,
     "its headers run parallel_for in a way that racegate does not know"},
    {RACEGATE_PUBLIC "(15parallel|29parallel_deterministic)_reduceI", Hook::kReduction,
     Hook::kReductionChunk, "its headers run parallel_reduce in a way that racegate does not know"},
    {RACEGATE_PUBLIC "10task_group(3run|12run_and_wait)I", Hook::kGroupRun, Hook::kGroupFunction,
     "its headers run a task_group in a way that racegate does not know"},
};

// The library's own use of its mutexes, in containers and graphs, stays a matter of atomics: it is
// correct by means that a lock graph cannot see.
bool IsOnlyForUsers(Hook hook) { return abi::IsMutexHook(hook); }

// Also true of lambdas in the library's functions.
bool IsInTbb(const llvm::Function& function) {
  llvm::StringRef name = function.getName();
  return name.consume_front("_Z") && name.ltrim("ZNK").starts_with("3tbb6detail");
}

std::string Take(char* text) {
  const std::string copy = text == nullptr ? "" : text;
  std::free(text);
  return copy;
}

// "tbb::detail::d1::start_for<A, B<C>>" gives "tbb::detail::d1::start_for".
std::string WithoutTemplateArguments(llvm::StringRef name) {
  std::string result;
  int depth = 0;
  for (const char letter : name) {
    depth += letter == '<';
    if (depth == 0) result += letter;
    depth -= letter == '>';
  }
  return result;
}

class Matcher {
 public:
  Matcher() {
    for (const HookedFunction& row : kHookedFunctions) {
      patterns_.emplace_back(std::string("^tbb::detail::d[0-9]+::") + row.pattern + "$");
    }
  }

  std::optional<Hook> Match(const llvm::Function& function) {
    const std::string mangled = function.getName().str();
    if (demangler_.partialDemangle(mangled.c_str())) return std::nullopt;
    const std::string name =
        WithoutTemplateArguments(Take(demangler_.getFunctionDeclContextName(nullptr, nullptr))) +
        "::" + Take(demangler_.getFunctionBaseName(nullptr, nullptr));
    for (const auto& [row, pattern] : llvm::zip(kHookedFunctions, patterns_)) {
      if (function.arg_size() >= row.least_arguments && pattern.match(name)) return row.hook;
    }
    return std::nullopt;
  }

  // Whether the call runs a function object, which is then its first argument.
  bool IsInvocation(const llvm::CallBase& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr || call.arg_size() == 0) return false;
    const std::string mangled = callee->getName().str();
    if (demangler_.partialDemangle(mangled.c_str())) return false;
    const std::string name = Take(demangler_.getFunctionBaseName(nullptr, nullptr));
    return name == "operator()" || name == "invoke";
  }

 private:
  llvm::ItaniumPartialDemangler demangler_;
  llvm::SmallVector<llvm::Regex> patterns_;
};

llvm::Value* AsWord(llvm::IRBuilder<>& builder, llvm::Value* value) {
  llvm::Type* word = builder.getInt64Ty();
  if (value->getType()->isPointerTy()) return builder.CreatePtrToInt(value, word);
  return value->getType()->isIntegerTy() ? builder.CreateZExtOrTrunc(value, word)
                                         : builder.getInt64(0);
}

void Surround(llvm::CallBase& call, Hook hook) {
  llvm::IRBuilder<> builder(&call);
  llvm::SmallVector<llvm::Value*> arguments = {builder.getInt32(static_cast<uint32_t>(hook))};
  for (unsigned index = 0; index < 3; ++index) {
    arguments.push_back(index < call.arg_size() ? AsWord(builder, call.getArgOperand(index))
                                                : builder.getInt64(abi::kAbsentArgument));
  }
  if (hook == Hook::kReductionChunk || hook == Hook::kLoopChunk)
    arguments.back() = builder.getInt64(call.getParamDereferenceableBytes(0));
  CallRuntime(builder, "__racegate_hook_before", arguments);

  if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
    llvm::BasicBlock* next = invoke->getNormalDest();
    if (next->getSinglePredecessor() == nullptr) next = llvm::SplitEdge(invoke->getParent(), next);
    builder.SetInsertPoint(next, next->getFirstInsertionPt());
  } else {
    builder.SetInsertPoint(call.getNextNode());
  }
  builder.SetCurrentDebugLocation(call.getDebugLoc());
  arguments.push_back(AsWord(builder, &call));
  arguments.push_back(builder.getInt64(call.getRetDereferenceableBytes()));
  CallRuntime(builder, "__racegate_hook_after", arguments);
}

// The mangled names of libstdc++ and libc++. Every other member function calls one of these.
std::optional<abi::Phase> PhaseOf(const llvm::Function& function) {
  llvm::StringRef name = function.getName();
  if (!name.consume_front("_ZNSt") && !name.consume_front("_ZNKSt")) return std::nullopt;
  name.consume_front("3__1");
  if (name.starts_with("5latch10count_down")) return abi::Phase::kCountDown;
  if (name.starts_with("5latch4wait")) return abi::Phase::kPassLatch;
  if (!name.starts_with("7barrierI")) return std::nullopt;
  llvm::ItaniumPartialDemangler demangler;
  const std::string mangled = function.getName().str();
  if (demangler.partialDemangle(mangled.c_str())) return std::nullopt;
  const std::string member = Take(demangler.getFunctionBaseName(nullptr, nullptr));
  if (member == "arrive" || member == "arrive_and_drop") return abi::Phase::kArrive;
  return member == "wait" ? std::optional(abi::Phase::kDepart) : std::nullopt;
}

void AnnouncePhase(llvm::Function& function, abi::Phase phase) {
  const auto announce = [&](llvm::Instruction& before) {
    llvm::IRBuilder<> builder(&before);
    CallRuntime(
        builder, "__racegate_phase",
        {builder.getInt32(static_cast<uint32_t>(phase)), AsWord(builder, function.getArg(0))});
  };
  if (phase == abi::Phase::kArrive || phase == abi::Phase::kCountDown) {
    return announce(*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  }
  for (llvm::BasicBlock& block : function) {
    if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) announce(*block.getTerminator());
  }
}

// libc++'s timed mutexes are in its library, but for these calls.
std::optional<Hook> TimedLockOf(const llvm::Function& function) {
  llvm::StringRef name = function.getName();
  if (!name.consume_front("_ZNSt3__1") ||
      !(name.consume_front("11timed_mutex") || name.consume_front("21recursive_timed_mutex") ||
        name.consume_front("18shared_timed_mutex"))) {
    return std::nullopt;
  }
  if (name.starts_with("14try_lock_until")) return Hook::kTryLock;
  return name.starts_with("21try_lock_shared_until") ? std::optional(Hook::kTryLockShared)
                                                     : std::nullopt;
}

// Later releases have no destructor in the library, so only this shows that a mutex is new.
bool ConstructsAbseilMutex(const llvm::Function& function) {
  static const llvm::Regex kConstructor("^_ZN4absl([0-9]+[a-z][a-z0-9_]*)?5MutexC[12]E");
  return function.getName().starts_with("_ZN4absl") && kConstructor.match(function.getName());
}

using HookedCalls = llvm::SmallVector<std::pair<llvm::CallBase*, Hook>>;

void CheckTbbHeaders(llvm::Module& module, const HookedCalls& calls) {
  const auto has = [&](Hook hook) {
    return llvm::is_contained(llvm::make_second_range(calls), hook);
  };
  for (const WindowedFunction& row : kWindowedFunctions) {
    if (has(row.launch) && has(row.window)) continue;
    const llvm::Regex pattern(row.pattern);
    for (llvm::Function& function : module) {
      if (!function.isDeclaration() && IsInTbb(function) && pattern.match(function.getName()))
        AnnounceMisfit(function, abi::Library::kTbb, row.misfit);
    }
  }
}

}  // namespace

void InsertLibraryHooks(llvm::Module& module) {
  std::optional<Matcher> matcher;
  HookedCalls calls;
  for (llvm::Function& function : module) {
    if (const std::optional<abi::Phase> phase = PhaseOf(function);
        phase && !function.isDeclaration()) {
      AnnouncePhase(function, *phase);
    }
    if (IsInTbb(function) && !matcher) matcher.emplace();
    std::optional<Hook> hook = IsInTbb(function) ? matcher->Match(function) : TimedLockOf(function);
    if (ConstructsAbseilMutex(function)) hook = Hook::kConstructMutex;
    if (!hook) continue;
    if (hook == Hook::kReductionChunk) {  // Only the call inside it shows where the body is.
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        if (call != nullptr && matcher->IsInvocation(*call)) calls.emplace_back(call, *hook);
      }
      continue;
    }
    for (const llvm::Use& use : function.uses()) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
      if (call == nullptr || !call->isCallee(&use) || call->isMustTailCall()) continue;
      if (!IsOnlyForUsers(*hook) || !IsInTbb(*call->getFunction())) calls.emplace_back(call, *hook);
    }
  }
  if (matcher) CheckTbbHeaders(module, calls);
  for (const auto& [call, hook] : calls) Surround(*call, hook);
}

}  // namespace racegate::instrument
