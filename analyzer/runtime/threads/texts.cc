// Text by number, as api/context.h declares it.

#include <cstring>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/base/intern_table.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

constinit base::InternTable texts;

}  // namespace

TextId InternText(std::string_view text) {
  constexpr size_t kLongestText = 4096;
  if (text.empty()) return TextId{};
  text = text.substr(0, kLongestText);
  const Scope if_possible;
  base::Vector<uint64_t> words(text.size() / sizeof(uint64_t) + 2);
  words[0] = text.size();
  std::memcpy(&words[1], text.data(), text.size());
  return TextId{texts.Intern(words)};
}

std::string_view TextOf(TextId id) {
  if (id == TextId{}) return "";
  const Scope if_possible;
  const base::InternTable::Words words = texts.Get(static_cast<uint32_t>(id));
  return {reinterpret_cast<const char*>(&words[1]), words[0]};
}

}  // namespace racegate::runtime
