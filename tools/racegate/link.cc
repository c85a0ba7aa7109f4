#include "tools/racegate/link.h"

#include <algorithm>
#include <string>
#include <vector>

#include "analyzer/records/link_record.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/folders.h"
#include "tools/racegate/link_record.h"

namespace racegate::command {
namespace {

namespace fs = llvm::sys::fs;
using llvm::StringRef;
using llvm::object::ELF64LEFile;
using SectionHeader = ELF64LEFile::Elf_Shdr;

template <typename T>
StringRef BytesOf(const T* items, size_t count) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

llvm::Error WriteFile(const std::string& path, fs::CreationDisposition disposition,
                      llvm::function_ref<void(llvm::raw_fd_ostream&)> write) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error, disposition, fs::FA_Write, fs::OF_None);
  if (!error) {
    write(file);
    file.flush();
    error = file.error();
    file.clear_error();
  }
  return error ? Failure("cannot write " + path + ": " + error.message()) : llvm::Error::success();
}

// Appends the content, the sections' names and their headers, so that nothing else moves.
llvm::Error AddSection(const std::string& path, const ELF64LEFile& elf, StringRef name,
                       StringRef content) {
  llvm::Expected<ELF64LEFile::Elf_Shdr_Range> old_headers = elf.sections();
  if (!old_headers) return old_headers.takeError();
  llvm::Expected<StringRef> old_names = elf.getSectionStringTable(*old_headers);
  if (!old_names) return old_names.takeError();
  const std::string names = (*old_names + name).str() + '\0';

  SectionHeader added{};
  added.sh_name = old_names->size();
  added.sh_type = llvm::ELF::SHT_PROGBITS;
  added.sh_offset = elf.getBufSize();
  added.sh_size = content.size();
  added.sh_addralign = 1;
  std::vector<SectionHeader> headers(old_headers->begin(), old_headers->end());
  headers.push_back(added);

  ELF64LEFile::Elf_Ehdr header = elf.getHeader();
  SectionHeader& names_header = headers.at(header.e_shstrndx);
  names_header.sh_offset = added.sh_offset + added.sh_size;
  names_header.sh_size = names.size();
  header.e_shoff = llvm::alignTo(names_header.sh_offset + names.size(), alignof(SectionHeader));
  header.e_shnum = headers.size();
  return WriteFile(path, fs::CD_OpenExisting, [&](llvm::raw_fd_ostream& file) {
    file.seek(added.sh_offset);
    file << content << names;
    file.seek(header.e_shoff);
    file << BytesOf(headers.data(), headers.size());
    file.seek(0);
    file << BytesOf(&header, 1);
  });
}

// The output may be no program at all, but /dev/null or a raw image.
llvm::Error AddLinkRecord(const CompilerCall& call, StringRef map) {
  if (!fs::is_regular_file(call.output)) return llvm::Error::success();
  const auto bytes = llvm::MemoryBuffer::getFile(call.output, /*IsText=*/false,
                                                 /*RequiresNullTerminator=*/false);
  if (!bytes) return Failure("cannot read " + call.output + ": " + bytes.getError().message());
  if (!(*bytes)->getBuffer().starts_with(llvm::ELF::ElfMagic)) return llvm::Error::success();
  llvm::Expected<ELF64LEFile> elf = ELF64LEFile::create((*bytes)->getBuffer());
  if (!elf) return elf.takeError();
  const std::string record = MakeLinkRecord(call, *elf, map);
  if (record.empty()) return llvm::Error::success();
  return AddSection(call.output, *elf, records::kLinkSection, record);
}

// A linker writes one map, so the user gets a copy of ours, where GNU ld would have put it.
llvm::Error PassOnMap(const CompilerCall& call, StringRef map) {
  std::string path = call.map_file;
  if (path.empty()) {
    // With no map, --cref goes to standard output.
    llvm::outs() << map.substr(map.rfind("\nCross Reference Table\n"));
    return llvm::Error::success();
  }
  if (const size_t percent = path.find('%'); percent != std::string::npos) {
    path.replace(percent, 1, call.output + (percent + 1 == path.size() ? ".map" : ""));
  } else if (fs::is_directory(path)) {
    path += ("/" + llvm::sys::path::filename(call.output) + ".map").str();
  }
  return WriteFile(path, fs::CD_CreateAlways, [&](llvm::raw_fd_ostream& file) { file << map; });
}

}  // namespace

llvm::Expected<int> LinkWithRecord(const CompilerCall& call, Words command,
                                   llvm::function_ref<llvm::Expected<int>(const Words&)> run) {
  auto folder = TemporaryFolder::Create("link-");
  if (!folder) return folder.takeError();
  const std::string map_file = (*folder)->path() + "/link.map";
  command.insert(std::ranges::find(command, "--"), {"-Xlinker", "-Map=" + map_file});
  llvm::Expected<int> status = run(command);
  // There is no map if the linker was only asked for its version.
  const auto map = llvm::MemoryBuffer::getFile(map_file);
  if (!status || !map) return status;
  if (llvm::Error error = PassOnMap(call, (*map)->getBuffer())) return error;
  if (*status != 0) return status;
  if (llvm::Error error = AddLinkRecord(call, (*map)->getBuffer())) {
    std::ignore = fs::remove(call.output);  // Or a build system would take it for up to date.
    return error;
  }
  return 0;
}

}  // namespace racegate::command
