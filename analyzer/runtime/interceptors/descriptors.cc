// The calls that make, copy, close and use channels.

#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <span>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/signature.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {

namespace {

int AfterPair(Caller caller, const int* ends, int result) {
  if (result == 0)
    ConnectDescriptors(OpenedDescriptor(caller, ends[0]), OpenedDescriptor(caller, ends[1]));
  return result;
}

int AfterSingle(Caller caller, int descriptor) {
  if (descriptor >= 0) ConnectDescriptors(descriptor, descriptor);
  return OpenedDescriptor(caller, descriptor);
}

int AfterCopy(Caller caller, int original, int copy) {
  if (copy >= 0) CopyDescriptor(original, copy);
  return OpenedDescriptor(caller, copy);
}

// Closes `copy` first, if that is open.
template <typename RealCopy>
int CopyOver(Caller caller, int original, int copy, const RealCopy& real_copy) {
  UsingDescriptor(caller, original);
  if (copy == original) return real_copy();
  ClosingDescriptorRange(caller, copy, copy);
  ClosingChannels(copy, copy);
  return AfterCopy(caller, original, real_copy());
}

int AfterPoll(const pollfd* watched, nfds_t count, int result) {
  if (result <= 0 || !IsActive()) return result;
  for (const pollfd& each : std::span(watched, count)) {
    if ((each.revents & (POLLIN | POLLHUP | POLLRDHUP)) != 0) Received(each.fd);
  }
  return result;
}

int AfterSelect(int limit, const fd_set* readable, int result) {
  if (result <= 0 || readable == nullptr || !IsActive()) return result;
  // The set may be larger than an fd_set.
  const auto* words = reinterpret_cast<const unsigned long*>(readable);
  for (int descriptor = 0; descriptor < limit; ++descriptor) {
    if ((words[descriptor / NFDBITS] >> descriptor % NFDBITS & 1) != 0) Received(descriptor);
  }
  return result;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, pipe, int* ends) {
  return AfterPair(RACEGATE_CALLER(), ends, RACEGATE_REAL(pipe)(ends));
}

RACEGATE_INTERCEPTOR(int, pipe2, int* ends, int flags) {
  return AfterPair(RACEGATE_CALLER(), ends, RACEGATE_REAL(pipe2)(ends, flags));
}

RACEGATE_INTERCEPTOR(int, socketpair, int domain, int type, int protocol, int* ends) {
  return AfterPair(RACEGATE_CALLER(), ends,
                   RACEGATE_REAL(socketpair)(domain, type, protocol, ends));
}

RACEGATE_INTERCEPTOR(int, eventfd, unsigned value, int flags) {
  return AfterSingle(RACEGATE_CALLER(), RACEGATE_REAL(eventfd)(value, flags));
}

RACEGATE_INTERCEPTOR(int, epoll_create, int size) {
  return AfterSingle(RACEGATE_CALLER(), RACEGATE_REAL(epoll_create)(size));
}

RACEGATE_INTERCEPTOR(int, epoll_create1, int flags) {
  return AfterSingle(RACEGATE_CALLER(), RACEGATE_REAL(epoll_create1)(flags));
}

RACEGATE_INTERCEPTOR(int, dup, int original) {
  UsingDescriptor(RACEGATE_CALLER(), original);
  return AfterCopy(RACEGATE_CALLER(), original, RACEGATE_REAL(dup)(original));
}

RACEGATE_INTERCEPTOR(int, dup2, int original, int copy) {
  return CopyOver(RACEGATE_CALLER(), original, copy,
                  [&] { return RACEGATE_REAL(dup2)(original, copy); });
}

RACEGATE_INTERCEPTOR(int, dup3, int original, int copy, int flags) {
  return CopyOver(RACEGATE_CALLER(), original, copy,
                  [&] { return RACEGATE_REAL(dup3)(original, copy, flags); });
}

// As in libc, the one optional argument is taken as a pointer whatever the command.
#define RACEGATE_INTERCEPT_FCNTL(name)                                     \
  RACEGATE_INTERCEPTOR(int, name, int descriptor, int command, ...) {      \
    va_list rest;                                                          \
    va_start(rest, command);                                               \
    void* argument = va_arg(rest, void*);                                  \
    va_end(rest);                                                          \
    UsingDescriptor(RACEGATE_CALLER(), descriptor);                        \
    const int result = RACEGATE_REAL(name)(descriptor, command, argument); \
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC                \
               ? AfterCopy(RACEGATE_CALLER(), descriptor, result)          \
               : result;                                                   \
  }

RACEGATE_INTERCEPT_FCNTL(fcntl)
RACEGATE_INTERCEPT_FCNTL(fcntl64)

RACEGATE_INTERCEPTOR(int, close, int descriptor) {
  ClosingDescriptor(RACEGATE_CALLER(), descriptor);
  ClosingChannels(descriptor, descriptor);
  return RACEGATE_REAL(close)(descriptor);
}

RACEGATE_INTERCEPTOR(int, close_range, unsigned first, unsigned last, int flags) {
  if ((flags & CLOSE_RANGE_CLOEXEC) == 0) {
    ClosingDescriptorRange(RACEGATE_CALLER(), first, last);
    ClosingChannels(first, last);
  }
  return RACEGATE_REAL(close_range)(first, last, flags);
}

RACEGATE_INTERCEPTOR(void, closefrom, int first) {
  ClosingDescriptorRange(RACEGATE_CALLER(), first, UINT_MAX);
  ClosingChannels(first, UINT_MAX);
  RACEGATE_REAL(closefrom)(first);
}

// `names` begins with `descriptor`. Where a wrapper makes the call, it has noted the use.
#define RACEGATE_INTERCEPT_SEND(name, names)                                            \
  RACEGATE_INTERCEPTOR(RACEGATE_RESULT(name), name, RACEGATE_PARAMETERS(name, names)) { \
    UsingDescriptor(RACEGATE_CALLER(), descriptor);                                     \
    Sending(descriptor);                                                                \
    return RACEGATE_REAL(name) names;                                                   \
  }
#define RACEGATE_INTERCEPT_RECEIVE(name, names)                                         \
  RACEGATE_INTERCEPTOR(RACEGATE_RESULT(name), name, RACEGATE_PARAMETERS(name, names)) { \
    UsingDescriptor(RACEGATE_CALLER(), descriptor);                                     \
    const auto result = RACEGATE_REAL(name) names;                                      \
    if (result >= 0) Received(descriptor);                                              \
    return result;                                                                      \
  }

RACEGATE_INTERCEPT_SEND(write, (descriptor, data, size))
RACEGATE_INTERCEPT_SEND(writev, (descriptor, parts, count))
RACEGATE_INTERCEPT_SEND(pwritev2, (descriptor, parts, count, at, flags))
RACEGATE_INTERCEPT_SEND(pwritev64v2, (descriptor, parts, count, at, flags))
RACEGATE_INTERCEPT_SEND(send, (descriptor, data, size, flags))
RACEGATE_INTERCEPT_SEND(shutdown, (descriptor, how))
RACEGATE_INTERCEPT_SEND(eventfd_write, (descriptor, value))

RACEGATE_INTERCEPT_RECEIVE(read, (descriptor, data, size))
RACEGATE_INTERCEPT_RECEIVE(__read_chk, (descriptor, data, size, room))
RACEGATE_INTERCEPT_RECEIVE(readv, (descriptor, parts, size))
RACEGATE_INTERCEPT_RECEIVE(preadv2, (descriptor, parts, size, at, flags))
RACEGATE_INTERCEPT_RECEIVE(preadv64v2, (descriptor, parts, size, at, flags))
RACEGATE_INTERCEPT_RECEIVE(recv, (descriptor, data, size, flags))
RACEGATE_INTERCEPT_RECEIVE(__recv_chk, (descriptor, data, size, room, flags))
RACEGATE_INTERCEPT_RECEIVE(recvfrom, (descriptor, data, size, flags, from, from_size))
RACEGATE_INTERCEPT_RECEIVE(__recvfrom_chk, (descriptor, data, size, room, flags, from, from_size))
RACEGATE_INTERCEPT_RECEIVE(recvmsg, (descriptor, message, flags))
RACEGATE_INTERCEPT_RECEIVE(recvmmsg, (descriptor, messages, size, flags, limit))
RACEGATE_INTERCEPT_RECEIVE(eventfd_read, (descriptor, value))

RACEGATE_INTERCEPTOR(int, mq_timedsend, mqd_t queue, const char* data, size_t size,
                     unsigned priority, const timespec* until) {
  UsingMessageQueue(queue);
  Sending(queue);
  return RACEGATE_REAL(mq_timedsend)(queue, data, size, priority,
                                     RealDeadline(CLOCK_REALTIME, until).Get());
}

RACEGATE_INTERCEPTOR(ssize_t, mq_timedreceive, mqd_t queue, char* data, size_t size,
                     unsigned* priority, const timespec* until) {
  UsingMessageQueue(queue);
  const ssize_t count = RACEGATE_REAL(mq_timedreceive)(queue, data, size, priority,
                                                       RealDeadline(CLOCK_REALTIME, until).Get());
  if (count >= 0) Received(queue);
  return count;
}

RACEGATE_INTERCEPTOR(int, mq_send, mqd_t queue, const char* data, size_t size, unsigned priority) {
  return Intercept_mq_timedsend(queue, data, size, priority, nullptr);
}

RACEGATE_INTERCEPTOR(ssize_t, mq_receive, mqd_t queue, char* data, size_t size,
                     unsigned* priority) {
  return Intercept_mq_timedreceive(queue, data, size, priority, nullptr);
}

// Registering an event hands its data to whoever waits.
RACEGATE_INTERCEPTOR(int, epoll_ctl, int descriptor, int change, int watched, epoll_event* event) {
  UsingDescriptor(RACEGATE_CALLER(), descriptor);
  UsingDescriptor(RACEGATE_CALLER(), watched);
  if (change != EPOLL_CTL_DEL) Sending(descriptor);
  return RACEGATE_REAL(epoll_ctl)(descriptor, change, watched, event);
}

RACEGATE_INTERCEPT_RECEIVE(epoll_wait, (descriptor, events, size, limit))
RACEGATE_INTERCEPT_RECEIVE(epoll_pwait, (descriptor, events, size, limit, mask))

// With nothing to watch, this and select are old ways to sleep.
RACEGATE_INTERCEPTOR(int, poll, pollfd* watched, nfds_t count, int limit) {
  if (count == 0 && limit >= 0 && events::IsScheduled())
    return SleepFor(RACEGATE_CALLER(), {limit / 1000, limit % 1000 * 1'000'000L}, nullptr);
  return AfterPoll(watched, count, RACEGATE_REAL(poll)(watched, count, limit));
}

RACEGATE_INTERCEPTOR(int, ppoll, pollfd* watched, nfds_t count, const timespec* limit,
                     const sigset_t* mask) {
  return AfterPoll(watched, count, RACEGATE_REAL(ppoll)(watched, count, limit, mask));
}

RACEGATE_INTERCEPTOR(int, __poll_chk, pollfd* watched, nfds_t count, int limit, size_t room) {
  const auto real = RACEGATE_REAL_AS(decltype(&Intercept___poll_chk), __poll_chk);
  return AfterPoll(watched, count, real(watched, count, limit, room));
}

RACEGATE_INTERCEPTOR(int, __ppoll_chk, pollfd* watched, nfds_t count, const timespec* limit,
                     const sigset_t* mask, size_t room) {
  const auto real = RACEGATE_REAL_AS(decltype(&Intercept___ppoll_chk), __ppoll_chk);
  return AfterPoll(watched, count, real(watched, count, limit, mask, room));
}

RACEGATE_INTERCEPTOR(int, select, int count, fd_set* readable, fd_set* writable, fd_set* failed,
                     timeval* limit) {
  if (count == 0 && limit != nullptr && limit->tv_sec >= 0 && limit->tv_usec >= 0 &&
      events::IsScheduled()) {
    timespec left{};
    const int result = SleepFor(
        RACEGATE_CALLER(),
        {limit->tv_sec + limit->tv_usec / 1'000'000, limit->tv_usec % 1'000'000 * 1000}, &left);
    *limit = {left.tv_sec, left.tv_nsec / 1000};
    return result;
  }
  return AfterSelect(count, readable,
                     RACEGATE_REAL(select)(count, readable, writable, failed, limit));
}

RACEGATE_INTERCEPTOR(int, pselect, int count, fd_set* readable, fd_set* writable, fd_set* failed,
                     const timespec* limit, const sigset_t* mask) {
  return AfterSelect(count, readable,
                     RACEGATE_REAL(pselect)(count, readable, writable, failed, limit, mask));
}

}  // namespace racegate::runtime
