// Calls that ask the system about files, the time and the process, and fill in their answers.

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cwchar>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// What strerror_r is without _GNU_SOURCE.
extern "C" int __xpg_strerror_r(int error, char* text, size_t size);

// `names` has `filled`, which a call that returns 0 has written.
#define RACEGATE_WRAP_FILLER(name, names) \
  RACEGATE_AFTER(name, names, call.If(result == 0).Writes(filled))
// The same, and `path`.
#define RACEGATE_WRAP_PATH_FILLER(name, names) \
  RACEGATE_AFTER(name, names, call.ReadsString(path).If(result == 0).Writes(filled))

RACEGATE_WRAP_PATH_FILLER(stat, (path, filled))
RACEGATE_WRAP_PATH_FILLER(stat64, (path, filled))
RACEGATE_WRAP_PATH_FILLER(lstat, (path, filled))
RACEGATE_WRAP_PATH_FILLER(lstat64, (path, filled))
RACEGATE_WRAP_PATH_FILLER(fstatat, (folder, path, filled, flags))
RACEGATE_WRAP_PATH_FILLER(fstatat64, (folder, path, filled, flags))
RACEGATE_WRAP_PATH_FILLER(statx, (folder, path, flags, wanted, filled))
RACEGATE_WRAP_PATH_FILLER(statvfs, (path, filled))
RACEGATE_WRAP_PATH_FILLER(statvfs64, (path, filled))
RACEGATE_WRAP_FILLER(fstat, (file, filled))
RACEGATE_WRAP_FILLER(fstat64, (file, filled))

RACEGATE_AFTER(fopen, (path, mode), call.ReadsString(path).ReadsString(mode))
RACEGATE_AFTER(fopen64, (path, mode), call.ReadsString(path).ReadsString(mode))
RACEGATE_AFTER(opendir, (path), call.ReadsString(path))
RACEGATE_AFTER(rename, (from, to), call.ReadsString(from).ReadsString(to))
RACEGATE_AFTER(remove, (path), call.ReadsString(path))
RACEGATE_AFTER(unlink, (path), call.ReadsString(path))
RACEGATE_AFTER(mkdir, (path, mode), call.ReadsString(path))
RACEGATE_AFTER(mkstemp, (path), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkstemp64, (path), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkdtemp, (path), call.WritesString(result))
RACEGATE_AFTER_CHK(getcwd, (path, size), call.WritesString(result))
RACEGATE_AFTER_CHK(realpath, (path, resolved), call.ReadsString(path).WritesString(result))
RACEGATE_AFTER_CHK(readlink, (path, target, size),
                   call.ReadsString(path).Fills(target, size, result))
RACEGATE_AFTER_CHK(readlinkat, (folder, path, target, size),
                   call.ReadsString(path).Fills(target, size, result))

RACEGATE_WRAP_FILLER(clock_gettime, (clock, filled))
RACEGATE_WRAP_FILLER(clock_getres, (clock, filled))
RACEGATE_WRAP_FILLER(gettimeofday, (filled, zone))
RACEGATE_BEFORE(time, (now), call.Writes(now))
RACEGATE_BEFORE(mktime, (date), call.Writes(date))
RACEGATE_BEFORE(timegm, (date), call.Writes(date))
// The forms with no _r write one static result for all threads.
RACEGATE_AFTER(localtime, (when), call.Reads(when).Writes(result))
RACEGATE_AFTER(localtime_r, (when, date), call.Reads(when).Writes(result))
RACEGATE_AFTER(gmtime, (when), call.Reads(when).Writes(result))
RACEGATE_AFTER(gmtime_r, (when, date), call.Reads(when).Writes(result))
// NOLINTBEGIN(bugprone-unsafe-functions)
RACEGATE_AFTER(ctime, (when), call.Reads(when).WritesString(result))
RACEGATE_AFTER(ctime_r, (when, text), call.Reads(when).WritesString(result))
RACEGATE_AFTER(asctime, (date), call.Reads(date).WritesString(result))
RACEGATE_AFTER(asctime_r, (date, text), call.Reads(date).WritesString(result))
// NOLINTEND(bugprone-unsafe-functions)
RACEGATE_AFTER(strftime, (to, size, format, date),
               call.ReadsString(format).Reads(date).If(result > 0).Writes(to, result + 1))
RACEGATE_AFTER(wcsftime, (to, size, format, date),
               call.ReadsString(format).Reads(date).If(result > 0).Writes(to, result + 1))
RACEGATE_AFTER(strptime, (text, format, date),
               call.ReadsString(format)
                   .If(result != nullptr)
                   .Reads(text, Address(result) - Address(text))
                   .Writes(date))

RACEGATE_WRAP_FILLER(getrusage, (whose, filled))
RACEGATE_WRAP_FILLER(getrlimit, (resource, filled))
RACEGATE_WRAP_FILLER(getrlimit64, (resource, filled))
RACEGATE_WRAP_FILLER(uname, (filled))
RACEGATE_AFTER(pipe, (ends), call.If(result == 0).Writes(ends, 2))
RACEGATE_AFTER(pipe2, (ends, flags), call.If(result == 0).Writes(ends, 2))
RACEGATE_AFTER(socketpair, (domain, type, protocol, ends), call.If(result == 0).Writes(ends, 2))
RACEGATE_AFTER(waitpid, (child, status, flags), call.If(result > 0).Writes(status))
RACEGATE_AFTER(sched_getaffinity, (thread, size, set), call.If(result == 0).Writes<void>(set, size))
RACEGATE_AFTER(pthread_getaffinity_np, (thread, size, set),
               call.If(result == 0).Writes<void>(set, size))
RACEGATE_AFTER(pthread_getname_np, (thread, name, size), call.If(result == 0).WritesString(name))
RACEGATE_AFTER_CHK(gethostname, (name, size), call.If(result == 0).WritesString(name, size))
RACEGATE_AFTER(strerror_r, (error, text, size), call.If(result == text).WritesString(text, size))
RACEGATE_AFTER(__xpg_strerror_r, (error, text, size), call.WritesString(text, size))

// Generators whose state is the caller's.
RACEGATE_BEFORE(rand_r, (state), call.Writes(state))
RACEGATE_BEFORE(erand48, (state), call.Writes(state, 3))
RACEGATE_BEFORE(nrand48, (state), call.Writes(state, 3))
RACEGATE_BEFORE(jrand48, (state), call.Writes(state, 3))
RACEGATE_BEFORE(random_r, (state, number), call.Writes(state).Writes(number))
RACEGATE_BEFORE(drand48_r, (state, number), call.Writes(state).Writes(number))

}  // namespace racegate::runtime
