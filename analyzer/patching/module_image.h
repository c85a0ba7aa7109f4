// Reads a module's file, and selects the code in it that is to be patched.

#ifndef RACEGATE_ANALYZER_PATCHING_MODULE_IMAGE_H_
#define RACEGATE_ANALYZER_PATCHING_MODULE_IMAGE_H_

#include <functional>
#include <string_view>

#include "analyzer/patching/image.h"
#include "analyzer/records/patching.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Error.h"

namespace racegate::patching {

struct ModuleImage {
  Image image;  // It refers to the file's bytes.
  records::PlanKind kind = records::PlanKind::kNothing;
  bool is_guarded = false;
};

// Whether to patch an object that is linked in, or with empty names the module as a whole.
using Selection =
    std::function<bool(std::string_view archive, std::string_view object, bool is_system)>;

// Leaves out the evidence of what is code.
llvm::Expected<ModuleImage> ReadModule(const llvm::object::ELF64LEObjectFile& file,
                                       const Selection& selects, bool is_system);

llvm::Error ReadEvidence(const llvm::object::ELF64LEObjectFile& file, Image& image);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_MODULE_IMAGE_H_
