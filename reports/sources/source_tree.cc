#include "reports/sources/source_tree.h"

#include <algorithm>
#include <initializer_list>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "reports/text/escape.h"
#include "reports/text/text_file.h"

namespace racegate::reports {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;
using llvm::StringRef;

bool IsLibrary(StringRef file) {
  const auto under = [&](StringRef folder) { return file.starts_with(folder); };
  const auto within = [&](StringRef folder) { return file.contains(folder); };
  return llvm::any_of(
             std::initializer_list<StringRef>{"/usr/include/", "/usr/lib/", "/usr/local/include/",
                                              "/usr/aarch64-linux-gnu/"},
             under) ||
         llvm::any_of(std::initializer_list<StringRef>{"/include/c++/", "/lib/clang/", "/lib/gcc/",
                                                       "include/racegate/", "googletest/src/",
                                                       "include/gtest/", "include/gmock/"},
                      within);
}

bool HoldsAny(StringRef folder, std::initializer_list<StringRef> names) {
  return llvm::any_of(names, [&](StringRef name) { return fs::exists(folder + "/" + name); });
}

struct Roots {
  StringRef repository;
  StringRef build;
};

// Workspaces and build folders stand alone, while the other build files nest.
Roots FindRoots(StringRef file) {
  Roots roots;
  bool settled = false;
  for (StringRef folder = path::parent_path(file); folder.size() > 1 && roots.repository.empty();
       folder = path::parent_path(folder)) {
    if (!settled) {
      settled =
          HoldsAny(folder, {"WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "CMakeCache.txt"});
      if (settled ||
          HoldsAny(folder, {"CMakeLists.txt", "Makefile", "SConstruct", "meson.build"})) {
        roots.build = folder;
      }
    }
    if (HoldsAny(folder, {".git"})) roots.repository = folder;
  }
  return roots;
}

// Bazel's binaries lie below the execution root, which mirrors the workspace.
std::string FindRelative(const std::string& file, const std::string& binary) {
  llvm::SmallString<256> real;
  if (!fs::real_path(binary, real)) {
    for (StringRef folder = path::parent_path(real); folder.size() > 1;
         folder = path::parent_path(folder)) {
      if (fs::exists(folder + "/" + file)) return (folder + "/" + file).str();
    }
  }
  return file;
}

// A generated file's path holds the name of its build configuration.
std::string WithoutConfiguration(StringRef file) {
  if (!file.consume_front("bazel-out/")) return file.str();
  return "bazel-" + file.split('/').second.str();
}

}  // namespace

std::string WithoutSandbox(std::string_view word) {
  const StringRef text = word;
  const size_t start = text.find('/');
  for (const auto& [marker, root] :
       {std::pair<StringRef, StringRef>{".runfiles/", "bazel-bin/"}, {"/execroot/", ""}}) {
    if (const size_t at = text.rfind(marker); at != StringRef::npos && start <= at) {
      const StringRef option = text.take_front(text.take_front(start).rfind('=') + 1);
      return (option + root + text.substr(at + marker.size()).split('/').second).str();
    }
  }
  StringRef rest = text;
  rest.consume_front("/proc/self/cwd/");
  return rest.str();
}

const Source& SourceTree::Find(const std::string& path, const std::string& binary,
                               std::optional<std::string_view> embedded) {
  const auto [entry, added] = sources_.try_emplace({path, binary});
  Source& source = entry->second;
  if (!added) return source;

  llvm::SmallString<256> clean(WithoutSandbox(path));
  path::remove_dots(clean, /*remove_dot_dot=*/true);
  const StringRef file = clean;
  source.library = IsLibrary(file);
  source.full = file;
  source.shown = source.identity = WithoutConfiguration(file);
  if (source.library) {
    source.identity = path::filename(file);
  } else if (path::is_absolute(file)) {
    const Roots roots = FindRoots(file);
    const auto from = [&](StringRef root, StringRef other, StringRef with_neither) {
      if (root.empty()) root = other;
      return root.empty() ? with_neither : file.substr(root.size() + 1);
    };
    source.shown = from(roots.repository, roots.build, file);
    source.identity = from(roots.build, roots.repository, path::filename(file));
  } else {
    const bool still_there =
        path.starts_with('/') && !path.starts_with("/proc/") && fs::exists(path);
    source.full = still_there ? path : FindRelative(source.full, binary);
  }
  source.shown = ValidText(source.shown);
  if (source.library || !reads_text_) return source;

  if (embedded && !embedded->empty()) {
    source.text.emplace(std::string(*embedded), SortOf(file));
  } else if (fs::is_regular_file(source.full)) {
    if (auto text = llvm::expectedToOptional(ReadFile(source.full, kMaxTextFileBytes))) {
      source.text.emplace(std::move(*text), SortOf(file));
    }
  }
  if (source.text) source.version1.emplace(source.text->text(), SortOf(file));
  return source;
}

}  // namespace racegate::reports
