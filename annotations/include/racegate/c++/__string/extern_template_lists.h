// Stands in front of libc++'s header, so that the members of std::string and std::wstring are
// compiled with the program.

#pragma GCC system_header

#if __has_include_next(<__string/extern_template_lists.h>)
#include_next <__string/extern_template_lists.h>
#endif

#undef _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST
#define _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST(...)
#undef _LIBCPP_STRING_UNSTABLE_EXTERN_TEMPLATE_LIST
#define _LIBCPP_STRING_UNSTABLE_EXTERN_TEMPLATE_LIST(...)
