#include "analyzer/runtime/modules/find_object.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "analyzer/base/backports/loaded_objects.h"
#include "analyzer/base/fatal.h"
#include "analyzer/runtime/api/loader.h"

namespace racegate::runtime {

namespace {

using FindFunction = int (*)(void*, dl_find_object*);

// Only RefreshLoadedObjects writes one, under the loader's lock. Readers check its sequence number.
class ListedObject {
 public:
  // Returns false if it holds no such address, or is being loaded or unloaded.
  bool Find(void* address, dl_find_object& object) const {
    const uint64_t sequence = sequence_;
    if (address < begin_ || end_ <= address) return false;
    object = Read();
    return sequence % 2 == 0 && sequence == sequence_;
  }

  bool IsEmpty() const { return map_ == nullptr; }

  bool Is(const dl_find_object& object) const {
    return map_ == object.dlfo_link_map && begin_ == object.dlfo_map_start &&
           end_ == object.dlfo_map_end && frames_ == object.dlfo_eh_frame;
  }

  void Write(const dl_find_object& object) {
    ++sequence_;
    begin_ = object.dlfo_map_start;
    end_ = object.dlfo_map_end;
    map_ = object.dlfo_link_map;
    frames_ = object.dlfo_eh_frame;
    ++sequence_;
  }

  bool is_still_loaded = false;

 private:
  dl_find_object Read() const {
    dl_find_object object{};
    object.dlfo_map_start = begin_;
    object.dlfo_map_end = end_;
    object.dlfo_link_map = map_;
    object.dlfo_eh_frame = frames_;
    return object;
  }

  std::atomic<uint64_t> sequence_;
  std::atomic<void*> begin_;
  std::atomic<void*> end_;
  std::atomic<link_map*> map_;
  std::atomic<void*> frames_;
};

// Each object takes several of the 65,530 mappings that Linux allows by default.
constinit ListedObject listed_objects[16384];
constinit std::atomic<size_t> listed_count{0};
constinit uint64_t loader_changes = 0;

std::span<ListedObject> ListedObjects() { return {listed_objects, listed_count}; }

// A library may lie in the hole between the segments of the loader, so the innermost one counts.
int FindListedObject(void* address, dl_find_object* object) {
  bool has_found = false;
  dl_find_object found{};
  for (const ListedObject& listed : ListedObjects()) {
    if (!listed.Find(address, found)) continue;
    if (!std::exchange(has_found, true) || found.dlfo_map_start > object->dlfo_map_start)
      *object = found;
  }
  return has_found ? 0 : -1;
}

int ListObject(dl_phdr_info* loaded, size_t /*size*/, void* /*unused*/) {
  const dl_find_object object = base::Describe(*loaded);
  const std::span<ListedObject> all = ListedObjects();
  auto place = std::ranges::find_if(all, [&](const auto& each) { return each.Is(object); });
  if (place == all.end()) place = std::ranges::find_if(all, &ListedObject::IsEmpty);
  const size_t index = place - all.begin();
  if (index == std::size(listed_objects)) base::Fatal("too many libraries are loaded");
  ListedObject& listed = listed_objects[index];
  if (listed.IsEmpty()) listed.Write(object);
  listed.is_still_loaded = true;
  if (index == all.size()) ++listed_count;
  return 0;
}

// Called for the first object alone, so that the list stays locked.
int ListAllIfChanged(dl_phdr_info* first, size_t /*size*/, void* /*unused*/) {
  const uint64_t changes = first->dlpi_adds + first->dlpi_subs;
  if (std::exchange(loader_changes, changes) == changes) return 1;
  dl_iterate_phdr(ListObject, nullptr);
  for (ListedObject& listed : ListedObjects()) {
    if (!std::exchange(listed.is_still_loaded, false)) listed.Write({});
  }
  return 1;
}

// First called at start-up, or else from the constructor.
FindFunction Finder() {
  static constinit std::atomic<FindFunction> known{nullptr};
  FindFunction find = known.load(std::memory_order_acquire);
  if (find != nullptr) [[likely]]
    return find;
  find = reinterpret_cast<FindFunction>(FindNext("_dl_find_object"));
  if (find == nullptr) {
    dl_iterate_phdr(ListAllIfChanged, nullptr);
    find = FindListedObject;
  }
  known.store(find, std::memory_order_release);
  return find;
}

}  // namespace

int FindLoadedObject(void* address, dl_find_object* object) noexcept __asm__("_dl_find_object");
int FindLoadedObject(void* address, dl_find_object* object) noexcept {
  return Finder()(address, object);
}
__asm__(".hidden _dl_find_object");

__attribute__((constructor)) void RefreshLoadedObjects() {
  if (Finder() == FindListedObject) dl_iterate_phdr(ListAllIfChanged, nullptr);
}

}  // namespace racegate::runtime
