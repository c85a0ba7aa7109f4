#include "tools/racegate/gcc_objects.h"

#include <algorithm>
#include <memory>
#include <string>

#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace racegate::command {
namespace {

namespace object = llvm::object;

bool IsGccObject(llvm::MemoryBufferRef bytes) {
  if (llvm::identify_magic(bytes.getBuffer()) != llvm::file_magic::elf_relocatable) return false;
  const auto file = llvm::expectedToOptional(object::ObjectFile::createELFObjectFile(bytes));
  return file && llvm::any_of((*file)->symbols(), [](const object::SymbolRef& symbol) {
           return llvm::expectedToOptional(symbol.getName()) == "__tsan_func_entry";
         });
}

bool HoldsGccObject(const std::string& path) {
  // Reading a pipe would take the source away from the compiler.
  if (!llvm::sys::fs::is_regular_file(path)) return false;
  const auto bytes =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!bytes) return false;
  const auto archive = llvm::expectedToOptional(object::Archive::create(**bytes));
  if (!archive) return IsGccObject(**bytes);
  bool found = false;
  llvm::Error damage = llvm::Error::success();
  for (const object::Archive::Child& child : (*archive)->children(damage)) {
    const auto member = llvm::expectedToOptional(child.getMemoryBufferRef());
    found = found || (member && IsGccObject(*member));
  }
  llvm::consumeError(std::move(damage));
  return found;
}

}  // namespace

bool LinksGccObjects(const CompilerCall& call) {
  Words paths = call.inputs;
  for (const std::string& folder : call.library_folders) {
    for (const std::string& name : call.libraries) {
      const std::string file = name.starts_with(':') ? name.substr(1) : "lib" + name + ".a";
      paths.push_back((llvm::Twine(folder) + "/" + file).str());
    }
  }
  return std::ranges::any_of(paths, HoldsGccObject);
}

}  // namespace racegate::command
