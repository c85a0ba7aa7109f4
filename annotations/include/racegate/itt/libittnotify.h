// The oldest name of the legacy ITT interface.

#ifndef RACEGATE_ITT_LIBITTNOTIFY_H_
#define RACEGATE_ITT_LIBITTNOTIFY_H_

#include "legacy/ittnotify.h"

#endif  // RACEGATE_ITT_LIBITTNOTIFY_H_
