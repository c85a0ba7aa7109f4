#include "analyzer/instrument/assembly/whole_file.h"

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/assembly/a64_rewriter.h"
#include "analyzer/instrument/assembly/x86.h"

namespace racegate::assembly {
namespace {

// The runtime knows the module by the return address, so this is no tail call.
std::string Constructor(Processor processor) {
  const std::string version = std::to_string(abi::kVersion);
  const std::string body = processor == Processor::kAArch64
                               ? "hint #34\nstp x29, x30, [sp, #-16]!\nmov w0, #" + version +
                                     "\nbl __racegate_module_init\nldp x29, x30, [sp], #16\nret\n"
                               : "endbr64\npushq %rax\nmovl $" + version +
                                     ", %edi\ncallq __racegate_module_init@PLT\npopq %rax\nretq\n";
  return ".text\n.p2align 2\n.Lracegate_constructor:\n" + body +
         ".section .init_array.00000,\"aw\",@init_array\n.p2align 3\n.quad "
         ".Lracegate_constructor\n";
}

}  // namespace

Rewritten RewriteFunctions(Processor processor, const Listing& listing) {
  if (processor == Processor::kX86_64) return x86::RewriteFile(listing.statements);
  return a64::Rewrite(listing.statements, /*is_block=*/false);
}

std::string InstrumentFile(Processor processor, const Listing& listing) {
  const Rewritten rewritten = RewriteFunctions(processor, listing);
  std::string text;
  for (size_t i = 0; i < rewritten.code.size(); ++i) {
    const Statement& statement = listing.statements[i];
    if (statement.line != 0) {
      text +=
          "# " + std::to_string(statement.line) + " \"" + listing.files[statement.file] + "\"\n";
    }
    // A statement and its hooks share one line, so that all of them have its number.
    const std::string& code = rewritten.code[i];
    text += ReplaceAll(std::string_view(code).substr(0, code.size() - 1), "\n", "; ") + "\n";
  }
  return text + Constructor(processor);
}

}  // namespace racegate::assembly
