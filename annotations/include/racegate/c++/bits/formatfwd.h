// Stands in front of libstdc++'s header, so that std::format is compiled with the program. From
// version 16 on it is prebuilt.

#pragma GCC system_header

#include_next <bits/formatfwd.h>

// Only <format> has both that macro and extern templates. Standing in front of <format> itself
// would make __has_include find it in versions that lack it.
#if _GLIBCXX_EXTERN_TEMPLATE == 1
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE (!defined(_GLIBCXX_WIDEN))
#endif
