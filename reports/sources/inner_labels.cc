#include "reports/sources/inner_labels.h"

#include <iterator>
#include <utility>
#include <vector>

#include "llvm/ADT/iterator_range.h"
#include "llvm/Object/ELFObjectFile.h"

namespace racegate::reports {

InnerLabels::InnerLabels(const std::string& file) {
  using llvm::object::ELFSymbolRef;
  const auto binary = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(file));
  const auto* object =
      binary ? llvm::dyn_cast<llvm::object::ELFObjectFileBase>(binary->getBinary()) : nullptr;
  if (object == nullptr) return;
  const auto name_of = [](const ELFSymbolRef& symbol) {
    return llvm::expectedToOptional(symbol.getName()).value_or("");
  };
  std::map<uint64_t, ELFSymbolRef> functions;
  std::vector<std::pair<uint64_t, llvm::StringRef>> labels;
  for (const ELFSymbolRef symbol : object->symbols()) {
    const uint64_t address = llvm::expectedToOptional(symbol.getAddress()).value_or(0);
    if (symbol.getELFType() == llvm::ELF::STT_FUNC && symbol.getSize() != 0) {
      functions.emplace(address, symbol);
    } else if (symbol.getELFType() == llvm::ELF::STT_NOTYPE && !name_of(symbol).starts_with("$")) {
      labels.emplace_back(address, name_of(symbol));
    }
  }
  for (const auto& [address, label] : labels) {
    const auto next = functions.upper_bound(address);
    if (next == functions.begin()) continue;
    const auto& [begin, function] = *std::prev(next);
    if (address - begin < function.getSize())
      functions_.emplace(label,
                         Function{begin, begin + function.getSize(), name_of(function).str()});
  }
}

const std::string* InnerLabels::FunctionOf(const std::string& symbol, uint64_t offset) const {
  for (const auto& [label, function] : llvm::make_range(functions_.equal_range(symbol))) {
    if (function.begin <= offset && offset < function.end) return &function.name;
  }
  return nullptr;
}

}  // namespace racegate::reports
