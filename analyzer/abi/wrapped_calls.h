// The library functions whose buffers count as accesses when instrumented code calls them.
//
// The pass turns each use of NAME into __racegate_call_NAME, which has the same signature. For
// objects built by GCC the linker's --wrap=NAME does the same, through the alias __wrap_NAME.
//
// A call of a listed name links whatever glibc has. So a function that build scripts test for, and
// that glibc 2.28 lacks, belongs in analyzer/runtime/interceptors/wrappers/later_calls.cc.

#ifndef RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_
#define RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_

#include <string_view>

namespace racegate::abi {

inline constexpr std::string_view kWrapperPrefix = "__racegate_call_";

// clang-format off
inline constexpr std::string_view kWrappedCalls[] = {
    // Counted bytes.
    "memcpy", "__memcpy_chk", "memmove", "__memmove_chk", "mempcpy", "__mempcpy_chk", "wmemcpy",
    "__wmemcpy_chk", "wmemmove", "__wmemmove_chk", "wmempcpy", "__wmempcpy_chk", "bcopy", "swab",
    "memccpy", "memset", "__memset_chk", "wmemset", "__wmemset_chk", "explicit_bzero",
    "__explicit_bzero_chk", "bzero", "memcmp", "bcmp", "wmemcmp", "memchr", "rawmemchr", "wmemchr",
    "memrchr", "memmem", "__memcmpeq", "qsort", "qsort_r",
    // Text.
    "strlen", "wcslen", "strnlen", "wcsnlen", "strcpy", "__strcpy_chk", "wcscpy", "__wcscpy_chk",
    "stpcpy", "__stpcpy_chk", "strncpy", "__strncpy_chk", "wcsncpy", "__wcsncpy_chk", "stpncpy",
    "__stpncpy_chk", "strcat", "__strcat_chk", "wcscat", "__wcscat_chk", "strncat", "__strncat_chk",
    "wcsncat", "__wcsncat_chk", "strdup", "wcsdup", "strndup", "strcmp", "wcscmp", "strcasecmp",
    "wcscasecmp", "strncmp", "wcsncmp", "strncasecmp", "wcsncasecmp", "strcoll", "wcscoll",
    "strxfrm", "wcsxfrm", "strverscmp", "fnmatch", "regcomp", "regerror", "regfree", "regexec",
    "strchr", "wcschr", "strchrnul", "strrchr", "wcsrchr", "strpbrk", "wcspbrk", "strstr", "wcsstr",
    "strcasestr", "strspn", "wcsspn", "strcspn", "wcscspn",
    // Numbers, tokens and encodings.
    "strtol", "strtoll", "strtoul", "strtoull", "strtoimax", "strtoumax", "strtof", "strtod",
    "strtold", "wcstol", "wcstoll", "wcstoul", "wcstoull", "wcstoimax", "wcstoumax", "wcstof",
    "wcstod", "wcstold", "atoi", "atol", "atoll", "atof", "strtok_r", "wcstok", "strsep", "strtok",
    "mbstowcs", "__mbstowcs_chk", "wcstombs", "__wcstombs_chk", "mbsrtowcs", "__mbsrtowcs_chk",
    "wcsrtombs", "__wcsrtombs_chk", "mbrtowc", "wcrtomb", "__wcrtomb_chk", "wctomb", "__wctomb_chk",
    "mbtowc", "mbsnrtowcs", "__mbsnrtowcs_chk", "wcsnrtombs", "__wcsnrtombs_chk", "iconv",
    "inet_addr", "inet_aton", "inet_pton", "__inet_pton_chk", "inet_ntop", "__inet_ntop_chk",
    "__isoc23_strtol", "__isoc23_strtoll", "__isoc23_strtoul", "__isoc23_strtoull",
    "__isoc23_strtoimax", "__isoc23_strtoumax", "__isoc23_wcstol", "__isoc23_wcstoll",
    "__isoc23_wcstoul", "__isoc23_wcstoull", "__isoc23_wcstoimax", "__isoc23_wcstoumax",
    // scanf's family.
    "__isoc99_vsscanf", "__isoc99_sscanf", "__isoc99_vfscanf", "__isoc99_fscanf", "__isoc99_vscanf",
    "__isoc99_scanf", "__isoc99_vswscanf", "__isoc99_swscanf", "__isoc99_vfwscanf",
    "__isoc99_fwscanf", "__isoc23_vsscanf", "__isoc23_sscanf", "__isoc23_vfscanf",
    "__isoc23_fscanf", "__isoc23_vscanf", "__isoc23_scanf", "__isoc23_vswscanf", "__isoc23_swscanf",
    "__isoc23_vfwscanf", "__isoc23_fwscanf", "vsscanf", "sscanf", "vfscanf", "fscanf", "vscanf",
    "scanf", "vswscanf", "swscanf", "vfwscanf", "fwscanf",
    // printf's family.
    "vsprintf", "sprintf", "__vsprintf_chk", "__sprintf_chk", "vsnprintf", "snprintf",
    "__vsnprintf_chk", "__snprintf_chk", "vswprintf", "swprintf", "__vswprintf_chk",
    "__swprintf_chk", "vfprintf", "fprintf", "__vfprintf_chk", "__fprintf_chk", "vfwprintf",
    "fwprintf", "__vfwprintf_chk", "__fwprintf_chk", "vdprintf", "dprintf", "__vdprintf_chk",
    "__dprintf_chk", "vprintf", "printf", "__vprintf_chk", "__printf_chk", "vwprintf", "wprintf",
    "__vwprintf_chk", "__wprintf_chk", "vasprintf", "asprintf", "__vasprintf_chk", "__asprintf_chk",
    "vsyslog", "syslog", "__vsyslog_chk", "__syslog_chk",
    // Descriptors and streams.
    "read", "__read_chk", "pread", "__pread_chk", "pread64", "__pread64_chk", "recv", "__recv_chk",
    "mq_receive", "mq_timedreceive", "eventfd_read", "getrandom", "getentropy",
    "readv", "preadv", "preadv64", "preadv2", "preadv64v2", "recvmsg", "recvmmsg", "write",
    "pwrite", "pwrite64", "send", "sendto", "mq_send", "mq_timedsend", "writev", "pwritev",
    "pwritev64", "pwritev2", "pwritev64v2", "sendmsg", "sendmmsg", "msgsnd", "msgrcv", "sendfile",
    "sendfile64", "aio_read", "aio_write", "lio_listio", "aio_return", "aio_read64", "aio_write64",
    "lio_listio64", "aio_return64", "recvfrom", "__recvfrom_chk", "getsockname", "getpeername",
    "getsockopt", "accept", "accept4", "setsockopt", "bind", "connect", "poll", "__poll_chk",
    "ppoll", "__ppoll_chk", "select", "pselect", "epoll_ctl", "epoll_wait",
    "epoll_pwait", "fread", "fread_unlocked", "__fread_chk", "__fread_unlocked_chk", "fgets",
    "fgets_unlocked", "fgetws", "__fgets_chk", "__fgets_unlocked_chk", "__fgetws_chk", "getline",
    "getdelim", "__getdelim", "fwrite", "fwrite_unlocked", "fputs", "fputs_unlocked", "fputws",
    "puts", "perror",
    // Files.
    "opendir", "remove", "unlink", "unlinkat", "mkdir", "mkdirat", "rmdir", "chdir", "mkfifo",
    "creat", "creat64", "access", "faccessat", "chmod", "fchmodat", "chown", "lchown", "truncate",
    "truncate64", "pathconf", "canonicalize_file_name", "inotify_add_watch", "memfd_create",
    "shm_open", "shm_unlink", "sem_unlink", "__open_2", "__open64_2", "__openat_2", "__openat64_2",
    "rename", "renameat", "link", "linkat", "symlink", "symlinkat", "utime", "utimes", "utimensat",
    "open", "open64", "openat", "openat64", "ioctl", "stat", "stat64", "lstat", "lstat64",
    "fstatat", "fstatat64", "statx", "statvfs", "statvfs64", "fstat", "statfs", "statfs64",
    "fstat64", "fstatfs", "fstatfs64", "fstatvfs", "fstatvfs64", "fopen", "fopen64", "mkstemp",
    "mkstemp64", "mkdtemp", "getcwd", "__getcwd_chk", "realpath", "__realpath_chk", "readlink",
    "__readlink_chk", "readlinkat", "__readlinkat_chk", "mkostemp", "mkstemps", "freopen",
    "mkostemp64", "mkstemps64",
    "freopen64", "fdopen", "ttyname_r", "__ttyname_r_chk", "ptsname_r", "__ptsname_r_chk",
    "tcgetattr", "tcsetattr", "readdir", "scandir", "glob", "globfree", "readdir64", "scandir64",
    "glob64", "globfree64", "getxattr", "setxattr", "listxattr", "lgetxattr", "lsetxattr",
    "llistxattr", "fgetxattr", "fsetxattr", "flistxattr", "__xstat", "__xstat64", "__lxstat",
    "__lxstat64", "__fxstat", "__fxstat64", "__fxstatat", "__fxstatat64",
    // The time, signals and the process.
    "clock_gettime", "clock_getres", "gettimeofday", "time", "mktime", "timegm", "localtime",
    "localtime_r", "gmtime", "gmtime_r", "ctime", "ctime_r", "asctime", "asctime_r", "strftime",
    "wcsftime", "strptime", "nanosleep", "clock_nanosleep", "getitimer", "timer_gettime",
    "timerfd_gettime", "setitimer", "timer_settime", "timerfd_settime", "clock_getcpuclockid",
    "pthread_getcpuclockid", "times", "sigemptyset", "sigfillset", "sigaddset", "sigdelset",
    "sigismember", "sigpending", "sigsuspend", "sigprocmask", "pthread_sigmask", "sigwait",
    "sigwaitinfo", "sigtimedwait", "sigaction", "getrusage", "getrlimit", "getrlimit64",
    "setrlimit", "setrlimit64", "uname", "sysinfo", "sched_getparam", "pthread_getschedparam",
    "getloadavg", "backtrace", "backtrace_symbols", "confstr", "__confstr_chk", "pipe", "pipe2",
    "socketpair", "waitpid", "wait", "wait3", "wait4", "waitid", "sched_setaffinity",
    "pthread_setaffinity_np", "pthread_setname_np", "sched_getaffinity", "pthread_getaffinity_np",
    "pthread_getname_np", "gethostname", "__gethostname_chk", "strerror_r", "__xpg_strerror_r",
    "prctl", "rand_r", "erand48", "nrand48", "jrand48", "random_r", "drand48_r", "lrand48_r",
    "mrand48_r",
    // Hosts, users and groups.
    "getaddrinfo", "freeaddrinfo", "getnameinfo", "getifaddrs", "if_nametoindex", "if_indextoname",
    "gethostbyname", "gethostbyname2", "gethostbyaddr", "getservbyname", "getprotobyname",
    "getprotobynumber", "getpwnam", "getpwuid", "getpwent", "getgrnam", "getgrgid", "getgrent",
    "getpwnam_r", "getpwuid_r", "getgrnam_r", "getgrgid_r", "gethostbyname_r", "gethostbyname2_r",
    "getgroups", "__getgroups_chk", "getgrouplist", "getresuid", "getresgid", "getlogin_r",
    "__getlogin_r_chk",
    // The environment, and libc's other state.
    "getenv", "secure_getenv", "setenv", "unsetenv", "putenv", "clearenv", "setlocale", "drand48",
    "lrand48", "mrand48", "srand48", "system", "popen", "posix_spawn", "posix_spawnp",
    // Condition variables.
    "pthread_cond_signal", "pthread_cond_broadcast", "_ZNSt18condition_variable10notify_oneEv",
    "_ZNSt18condition_variable10notify_allEv", "_ZNSt3__118condition_variable10notify_oneEv",
    "_ZNSt3__118condition_variable10notify_allEv", "pthread_cond_destroy",
    "_ZNSt18condition_variableD1Ev",
};
// clang-format on

}  // namespace racegate::abi

#endif  // RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_
