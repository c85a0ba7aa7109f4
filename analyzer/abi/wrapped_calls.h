// The library functions whose buffers count as accesses when instrumented code calls them.
//
// The pass turns each use of NAME into __racegate_call_NAME, which has the same signature. For
// objects built by GCC the linker's --wrap=NAME does the same, through the alias __wrap_NAME.

#ifndef RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_
#define RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_

#include <string_view>

namespace racegate::abi {

inline constexpr std::string_view kWrapperPrefix = "__racegate_call_";

// clang-format off
inline constexpr std::string_view kWrappedCalls[] = {
    // Counted bytes.
    "memcpy", "__memcpy_chk", "memmove", "__memmove_chk", "mempcpy", "__mempcpy_chk", "bcopy",
    "memccpy", "memset", "__memset_chk", "bzero", "explicit_bzero", "__explicit_bzero_chk",
    "memcmp", "bcmp", "memchr", "memrchr", "memmem", "wmemcpy", "__wmemcpy_chk", "wmemmove",
    "__wmemmove_chk", "wmemset", "__wmemset_chk", "wmemcmp", "qsort", "qsort_r",
    // Text.
    "strlen", "strnlen", "wcslen", "strcpy", "__strcpy_chk", "stpcpy", "__stpcpy_chk", "strncpy",
    "__strncpy_chk", "stpncpy", "__stpncpy_chk", "strcat", "__strcat_chk", "strncat",
    "__strncat_chk", "strdup", "strndup", "strcmp", "strncmp", "strcasecmp", "strncasecmp",
    "strchr", "strchrnul", "strrchr", "strstr", "strcasestr", "strpbrk", "strspn", "strcspn",
    "strtol", "strtoll", "strtoul", "strtoull", "strtof", "strtod",
    "__isoc99_sscanf", "__isoc99_vsscanf", "strtok", "strtok_r", "strsep",
    // Structures that are filled in.
    "stat", "stat64", "lstat", "lstat64", "fstat", "fstat64", "clock_gettime", "gettimeofday",
    // Descriptors and streams.
    "read", "__read_chk", "pread", "__pread_chk", "pread64", "__pread64_chk", "recv", "__recv_chk",
    "recvfrom", "__recvfrom_chk", "readv", "preadv", "preadv64", "recvmsg", "getrandom", "write",
    "pwrite", "pwrite64", "send", "sendto", "writev", "pwritev", "pwritev64", "sendmsg", "fread",
    "__fread_chk", "fwrite", "fread_unlocked", "__fread_unlocked_chk", "fwrite_unlocked", "fgets",
    "__fgets_chk", "getdelim", "__getdelim", "fputs", "puts",
    // Condition variables.
    "pthread_cond_signal", "pthread_cond_broadcast", "pthread_cond_destroy",
    "_ZNSt18condition_variable10notify_oneEv", "_ZNSt18condition_variable10notify_allEv",
    "_ZNSt18condition_variableD1Ev", "_ZNSt3__118condition_variable10notify_oneEv",
    "_ZNSt3__118condition_variable10notify_allEv",
    // Formatting.
    "sprintf", "vsprintf", "__sprintf_chk", "__vsprintf_chk", "snprintf", "vsnprintf",
    "__snprintf_chk", "__vsnprintf_chk", "printf", "vprintf", "__printf_chk", "__vprintf_chk",
    "fprintf", "vfprintf", "__fprintf_chk", "__vfprintf_chk",
};
// clang-format on

}  // namespace racegate::abi

#endif  // RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_
