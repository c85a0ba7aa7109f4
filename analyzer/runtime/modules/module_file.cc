#include "analyzer/runtime/modules/module_file.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "analyzer/base/system_call.h"

namespace racegate::runtime {

ModuleFile::ModuleFile(const Module& module)
    : module_(module),
      descriptor_(base::SystemCall(SYS_openat, AT_FDCWD,
                                   module.is_program ? "/proc/self/exe" : module.path.c_str(),
                                   O_RDONLY | O_CLOEXEC)),
      size_(std::max(base::SystemCall(SYS_lseek, descriptor_, 0L, SEEK_END), 0L)) {}

ModuleFile::~ModuleFile() {
  if (descriptor_ >= 0) base::SystemCall(SYS_close, descriptor_);
}

base::String ModuleFile::Read(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset) return {};
  base::String bytes(size, '\0');
  const long count = base::SystemCall(SYS_pread64, descriptor_, bytes.data(), size, offset);
  if (count != static_cast<long>(size)) bytes.clear();
  return bytes;
}

base::String ModuleFile::Section(std::string_view name) const {
  if (module_.header == nullptr) return {};
  const Elf64_Ehdr& header = *module_.header;
  // The headers hold the size of every segment, so they tell another build from the loaded one.
  const std::string_view loaded_headers(reinterpret_cast<const char*>(&header),
                                        header.e_phoff + SegmentsOf(module_).size_bytes());
  if (Read(0, loaded_headers.size()) != loaded_headers) return {};

  const base::String table = Read(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  base::Vector<Elf64_Shdr> sections(table.size() / sizeof(Elf64_Shdr));
  if (header.e_shstrndx >= sections.size()) return {};
  std::memcpy(sections.data(), table.data(), table.size());
  const auto content = [&](const Elf64_Shdr& each) { return Read(each.sh_offset, each.sh_size); };
  const base::String names = content(sections[header.e_shstrndx]);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_name < names.size() && &names[section.sh_name] == name) return content(section);
  }
  return {};
}

}  // namespace racegate::runtime
