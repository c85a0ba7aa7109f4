// How the model names Abseil's functions, whatever the inline namespace of their version.

#ifndef RACEGATE_ANNOTATIONS_ABSEIL_LIBRARY_H_
#define RACEGATE_ANNOTATIONS_ABSEIL_LIBRARY_H_

#include "annotations/support/stand_in.h"

// `name` is what follows the version's namespace in the mangled name, less the numbers of its
// substitutions, which depend on whether there is such a namespace.
#define RACEGATE_ABSEIL(name, result, function, parameters) \
  RACEGATE_STAND_IN(RACEGATE_ABSEIL_PREFIX name, result, function, parameters)

#define RACEGATE_ABSEIL_PREFIX "absl::"

#endif  // RACEGATE_ANNOTATIONS_ABSEIL_LIBRARY_H_
