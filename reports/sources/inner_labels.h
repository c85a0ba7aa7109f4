// Plain labels inside functions in assembly, which LLVM's symbolizer takes for functions.

#ifndef RACEGATE_REPORTS_SOURCES_INNER_LABELS_H_
#define RACEGATE_REPORTS_SOURCES_INNER_LABELS_H_

#include <cstdint>
#include <map>
#include <string>

namespace racegate::reports {

class InnerLabels {
 public:
  InnerLabels() = default;
  explicit InnerLabels(const std::string& file);

  // If `symbol` is a label in a function that has a size, and `offset` is in that function too:
  // the function's symbol. Otherwise null.
  const std::string* FunctionOf(const std::string& symbol, uint64_t offset) const;

 private:
  struct Function {
    uint64_t begin;
    uint64_t end;
    std::string name;
  };

  std::multimap<std::string, Function> functions_;  // By label.
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_INNER_LABELS_H_
