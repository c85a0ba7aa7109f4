// The file descriptors that instrumented code has used. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CONTEXT_DESCRIPTORS_H_
#define RACEGATE_ANALYZER_RUNTIME_CONTEXT_DESCRIPTORS_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"

namespace racegate::runtime {

using Inode = std::pair<dev_t, ino_t>;

// Its address is the number's byte.
struct Descriptor {
  Inode file{};               // Tells when it was closed and opened again, both unseen.
  engine::Epoch closed{};     // When, unless it is open.
  engine::Epoch last_user{};  // It need not ask the kernel again, as it cannot race with itself.
};

extern constinit base::SpinLock descriptors_lock;  // Comes before a line's.
extern constinit base::Lazy<base::OrderedMap<unsigned, Descriptor>> descriptors;

// The descriptor whose byte this is.
std::optional<int> DescriptorAt(uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CONTEXT_DESCRIPTORS_H_
