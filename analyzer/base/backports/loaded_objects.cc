#include "analyzer/base/backports/loaded_objects.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>

namespace racegate::base {

link_map* OwnLinkMap() {
  // Relaxed: every thread finds the same.
  static constinit std::atomic<void*> own{nullptr};
  void* map = own.load(std::memory_order_relaxed);
  if (map == nullptr) {
    Dl_info unused;
    dladdr1(&own, &unused, &map, RTLD_DL_LINKMAP);
    own.store(map, std::memory_order_relaxed);
  }
  return static_cast<link_map*>(map);
}

dl_find_object Describe(const dl_phdr_info& object) {
  dl_find_object described{};
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
  for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    const uintptr_t start = object.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) described.dlfo_eh_frame = std::bit_cast<void*>(start);
    if (segment.p_type != PT_LOAD) continue;
    begin = std::min(begin, start & -getauxval(AT_PAGESZ));
    end = std::max(end, start + segment.p_memsz);
  }
  described.dlfo_map_start = std::bit_cast<void*>(begin);
  described.dlfo_map_end = std::bit_cast<void*>(end);
  link_map* map = OwnLinkMap();
  while (map->l_prev != nullptr) map = map->l_prev;
  while (map != nullptr && (map->l_addr != object.dlpi_addr || map->l_name != object.dlpi_name))
    map = map->l_next;
  described.dlfo_link_map = map;
  return described;
}

}  // namespace racegate::base
