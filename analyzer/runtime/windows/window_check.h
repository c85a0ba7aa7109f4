// The second shadow, in which window is checked against window. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOW_CHECK_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOW_CHECK_H_

#include <cstdint>

#include "analyzer/engine/shadow/shadow.h"

namespace racegate::runtime {

extern constinit engine::Shadow window_shadow;

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOW_CHECK_H_
