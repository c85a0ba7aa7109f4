// The executable and its libraries. Everything here is for use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_MODULES_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_MODULES_H_

#include <elf.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// Lasts for good, since stacks refer to it after it is unloaded.
struct Module {
  uintptr_t begin;
  uintptr_t end;
  uintptr_t bias;
  const Elf64_Ehdr* header;  // Null if it is not mapped.
  bool is_program;
  base::String path;
  base::String build_id;
  std::atomic<records::Coverage> coverage;
};

// Null if the address is in none.
Module* FindModule(uintptr_t address);

// Its program headers. The module must still be loaded.
std::span<const Elf64_Phdr> SegmentsOf(const Module& module);

// Takes no lock, and may be used outside a Scope.
records::Coverage CoverageOf(Caller caller);
bool HasInstrumentedCode();

// Returns false if the module had that coverage already.
bool SetCoverage(Module& module, records::Coverage coverage);

// Gives generated code the coverage of patched code, for good.
void CoverGeneratedCode(uintptr_t begin, uintptr_t end);

// Rises whenever a module gets a coverage.
uint64_t ModuleRegistrations();

// Returns the modules that are no longer loaded, once each.
base::Vector<Module*> DropUnloadedModules();

// Changes when a module is unloaded, after which an address may mean other code.
extern constinit std::atomic<uint64_t> module_generation;

// Whether the executable has this text among its constants. For use at start-up.
bool ExecutableMentions(std::string_view text);
bool ConstantsMention(uintptr_t bias, std::span<const Elf64_Phdr> segments, std::string_view text);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_MODULES_H_
