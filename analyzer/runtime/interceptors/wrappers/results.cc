// Calls that ask the system about the time, signals and the process, and fill in their answers.

#include <execinfo.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cwchar>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// What strerror_r is without _GNU_SOURCE.
extern "C" int __xpg_strerror_r(int error, char* text, size_t size);

constexpr size_t kSignalSetBytes = 8;

// `names` has `given`, a new setting, and `filled`, which gets the old one.
#define RACEGATE_WRAP_EXCHANGE(name, names) \
  RACEGATE_AROUND(name, names, call.Reads(given), call.If(result == 0).Writes(filled))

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

RACEGATE_AROUND(nanosleep, (length, left), call.Reads(length),
                call.If(result != 0 && errno == EINTR).Writes(left))
RACEGATE_AROUND(clock_nanosleep, (clock, flags, length, left), call.Reads(length),
                call.If(result == EINTR && (flags & TIMER_ABSTIME) == 0).Writes(left))
RACEGATE_WRAP_FILLER(getitimer, (timer, filled))
RACEGATE_WRAP_FILLER(timer_gettime, (timer, filled))
RACEGATE_WRAP_FILLER(timerfd_gettime, (timer, filled))
RACEGATE_WRAP_EXCHANGE(setitimer, (timer, given, filled))
RACEGATE_WRAP_EXCHANGE(timer_settime, (timer, flags, given, filled))
RACEGATE_WRAP_EXCHANGE(timerfd_settime, (timer, flags, given, filled))
RACEGATE_WRAP_FILLER(clock_getcpuclockid, (process, filled))
RACEGATE_WRAP_FILLER(pthread_getcpuclockid, (thread, filled))
RACEGATE_AFTER(times, (filled), call.Writes(filled))

// Only the first word of a set of signals is in use.
RACEGATE_BEFORE(sigemptyset, (set), call.Writes<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigfillset, (set), call.Writes<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigaddset, (set, signal), call.Writes<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigdelset, (set, signal), call.Writes<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigismember, (set, signal), call.Reads<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigpending, (set), call.Writes<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigsuspend, (set), call.Reads<void>(set, kSignalSetBytes))
RACEGATE_BEFORE(sigprocmask, (how, set, old),
                call.Reads<void>(set, kSignalSetBytes).Writes<void>(old, kSignalSetBytes))
RACEGATE_BEFORE(pthread_sigmask, (how, set, old),
                call.Reads<void>(set, kSignalSetBytes).Writes<void>(old, kSignalSetBytes))
RACEGATE_AROUND(sigwait, (set, signal), call.Reads<void>(set, kSignalSetBytes),
                call.If(result == 0).Writes(signal))
RACEGATE_AROUND(sigwaitinfo, (set, details), call.Reads<void>(set, kSignalSetBytes),
                call.If(result > 0).Writes(details))
RACEGATE_AROUND(sigtimedwait, (set, details, limit),
                call.Reads<void>(set, kSignalSetBytes).Reads(limit),
                call.If(result > 0).Writes(details))
RACEGATE_WRAP_EXCHANGE(sigaction, (signal, given, filled))

RACEGATE_WRAP_FILLER(getrusage, (whose, filled))
RACEGATE_WRAP_FILLER(getrlimit, (resource, filled))
RACEGATE_WRAP_FILLER(getrlimit64, (resource, filled))
RACEGATE_BEFORE(setrlimit, (resource, limit), call.Reads(limit))
RACEGATE_BEFORE(setrlimit64, (resource, limit), call.Reads(limit))
RACEGATE_WRAP_FILLER(uname, (filled))
RACEGATE_WRAP_FILLER(sysinfo, (filled))
RACEGATE_WRAP_FILLER(sched_getparam, (process, filled))
RACEGATE_AFTER(pthread_getschedparam, (thread, policy, priority),
               call.If(result == 0).Writes(policy).Writes(priority))
RACEGATE_AFTER(getloadavg, (loads, count), call.Fills(loads, count, result))
RACEGATE_AFTER(backtrace, (frames, count), call.Fills(frames, count, result))
RACEGATE_BEFORE(backtrace_symbols, (frames, count), call.If(count > 0).Reads(frames, count))
RACEGATE_AFTER_CHK(confstr, (name, text, size), call.Fills(text, size, result))
RACEGATE_OPENS(pipe, (ends), , call.If(result == 0).Writes(ends, 2))
RACEGATE_OPENS(pipe2, (ends, flags), , call.If(result == 0).Writes(ends, 2))
RACEGATE_OPENS(socketpair, (domain, type, protocol, ends), , call.If(result == 0).Writes(ends, 2))
RACEGATE_AFTER(waitpid, (child, status, flags), call.If(result > 0).Writes(status))
RACEGATE_AFTER(wait, (status), call.If(result > 0).Writes(status))
RACEGATE_AFTER(wait3, (status, flags, usage), call.If(result > 0).Writes(status).Writes(usage))
RACEGATE_AFTER(wait4, (child, status, flags, usage),
               call.If(result > 0).Writes(status).Writes(usage))
RACEGATE_WRAP_FILLER(waitid, (kind, child, filled, flags))
RACEGATE_BEFORE(sched_setaffinity, (thread, size, set), call.Reads<void>(set, size))
RACEGATE_BEFORE(pthread_setaffinity_np, (thread, size, set), call.Reads<void>(set, size))
RACEGATE_BEFORE(pthread_setname_np, (thread, name), call.ReadsString(name))
RACEGATE_AFTER(sched_getaffinity, (thread, size, set), call.If(result == 0).Writes<void>(set, size))
RACEGATE_AFTER(pthread_getaffinity_np, (thread, size, set),
               call.If(result == 0).Writes<void>(set, size))
RACEGATE_AFTER(pthread_getname_np, (thread, name, size), call.If(result == 0).WritesString(name))
RACEGATE_AFTER_CHK(gethostname, (name, size), call.If(result == 0).WritesString(name, size))
RACEGATE_AFTER(strerror_r, (error, text, size), call.If(result == text).WritesString(text, size))
RACEGATE_AFTER(__xpg_strerror_r, (error, text, size), call.WritesString(text, size))

RACEGATE_WRAPPER(int, prctl, int option, char* first, long second, long third, long fourth) {
  constexpr size_t kNameBytes = 16;
  const int result = prctl(option, first, second, third, fourth);
  const LibraryCall call = RACEGATE_CALL().If(result == 0);
  call.If(option == PR_SET_NAME).ReadsString(first, kNameBytes - 1);
  call.If(option == PR_GET_NAME).Writes(first, kNameBytes);
  return result;
}

// Generators whose state is the caller's.
RACEGATE_BEFORE(rand_r, (state), call.Writes(state))
RACEGATE_BEFORE(erand48, (state), call.Writes(state, 3))
RACEGATE_BEFORE(nrand48, (state), call.Writes(state, 3))
RACEGATE_BEFORE(jrand48, (state), call.Writes(state, 3))
RACEGATE_BEFORE(random_r, (state, number), call.Writes(state).Writes(number))
RACEGATE_BEFORE(drand48_r, (state, number), call.Writes(state).Writes(number))
RACEGATE_BEFORE(lrand48_r, (state, number), call.Writes(state).Writes(number))
RACEGATE_BEFORE(mrand48_r, (state, number), call.Writes(state).Writes(number))

}  // namespace racegate::runtime
