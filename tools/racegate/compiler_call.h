// Reads a clang command line, as far as racegate needs to know what it will do.

#ifndef RACEGATE_TOOLS_RACEGATE_COMPILER_CALL_H_
#define RACEGATE_TOOLS_RACEGATE_COMPILER_CALL_H_

#include <set>
#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/words.h"

namespace racegate::command {

struct CompilerCall {
  Words inputs;
  Words assembly_inputs;
  Words libraries;        // -l
  Words library_folders;  // -L
  Words wrapped;          // The linker's --wrap.
  Words linker_inputs;    // The words for the linker that may name files.
  std::string output = "a.out";
  std::string map_file;  // The linker's -Map; "-" for standard output.
  std::string target;
  std::string narrow_abi;  // -m32 or the like, if it is in force.
  std::set<std::string> sanitizers;
  bool links = false;  // Makes a program or a shared library; a partial link does not count.
  bool is_static = false;
  bool has_line_tables = false;
  bool volatile_atomics = false;  // -DRACEGATE_VOLATILE_ATOMICS
};

// Response files are read, but the caller still passes them on: their words may not fit in exec.
llvm::Expected<CompilerCall> ParseCompilerCall(const Words& arguments);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_COMPILER_CALL_H_
