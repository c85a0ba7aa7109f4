// Reads what write_forms wrote, and writes it with its instructions patched, as machine code would
// be, and with their stubs after it.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/patching/decoder.h"
#include "analyzer/patching/plan.h"
#include "analyzer/records/patching.h"
#include "analyzer/records/stub_branches.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace racegate::patching {
namespace {

using llvm::StringRef;

constexpr uint32_t kNop = 0xd503201f;
constexpr uint32_t kReturn = 0xd65f03c0;

template <typename Element>
std::vector<Element> Take(std::string_view& bytes, size_t count) {
  std::vector<Element> elements(count);
  bytes.copy(reinterpret_cast<char*>(elements.data()), count * sizeof(Element));
  bytes.remove_prefix(count * sizeof(Element));
  return elements;
}

int Run() {
  std::vector<std::string> statements;
  std::vector<uint32_t> words;
  std::vector<size_t> statement_of_word;
  for (std::string line; std::getline(std::cin, line);) {
    for (StringRef statement : llvm::split(line, "; ")) {
      statements.push_back(statement.str());
      uint32_t word = statement.starts_with("b ") ? kReturn : kNop;
      if (statement.consume_front(".inst ")) {
        statement.getAsInteger(10, word);
      } else if (word != kReturn && !statement.contains("hint #")) {
        continue;
      }
      words.push_back(word);
      statement_of_word.push_back(statements.size() - 1);
    }
  }

  const CodeRange all{0, words.size() * sizeof(uint32_t)};
  ModuleImage module;
  module.kind = records::PlanKind::kWhole;
  module.image.sections = {{0, {reinterpret_cast<const char*>(words.data()), all.end}}};
  module.image.selected = module.image.marked_code = {all};
  Decoder decoder;
  const std::string plan = MakePlan(module, {}, decoder);

  std::string_view rest = plan;
  const auto header = Take<records::PlanHeader>(rest, 1)[0];
  const std::vector<char> names = Take<char>(rest, header.names_size);
  Take<CodeRange>(rest, header.selected_count + header.run_count);
  const uint64_t stubs_at = llvm::alignTo(all.end, 4096);
  for (const records::Patch& patch : Take<records::Patch>(rest, header.patch_count)) {
    statements[statement_of_word[patch.offset / sizeof(uint32_t)]] =
        ".inst " + std::to_string(records::BranchToStub(patch, stubs_at));
  }
  const std::vector<uint32_t> fixups = Take<uint32_t>(rest, header.fixup_count);
  std::vector<uint32_t> stubs = Take<uint32_t>(rest, header.stubs_size / sizeof(uint32_t));
  for (const uint32_t index : fixups)
    stubs[index] = records::FixedUp(stubs[index], static_cast<int64_t>(stubs_at));
  stubs.resize(stubs.size() - 2 * std::ranges::count(names, '\0'));

  std::printf(".text\n.p2align 12\n");
  for (const std::string& statement : statements) std::printf("%s\n", statement.c_str());
  std::printf(".text\n.p2align 12\n");
  for (const uint32_t word : stubs) std::printf(".inst %u\n", word);
  for (size_t at = 0; at < names.size(); at += std::strlen(&names[at]) + 1)
    std::printf(".xword %s\n", &names[at]);
  return 0;
}

}  // namespace
}  // namespace racegate::patching

int main() { return racegate::patching::Run(); }
