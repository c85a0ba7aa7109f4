#include "analyzer/runtime/modules/real.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cerrno>
#include <initializer_list>

#include "analyzer/base/backports/loaded_objects.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/fatal.h"
#include "analyzer/records/libraries.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/modules/dynamic_symbols.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// Objects that are never unloaded, and so can be searched with no lock.
struct LastingObjects {
  const link_map* program;
  // The last that the runtime needs. Those between the two were loaded at start-up too. Null if the
  // runtime came after libc.
  const link_map* last;
  const link_map* needed[8];
};

// First called while no other thread can load or unload: at start-up, or else from the constructor.
const LastingObjects& Lasting() {
  static constinit LastingObjects objects{};
  if (objects.program != nullptr) return objects;
  const link_map* own = base::OwnLinkMap();
  const DynamicSymbols own_symbols(*own);
  const link_map* program = own;
  while (program->l_prev != nullptr) program = program->l_prev;
  size_t count = 0;
  bool past_own = false;
  bool follows_libc = false;
  for (const link_map* each = program; each != nullptr; each = each->l_next) {
    past_own |= each == own;
    const std::string_view soname = DynamicSymbols(*each).Soname();
    if (!own_symbols.Needs(soname) || count == std::size(objects.needed)) continue;
    objects.needed[count++] = each;
    follows_libc |= !past_own && soname == "libc.so.6";
    if (past_own && !follows_libc) objects.last = each;
  }
  objects.program = program;
  return objects;
}

__attribute__((constructor)) void FindLastingObjects() { Lasting(); }

}  // namespace

const link_map& ProgramObject() { return *Lasting().program; }

const link_map* NextObjectWith(std::string_view name, std::string_view version) {
  const LastingObjects& objects = Lasting();
  const auto defines = [&](const link_map* object) {
    return object != nullptr && DynamicSymbols(*object).Find(name, version) != nullptr;
  };
  for (const link_map* each = base::OwnLinkMap();
       objects.last != nullptr && each != objects.last;) {
    each = each->l_next;
    if (defines(each)) return each;
  }
  const auto* const found = std::ranges::find_if(objects.needed, defines);
  return found != std::end(objects.needed) ? *found : nullptr;
}

void* FindNextVersion(std::string_view name, std::string_view version) {
  const link_map* object = NextObjectWith(name, version);
  if (object == nullptr) return nullptr;
  const DynamicSymbols symbols(*object);
  return symbols.AddressOf(*symbols.Find(name, version));
}

void* FindNext(std::string_view name) {
  return FindNextVersion(name, DynamicSymbols::kDefaultVersion);
}

// The loader lists each library after one that needs it.
bool ProgramNeedsRuntime() {
  base::Vector<const link_map*> needed = {&ProgramObject()};
  for (const link_map* each = ProgramObject().l_next; needed.back() != base::OwnLinkMap();
       each = each->l_next) {
    if (each == nullptr) return false;
    const std::string_view path = each->l_name;
    const auto needs_it = [&](const link_map* user) {
      const DynamicSymbols symbols(*user);
      return symbols.Needs(path) || symbols.Needs(records::FileNameOf(path));
    };
    if (std::ranges::any_of(needed, needs_it)) needed.push_back(each);
  }
  return true;
}

bool IsOwnDefinition(const char* name) {
  const OwnLoaderCalls own_calls;
  dl_find_object found{};
  return _dl_find_object(dlsym(RTLD_DEFAULT, name), &found) == 0 &&
         found.dlfo_link_map == base::OwnLinkMap();
}

void* FindReal(const char* name) {
  // Before 2.34 dlsym allocates, and before 2.36 it gives the oldest version for RTLD_NEXT.
  if (void* function = FindNext(name)) return function;
  const Muted muted;
  const int saved_errno = errno;
  const OwnLoaderCalls own_calls;
  void* function = dlsym(RTLD_NEXT, name);
  // The C++ library may be loaded for one plug-in alone.
  for (const char* library : {"libstdc++.so.6", "libc++.so.1"}) {
    if (function != nullptr) break;
    if (void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD)) function = dlsym(handle, name);
  }
  if (function == nullptr)
    base::Fatal("a library function that the runtime forwards to is missing");
  errno = saved_errno;
  return function;
}

}  // namespace racegate::runtime
