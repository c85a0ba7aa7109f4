
#include "analyzer/runtime/context/descriptors.h"

#include <algorithm>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

constinit base::SpinLock descriptors_lock;
constinit base::Lazy<base::OrderedMap<unsigned, Descriptor>> descriptors;

std::optional<int> DescriptorAt(uintptr_t address) {
  const std::lock_guard hold(descriptors_lock);
  const auto found = std::ranges::find(*descriptors, address,
                                       [](const auto& entry) { return Address(&entry.second); });
  return found != descriptors->end() ? std::optional<int>(found->first) : std::nullopt;
}

}  // namespace racegate::runtime
