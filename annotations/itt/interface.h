// The declarations of the collector's functions, __racegate_itt_NAME, from the public headers.

#ifndef RACEGATE_ANNOTATIONS_ITT_INTERFACE_H_
#define RACEGATE_ANNOTATIONS_ITT_INTERFACE_H_

#include <cstddef>
#include <cstring>
#include <string_view>

#define __RACEGATE__ 1
#include "annotations/include/racegate/itt/ittnotify.h"         // IWYU pragma: export
#include "annotations/include/racegate/itt/jitprofiling.h"      // IWYU pragma: export
#include "annotations/include/racegate/itt/legacy/ittnotify.h"  // IWYU pragma: export

namespace racegate::annotations::itt {

// Any of the user's strings may be null.
inline std::string_view Text(const char* text) { return text == nullptr ? "" : text; }

// A string with a length need not end there, but may end sooner.
inline std::string_view Text(const char* text, int length) {
  if (text == nullptr || length < 0) return Text(text);
  return {text, strnlen(text, static_cast<size_t>(length))};
}

}  // namespace racegate::annotations::itt

#endif  // RACEGATE_ANNOTATIONS_ITT_INTERFACE_H_
