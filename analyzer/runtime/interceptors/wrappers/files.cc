// Calls that name files, or ask about them.

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <semaphore.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>
#include <utime.h>

#include <cstdio>
#include <cstdlib>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// What _FORTIFY_SOURCE calls when there is no mode.
extern "C" {
int __open_2(const char* path, int flags);
int __open64_2(const char* path, int flags);
int __openat_2(int folder, const char* path, int flags);
int __openat64_2(int folder, const char* path, int flags);
}

namespace {

// The newer requests hold their argument's size and direction.
void Control(LibraryCall call, unsigned long request, const void* argument) {
  switch (request) {
    case FIONREAD:
    case TIOCOUTQ:
      return void(call.Writes(argument, sizeof(int)));
    case FIONBIO:
      return void(call.Reads(argument, sizeof(int)));
    case TIOCGWINSZ:
      return void(call.Writes(argument, sizeof(winsize)));
    case TIOCSWINSZ:
      return void(call.Reads(argument, sizeof(winsize)));
    default:
      call.If(_IOC_DIR(request) == _IOC_WRITE).Reads(argument, _IOC_SIZE(request));
      call.If((_IOC_DIR(request) & _IOC_READ) != 0).Writes(argument, _IOC_SIZE(request));
  }
}

}  // namespace

#define RACEGATE_WRAP_PATH(name, names) RACEGATE_AFTER(name, names, call.ReadsString(path))
#define RACEGATE_WRAP_PATHS(name, names) \
  RACEGATE_AFTER(name, names, call.ReadsString(from).ReadsString(to))

RACEGATE_WRAP_PATH(opendir, (path))
RACEGATE_WRAP_PATH(remove, (path))
RACEGATE_WRAP_PATH(unlink, (path))
RACEGATE_WRAP_PATH(unlinkat, (folder, path, flags))
RACEGATE_WRAP_PATH(mkdir, (path, mode))
RACEGATE_WRAP_PATH(mkdirat, (folder, path, mode))
RACEGATE_WRAP_PATH(rmdir, (path))
RACEGATE_WRAP_PATH(chdir, (path))
RACEGATE_WRAP_PATH(mkfifo, (path, mode))
RACEGATE_OPENS(creat, (path, mode), , call.ReadsString(path))
RACEGATE_OPENS(creat64, (path, mode), , call.ReadsString(path))
RACEGATE_WRAP_PATH(access, (path, mode))
RACEGATE_WRAP_PATH(faccessat, (folder, path, mode, flags))
RACEGATE_WRAP_PATH(chmod, (path, mode))
RACEGATE_WRAP_PATH(fchmodat, (folder, path, mode, flags))
RACEGATE_WRAP_PATH(chown, (path, user, group))
RACEGATE_WRAP_PATH(lchown, (path, user, group))
RACEGATE_WRAP_PATH(truncate, (path, size))
RACEGATE_WRAP_PATH(truncate64, (path, size))
RACEGATE_WRAP_PATH(pathconf, (path, name))
RACEGATE_WRAP_PATH(canonicalize_file_name, (path))
RACEGATE_WRAP_PATH(inotify_add_watch, (file, path, events))
RACEGATE_OPENS(memfd_create, (path, flags), , call.ReadsString(path))
RACEGATE_WRAP_PATH(shm_open, (path, flags, mode))
RACEGATE_WRAP_PATH(shm_unlink, (path))
RACEGATE_WRAP_PATH(sem_unlink, (path))
RACEGATE_WRAP_PATH(__open_2, (path, flags))
RACEGATE_WRAP_PATH(__open64_2, (path, flags))
RACEGATE_WRAP_PATH(__openat_2, (folder, path, flags))
RACEGATE_WRAP_PATH(__openat64_2, (folder, path, flags))
RACEGATE_WRAP_PATHS(rename, (from, to))
RACEGATE_WRAP_PATHS(renameat, (folder, from, other, to))
RACEGATE_WRAP_PATHS(link, (from, to))
RACEGATE_WRAP_PATHS(linkat, (folder, from, other, to, flags))
RACEGATE_WRAP_PATHS(symlink, (from, to))
RACEGATE_WRAP_PATHS(symlinkat, (from, folder, to))
RACEGATE_AFTER(utime, (path, times), call.ReadsString(path).Reads(times))
RACEGATE_AFTER(utimes, (path, times), call.ReadsString(path).Reads(times, 2))
RACEGATE_AFTER(utimensat, (folder, path, times, flags), call.ReadsString(path).Reads(times, 2))

// On both processors an optional argument is passed as a fixed one is.
#define RACEGATE_WRAP_OPEN(name, names, ...)                                    \
  RACEGATE_WRAPPER(int, name, __VA_ARGS__, int flags, mode_t mode) {            \
    const OpeningFor opening(RACEGATE_CALLER());                                \
    const int result = name(RACEGATE_UNPACK names, flags, mode);                \
    return RACEGATE_CALL().If(!IsBadAddress(result)).ReadsString(path), result; \
  }

