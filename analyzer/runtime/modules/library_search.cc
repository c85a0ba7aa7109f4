#include "analyzer/runtime/modules/library_search.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <span>
#include <string_view>

#include "analyzer/base/backports/loaded_objects.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/modules/find_object.h"

namespace racegate::runtime {

namespace {

// In the order of the search. The system's folders come last.
base::Vector<base::String> SearchedFolders(link_map* module) {
  Dl_serinfo sizes{};
  if (dlinfo(module, RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  base::Vector<Dl_serinfo> storage(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(module, RTLD_DI_SERINFO, storage.data()) != 0) return {};
  base::Vector<base::String> folders;
  for (const Dl_serpath& each : std::span(&storage.front().dls_serpath[0], sizes.dls_cnt))
    folders.emplace_back(each.dls_name);
  return folders;
}

bool Exists(const base::String& path) {
  return base::SystemCall(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) == 0;
}

std::optional<base::String> WithOrigin(link_map* module, Caller caller, base::String name) {
  base::String origin(PATH_MAX, '\0');
  // The loader works the program's own folder out only when it needs that.
  if (module->l_name[0] == '\0') {
    const std::string_view program = ModulePathOf(static_cast<uintptr_t>(caller));
    origin = program.substr(0, program.rfind('/'));
  } else if (dlinfo(module, RTLD_DI_ORIGIN, origin.data()) != 0) {
    return std::nullopt;
  }
  for (const std::string_view token : {"$ORIGIN/", "${ORIGIN}/"}) {
    if (name.starts_with(token)) return name.replace(0, token.size() - 1, origin.c_str());
  }
  return std::nullopt;
}

}  // namespace

bool DependsOnCaller(const char* name) {
  return std::strchr(name, '/') == nullptr || std::strstr(name, "$ORIGIN") != nullptr ||
         std::strstr(name, "${ORIGIN}") != nullptr;
}

std::optional<base::String> AsSeenBy(Caller caller, const char* name) {
  const OwnLoaderCalls own_calls;
  link_map* module = LinkMapAt(static_cast<uintptr_t>(caller));
  if (module == nullptr) return std::nullopt;
  if (std::strchr(name, '/') != nullptr) return WithOrigin(module, caller, name);
  const base::Vector<base::String> theirs = SearchedFolders(module);
  const base::Vector<base::String> ours = SearchedFolders(base::OwnLinkMap());
  // The loader searches the common end of the two lists for us as it would for the caller.
  const auto [their_end, our_end] =
      std::mismatch(theirs.rbegin(), theirs.rend(), ours.rbegin(), ours.rend());
  for (const base::String& folder : std::span(theirs.begin(), their_end.base())) {
    // Only the loader knows which of the variants in there it prefers.
    if (Exists(folder + "/glibc-hwcaps")) return std::nullopt;
    if (base::String path = folder + '/' + name; Exists(path)) return path;
  }
  // The program's DT_RPATH may be listed twice for us.
  for (const base::String& folder : std::span(ours.begin(), our_end.base())) {
    if (std::ranges::count(theirs, folder) == 0 && Exists(folder + '/' + name)) return std::nullopt;
  }
  return name;
}

}  // namespace racegate::runtime
