#include "annotations/support/interpose.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/records/libraries.h"
#include "analyzer/runtime/api/loader.h"

namespace racegate::annotations {
namespace {

constexpr int kLoaderFailureStatus = 127;

bool NameStartsWith(const char* path, std::string_view prefix) {
  return records::FileNameOf(path).starts_with(prefix);
}

struct Search {
  const char* library;
  base::Vector<const char*> paths;
};

int CollectMatch(dl_phdr_info* module, size_t, void* argument) {
  auto* search = static_cast<Search*>(argument);
  if (NameStartsWith(module->dlpi_name, search->library))
    search->paths.push_back(module->dlpi_name);
  return 0;
}

template <typename Accepts>
void* OpenFirst(const char* library, const Accepts& accepts) {
  const runtime::OwnLoaderCalls own_calls;
  Search search{library, {}};
  dl_iterate_phdr(CollectMatch, &search);
  for (const char* path : search.paths) {
    void* handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    if (accepts(handle)) return handle;
    dlclose(handle);
  }
  return nullptr;
}

void* FindInLoadedLibrary(const char* library, const char* symbol) {
  void* user = OpenFirst(library, [&](void* each) { return dlsym(each, symbol) != nullptr; });
  if (user == nullptr) return nullptr;
  void* found = dlsym(user, symbol);
  // The caller keeps the address, so its library stays open. A plug-in that only needs that library
  // must still be unloaded when the program closes it.
  if (Dl_info definer; dladdr(found, &definer) != 0)
    dlopen(definer.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  dlclose(user);
  return found;
}

}  // namespace

void* OpenLoadedLibrary(bool (*accepts)(void* handle)) { return OpenFirst("", accepts); }

void* FindOriginal(const char* library, const char* symbol) {
  // The library may be the allocator, which dlsym calls before glibc 2.34.
  if (void* early = runtime::FindNext(symbol)) return early;
  const runtime::OwnLoaderCalls own_calls;
  void* found = dlsym(RTLD_NEXT, symbol);
  return found != nullptr ? found : FindInLoadedLibrary(library, symbol);
}

void* RequireOriginal(const char* library, const char* symbol) {
  if (void* found = FindOriginal(library, symbol)) return found;
  dprintf(STDERR_FILENO, "racegate: undefined symbol %s: %s is not loaded\n", symbol, library);
  _exit(kLoaderFailureStatus);
}

bool IsInLibrary(const void* address, const char* library) {
  Dl_info module;
  return dladdr(address, &module) != 0 && NameStartsWith(module.dli_fname, library);
}

bool IsSameModule(const void* first, const void* second) {
  Dl_info one;
  Dl_info other;
  return dladdr(first, &one) != 0 && dladdr(second, &other) != 0 &&
         one.dli_fbase == other.dli_fbase;
}

}  // namespace racegate::annotations
