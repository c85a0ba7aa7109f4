// Checks AArch64 assembly, and code that racegate did not build, by patching it in memory. See
// docs/machine-code.md.
//
// On other processors nothing is patched, nor in a process with no `racegate run` and no assembly.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_MACHINE_CODE_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_MACHINE_CODE_H_

#include <ucontext.h>

#include <cstdint>

#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/records/patching.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

#if defined(__aarch64__)
inline constexpr bool kPatchesCode = true;
#else
inline constexpr bool kPatchesCode = false;
#endif

// These enter the runtime themselves, if they must.

// Patches the modules that have been loaded since the last call.
void PatchLoadedModules();
// The same, if the address is in such a module. One with no start files does not announce itself.
void PatchModulesIfNew(uintptr_t address);

// Before and after the program changes what it may do with some pages of its own. Pages that are
// unmapped, or that another mapping may share, have PROT_NONE here.
void ProtectionChanging(records::CodeRange pages, int protection);
void ProtectionChanged(records::CodeRange pages, int protection);

// As __racegate_miss_at, for a probe that its trampoline could not finish, or that is a sample.
void ServeStub(Caller site, uintptr_t return_address, uintptr_t address, uint32_t shape);

// If an instruction has faulted in its stub, makes it seem to have done so in its own place, from
// which handlers can unwind, and resume.
void RewindFaultToSite(ucontext_t& context);

// The rest is for use inside a Scope.

enum class Patched : uint8_t {
  kNo,
  kForNow,  // The program may write other code there at any time.
  kYes,
};

// Control is at this address, or about to be. Patches what it reaches, if that is still to do.
Patched PatchCodeAt(records::Root root);

// What the check of a call knows from its own return address.
struct CallSite {
  uintptr_t return_address;  // In the program's code, not in a stub.
  bool passes_caller;        // Whether x30 will hold a return address at the target.
};
CallSite CallSiteOf(uintptr_t check);

// The relation to report for two accesses that nothing orders.
records::Relation AllowingForRelaxedAtomics(records::Relation relation, engine::Site first,
                                            engine::Site second);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_MACHINE_CODE_H_
