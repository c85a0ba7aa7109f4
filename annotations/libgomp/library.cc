#include "annotations/libgomp/library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <string_view>

#include "analyzer/base/allocator.h"
#include "analyzer/base/fatal.h"
#include "analyzer/records/libraries.h"
#include "analyzer/runtime/api/loader.h"
#include "annotations/support/interpose.h"

extern "C" __attribute__((
    visibility("hidden"))) racegate::annotations::libgomp::Entry __start_racegate_libgomp[],
    __stop_racegate_libgomp[];

namespace racegate::annotations::libgomp {
namespace {

// Every copy has it.
constexpr char kProbe[] = "GOMP_barrier";

struct Extent {
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
  const char* path = "";

  bool Holds(uintptr_t address) const { return begin <= address && address < end; }
};

Extent Describe(const dl_phdr_info& info) {
  Extent module{.path = info.dlpi_name};
  for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    module.begin = std::min(module.begin, info.dlpi_addr + segment.p_vaddr);
    module.end = std::max(module.end, info.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return module;
}

// No module is unloaded meanwhile.
template <typename Visitor>
void ForEachModule(Visitor visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* visitor) {
        (*static_cast<Visitor*>(visitor))(Describe(*info));
        return 0;
      },
      &visit);
}

Extent ModuleAt(uintptr_t address) {
  Extent found;
  ForEachModule([&](const Extent& module) {
    if (module.Holds(address)) found = module;
  });
  return found;
}

bool IsOpenMpRuntime(const Extent& module) {
  const std::string_view name = records::FileNameOf(module.path);
  return name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp");
}

// `scope` is a handle for dlsym.
const Library* Resolve(void* scope) {
  void* probe = dlsym(scope, kProbe);
  const Extent module = ModuleAt(runtime::Address(probe));
  // It must stay, since we keep its addresses.
  void* handle = dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
  auto* library = base::New<Library>();
  library->is_libomp = module.Holds(runtime::Address(dlsym(scope, "__kmpc_fork_call")));
  for (const Entry& entry : Entries()) {
    // Before glibc 2.36, RTLD_NEXT gives a symbol's oldest version, and a handle its default one.
    void* address = dlsym(scope, entry.name);
    if (module.Holds(runtime::Address(address))) address = dlsym(handle, entry.name);
    library->addresses.push_back(address);
  }
  return library;
}

// Set if the first copy to be used is in the global scope, where every module finds it first.
constinit std::atomic<const Library*> global_library{nullptr};

// Otherwise, the modules that have called so far. The list only grows.
struct Binding {
  Extent module;
  const Library* library;  // Null if the module is linked to none.
  const Binding* next;
};
constinit std::atomic<const Binding*> bindings{nullptr};

constinit std::atomic<const Library*> first_library{nullptr};
constinit thread_local const Library* latest_library = nullptr;

const Library* LinkedTo(const Extent& module) {
  int copies = 0;
  ForEachModule([&](const Extent& each) { copies += IsOpenMpRuntime(each) ? 1 : 0; });
  if (copies <= 1 && first_library != nullptr) return first_library;
  const runtime::OwnLoaderCalls own_calls;
  if (dlsym(RTLD_NEXT, kProbe) != nullptr) {
    const Library* library = Resolve(RTLD_NEXT);
    if (first_library == nullptr) global_library = library;
    return library;
  }
  void* handle = dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  const Library* library = dlsym(handle, kProbe) != nullptr ? Resolve(handle) : nullptr;
  dlclose(handle);
  return library;
}

const Binding& BindingOf(uintptr_t code) {
  for (const Binding* known = bindings; known != nullptr; known = known->next) {
    if (known->module.Holds(code)) return *known;
  }
  Extent module = ModuleAt(code);
  const Library* library = module.Holds(code) ? LinkedTo(module) : nullptr;
  if (!module.Holds(code)) module.begin = code, module.end = code + 1;
  if (const Library* none = nullptr; library != nullptr)
    first_library.compare_exchange_strong(none, library);
  auto* binding = base::New<Binding>(module, library, bindings.load());
  while (!bindings.compare_exchange_weak(binding->next, binding)) {
  }
  return *binding;
}

}  // namespace

std::span<const Entry> Entries() { return {__start_racegate_libgomp, __stop_racegate_libgomp}; }

void* Library::Find(const Entry& entry) const {
  void* address = addresses[&entry - Entries().data()];
  return address != nullptr ? address : RequireOriginal("libgomp", entry.name);
}

const Library& LibraryOf(uintptr_t code) {
  if (const Library* library = global_library.load(std::memory_order_acquire)) return *library;
  const Library* library = BindingOf(code).library;
  // After a tail call, the caller may be any module.
  if (library == nullptr)
    library = latest_library != nullptr ? latest_library : first_library.load();
  if (library == nullptr)
    library = BindingOf(runtime::Address(RequireOriginal("libgomp", kProbe))).library;
  if (library == nullptr) base::Fatal("libgomp's entry points cannot be found");
  return *(latest_library = library);
}

}  // namespace racegate::annotations::libgomp
