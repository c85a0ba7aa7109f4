// The bytes that may be code, in a module's file or in generated code, and what is known of them.

#ifndef RACEGATE_ANALYZER_PATCHING_IMAGE_H_
#define RACEGATE_ANALYZER_PATCHING_IMAGE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "analyzer/records/patching.h"

namespace racegate::patching {

using records::CodeRange;

// What one entry of the unwind tables describes.
struct Function {
  CodeRange range;
  bool is_entered;  // By calls. Otherwise it is a part that the compiler split off, with a frame.
  bool has_landing_pads;
};

// A library function that a pointer in the module's data is bound to.
struct Import {
  std::string_view name;
  bool is_for_calls;  // Only a PLT entry uses the pointer.
};

// Code that `racegate cc` assembled, with the flags of a records::AssemblyMark.
struct Assembly {
  CodeRange range;
  uint32_t flags;
};

struct Image {
  struct Section {
    uint64_t address;
    std::string_view bytes;
  };

  bool Holds(uint64_t address) const;
  // Zero, which is a trap, outside all sections.
  uint32_t WordAt(uint64_t address) const;
  // The C or C++ library's function that a PLT entry here leads to; empty if there is none.
  std::string_view ImportCalledAt(uint64_t address) const;
  // For one of libgcc's or compiler-rt's outline atomics: the address of the LSE instruction that
  // it stands for, on the same registers.
  std::optional<uint64_t> OutlineAtomicAt(uint64_t address) const;

  std::vector<Section> sections;
  std::map<uint64_t, Import> imports;  // By the pointer's address.
  std::vector<CodeRange> selected;     // What is to be checked, in order.
  std::vector<Assembly> assembly;      // All of it is selected.

  bool is_sanitized = false;  // Some of it, by GCC's -fsanitize=thread.
  bool is_all_by_gcc = false;

  // The evidence of what is code. It is read only when a whole module is planned.
  std::vector<Function> functions;        // In order.
  std::vector<uint64_t> entries;          // Function symbols, and the entry point.
  std::vector<uint64_t> exported_labels;  // With no type. Those that are code start functions.
  std::vector<uint64_t> pointed_to;       // By relocations, and the symbols of objects.
  std::vector<CodeRange> marked_code;     // By mapping symbols.
  std::vector<CodeRange> marked_data;
};

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_IMAGE_H_