RACEGATE_WRAP_OPEN(open, (path), const char* path)
RACEGATE_WRAP_OPEN(open64, (path), const char* path)
RACEGATE_WRAP_OPEN(openat, (folder, path), int folder, const char* path)
RACEGATE_WRAP_OPEN(openat64, (folder, path), int folder, const char* path)

RACEGATE_WRAPPER(int, ioctl, int file, unsigned long request, void* argument) {
  const LibraryCall call = RACEGATE_CALL().Uses(file);
  const int result = ioctl(file, request, argument);
  return Control(call.If(result >= 0), request, argument), result;
}

// `names` has `path` and `filled`.
#define RACEGATE_WRAP_PATH_FILLER(name, names) \
  RACEGATE_AFTER(name, names, call.ReadsString(path).If(result == 0).Writes(filled))
#define RACEGATE_WRAP_FILE_FILLER(name) \
  RACEGATE_AROUND(name, (file, filled), call.Uses(file), call.If(result == 0).Writes(filled))

RACEGATE_WRAP_PATH_FILLER(statx, (folder, path, flags, wanted, filled))
RACEGATE_WRAP_PATH_FILLER(statvfs, (path, filled))
RACEGATE_WRAP_PATH_FILLER(statvfs64, (path, filled))
RACEGATE_WRAP_PATH_FILLER(statfs, (path, filled))
RACEGATE_WRAP_PATH_FILLER(statfs64, (path, filled))
RACEGATE_WRAP_FILE_FILLER(fstatfs)
RACEGATE_WRAP_FILE_FILLER(fstatfs64)
RACEGATE_WRAP_FILE_FILLER(fstatvfs)
RACEGATE_WRAP_FILE_FILLER(fstatvfs64)

RACEGATE_AFTER(fopen, (path, mode), call.ReadsString(path).ReadsString(mode))
RACEGATE_AFTER(fopen64, (path, mode), call.ReadsString(path).ReadsString(mode))
RACEGATE_AFTER(mkstemp, (path), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkstemp64, (path), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkdtemp, (path), call.WritesString(result))
RACEGATE_AFTER_CHK(getcwd, (path, size), call.WritesString(result))
RACEGATE_AFTER_CHK(realpath, (path, resolved), call.ReadsString(path).WritesString(result))
RACEGATE_AFTER_CHK(readlink, (path, target, size),
                   call.ReadsString(path).Fills(target, size, result))
RACEGATE_AFTER_CHK(readlinkat, (folder, path, target, size),
                   call.ReadsString(path).Fills(target, size, result))

RACEGATE_AFTER(mkostemp, (path, flags), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkostemp64, (path, flags), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkstemps, (path, suffix), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(mkstemps64, (path, suffix), call.If(result >= 0).WritesString(path))
RACEGATE_AFTER(freopen, (path, mode, stream), call.ReadsString(path).ReadsString(mode))
RACEGATE_AFTER(freopen64, (path, mode, stream), call.ReadsString(path).ReadsString(mode))
RACEGATE_BEFORE(fdopen, (file, mode), call.ReadsString(mode))
RACEGATE_AFTER_CHK(ttyname_r, (file, name, size), call.If(result == 0).WritesString(name))
RACEGATE_AFTER_CHK(ptsname_r, (file, name, size), call.If(result == 0).WritesString(name))
RACEGATE_WRAP_FILE_FILLER(tcgetattr)
RACEGATE_BEFORE(tcsetattr, (file, when, settings), call.Reads(settings))

#define RACEGATE_WRAP_FOLDERS(suffix)                                                 \
  RACEGATE_AFTER(readdir##suffix, (folder),                                           \
                 call.Writes<void>(result, result != nullptr ? result->d_reclen : 0)) \
  RACEGATE_AFTER(scandir##suffix, (path, entries, filter, compare),                   \
                 call.ReadsString(path).If(result >= 0).Writes(entries))              \
  RACEGATE_AFTER(glob##suffix, (pattern, flags, on_error, found),                     \
                 call.ReadsString(pattern).Writes(found))                             \
  RACEGATE_BEFORE(globfree##suffix, (found), call.Writes(found))

RACEGATE_WRAP_FOLDERS()
RACEGATE_WRAP_FOLDERS(64)

// `names_file` is a LibraryCall that has read `file`, if that is a path.
#define RACEGATE_WRAP_ATTRIBUTES(prefix, names_file)                      \
  RACEGATE_AFTER(prefix##getxattr, (file, name, value, size),             \
                 names_file.ReadsString(name).Fills(value, size, result)) \
  RACEGATE_AFTER(prefix##setxattr, (file, name, value, size, flags),      \
                 names_file.ReadsString(name).Reads(value, size))         \
  RACEGATE_AFTER(prefix##listxattr, (file, names, size), names_file.Fills(names, size, result))

RACEGATE_WRAP_ATTRIBUTES(, call.ReadsString(file))
RACEGATE_WRAP_ATTRIBUTES(l, call.ReadsString(file))
RACEGATE_WRAP_ATTRIBUTES(f, call)

}  // namespace racegate::runtime
