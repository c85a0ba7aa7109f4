#include "tools/racegate/link_inputs.h"

#include <algorithm>
#include <memory>
#include <string>

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Object/IRSymtab.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace racegate::command {
namespace {

namespace object = llvm::object;
using llvm::StringRef;

// Each instrumented source file has a constructor that calls one of these.
constexpr StringRef kOwnInitializer = "__racegate_module_init";
constexpr StringRef kGccInitializer = "__tsan_init";

std::unique_ptr<object::ObjectFile> OpenElfObject(llvm::MemoryBufferRef bytes) {
  if (llvm::identify_magic(bytes.getBuffer()) != llvm::file_magic::elf_relocatable) return nullptr;
  return llvm::expectedToOptional(object::ObjectFile::createELFObjectFile(bytes)).value_or(nullptr);
}

StringRef NameOf(const object::SymbolRef& symbol) {
  return llvm::expectedToOptional(symbol.getName()).value_or("");
}

bool Names(llvm::MemoryBufferRef bytes, StringRef name) {
  const auto file = OpenElfObject(bytes);
  return file && llvm::any_of(file->symbols(), [&](const object::SymbolRef& symbol) {
           return NameOf(symbol) == name;
         });
}

size_t CountInitializerCalls(const object::ObjectFile& file) {
  size_t count = 0;
  for (const object::SectionRef& section : file.sections()) {
    for (const object::RelocationRef& relocation : section.relocations()) {
      const object::symbol_iterator symbol = relocation.getSymbol();
      count += symbol != file.symbol_end() &&
               llvm::is_contained({kOwnInitializer, kGccInitializer}, NameOf(*symbol));
    }
  }
  return count;
}

Words InputPaths(const CompilerCall& call) {
  Words paths = call.inputs;
  Append(paths, call.linker_inputs);
  for (const std::string& folder : call.library_folders) {
    for (const std::string& name : call.libraries) {
      const std::string file = name.starts_with(':') ? name.substr(1) : "lib" + name + ".a";
      paths.push_back((llvm::Twine(folder) + "/" + file).str());
    }
  }
  return paths;
}

// Reads only the table that is made for linkers, so the code may be from a later LLVM.
void AddBitcodeFunctions(const ObjectName& name, llvm::MemoryBufferRef bytes,
                         llvm::StringMap<ObjectName>& functions) {
  using Header = llvm::irsymtab::storage::Header;
  const auto contents = llvm::expectedToOptional(llvm::getBitcodeFileContents(bytes));
  if (!contents || contents->Symtab.size() < sizeof(Header) ||
      reinterpret_cast<const Header*>(contents->Symtab.data())->Version !=
          Header::kCurrentVersion) {
    return;
  }
  const llvm::irsymtab::Reader table(contents->Symtab, contents->StrtabForSymtab);
  for (const auto& symbol : table.symbols()) {
    if (!symbol.isUndefined() && symbol.isExecutable())
      functions.try_emplace(symbol.getName(), name);
  }
}

}  // namespace

void ForEachObject(const std::string& path,
                   llvm::function_ref<void(const ObjectName&, llvm::MemoryBufferRef)> visit) {
  // Reading a pipe would take the source away from the compiler.
  if (!llvm::sys::fs::is_regular_file(path)) return;
  const auto bytes =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!bytes) return;
  const std::string file_name = llvm::sys::path::filename(path).str();
  const auto archive = llvm::expectedToOptional(object::Archive::create(**bytes));
  if (!archive) return visit({"", file_name}, **bytes);
  llvm::Error damage = llvm::Error::success();
  for (const object::Archive::Child& child : (*archive)->children(damage)) {
    if (const auto member = llvm::expectedToOptional(child.getMemoryBufferRef())) {
      visit({file_name, llvm::sys::path::filename(member->getBufferIdentifier()).str()}, *member);
    }
  }
  llvm::consumeError(std::move(damage));
}

bool IsInstrumentedObject(llvm::MemoryBufferRef bytes) {
  const auto file = OpenElfObject(bytes);
  if (!file) return false;
  bool initializes = false;
  size_t sources = 0;
  for (const object::ELFSymbolRef symbol : file->symbols()) {
    const StringRef name = NameOf(symbol);
    initializes |= name == kOwnInitializer || name == kGccInitializer;
    if (symbol.getELFType() != llvm::ELF::STT_FILE) continue;
    if (name == "ld-temp.o") return false;  // Link-time optimization joined its sources.
    sources += !name.empty();
  }
  // `ld -r` may have joined it with others.
  return initializes && (sources <= 1 || sources <= CountInitializerCalls(*file));
}

bool IsSanitizedObject(llvm::MemoryBufferRef bytes) { return Names(bytes, kGccInitializer); }

bool LinksGccObjects(const CompilerCall& call) {
  bool found = false;
  for (const std::string& path : InputPaths(call)) {
    ForEachObject(path, [&](const ObjectName&, llvm::MemoryBufferRef bytes) {
      found = found || Names(bytes, "__tsan_func_entry");
    });
  }
  return found;
}

llvm::StringMap<ObjectName> FindUncheckedBitcode(const CompilerCall& call) {
  llvm::StringMap<ObjectName> functions;
  for (const std::string& path : InputPaths(call)) {
    ForEachObject(path, [&](const ObjectName& name, llvm::MemoryBufferRef bytes) {
      if (llvm::identify_magic(bytes.getBuffer()) == llvm::file_magic::bitcode &&
          !bytes.getBuffer().contains(kOwnInitializer)) {
        AddBitcodeFunctions(name, bytes, functions);
      }
    });
  }
  return functions;
}

}  // namespace racegate::command
