// Functions that move bytes between a buffer and a descriptor or a stream.

#include <aio.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <initializer_list>
#include <span>
#include <utility>

#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// These do not take the buffer's size last.
extern "C" {
size_t __fread_chk(void* data, size_t room, size_t size, size_t count, FILE* stream);
size_t __fread_unlocked_chk(void* data, size_t room, size_t size, size_t count, FILE* stream);
char* __fgets_chk(char* line, size_t room, int size, FILE* stream);
char* __fgets_unlocked_chk(char* line, size_t room, int size, FILE* stream);
wchar_t* __fgetws_chk(wchar_t* line, size_t room, int size, FILE* stream);
}

namespace {

constexpr std::string_view kAsynchronous =
    "asynchronous I/O uses its buffer after the call, which is checked only when a request begins "
    "and at aio_return";

bool Notifies(const sigevent* event) {
  return event != nullptr && event->sigev_notify != SIGEV_NONE &&
         (event->sigev_notify != SIGEV_SIGNAL || event->sigev_signo != 0);
}

template <typename Request>
void Transfer(LibraryCall call, const Request* request, int operation, size_t size) {
  constexpr int kLargeFileBit = 128;  // libc adds it to the operation that it stores.
  const auto* buffer = const_cast<const void*>(request->aio_buf);
  call.If((operation & ~kLargeFileBit) == LIO_READ).Writes(buffer, size);
  call.If((operation & ~kLargeFileBit) == LIO_WRITE).Reads(buffer, size);
}

// Nothing would order a notification's handler after these accesses.
template <typename Request>
void Submit(LibraryCall call, const Request* request, int operation) {
  call.Unchecked(kAsynchronous);
  Transfer(call.If(!Notifies(&request->aio_sigevent)), request, operation, request->aio_nbytes);
}

template <typename Request>
void SubmitAll(LibraryCall call, Request* const* requests, int count, bool notifies) {
  call.Unchecked(kAsynchronous);
  for (const Request* request : std::span(requests, std::max(count, 0))) {
    if (request != nullptr) Submit(call.If(!notifies), request, request->aio_lio_opcode);
  }
}

// The kernel refuses a list that is longer than a process's table of descriptors can be.
void AskAbout(LibraryCall call, const pollfd* files, nfds_t count) {
  if (files == nullptr || count > INT_MAX) return;
  for (const pollfd& file : std::span(files, count))
    call.Reads<void>(&file, offsetof(pollfd, revents));
}

void AnswerAbout(LibraryCall call, const pollfd* files, nfds_t count) {
  if (files == nullptr || count > INT_MAX) return;
  for (const pollfd& file : std::span(files, count)) call.Writes(&file.revents);
}

void FillSets(LibraryCall call, int count, std::initializer_list<const fd_set*> sets) {
  for (const fd_set* set : sets)
    call.Writes<void>(set, (count + NFDBITS - 1L) / NFDBITS * sizeof(fd_mask));
}

// After the call, when the list is known to be valid.
void FillParts(LibraryCall call, const iovec* parts, size_t part_count, ssize_t count) {
  if (count < 0) return;
  call.Reads(parts, part_count);
  for (const iovec& part : std::span(parts, part_count)) {
    call.Fills(part.iov_base, part.iov_len, count);
    count -= static_cast<ssize_t>(std::min<size_t>(count, part.iov_len));
  }
}

void OfferParts(LibraryCall call, const iovec* parts, size_t part_count) {
  if (parts == nullptr || part_count > IOV_MAX) return;
  call.Reads(parts, part_count);
  for (const iovec& part : std::span(parts, part_count)) call.Reads(part.iov_base, part.iov_len);
}

socklen_t RoomIn(const socklen_t* size) { return size != nullptr ? *size : 0; }

// The size comes back as that of the whole value, which may be more than there was room for.
void FillSized(LibraryCall call, const void* value, socklen_t room, const socklen_t* size) {
  call.If(value != nullptr).Writes(size).Fills(value, room, RoomIn(size));
}

socklen_t NameRoomIn(const msghdr* message) {
  return message != nullptr ? message->msg_namelen : 0;
}

void FillMessage(LibraryCall call, const msghdr* message, socklen_t name_room, ssize_t count) {
  if (count < 0) return;
  call.Writes(&message->msg_flags)
      .Writes(&message->msg_controllen)
      .Writes(message->msg_control, message->msg_controllen);
  FillSized(call, message->msg_name, name_room, &message->msg_namelen);
  FillParts(call, message->msg_iov, message->msg_iovlen, count);
}

void OfferMessage(LibraryCall call, const msghdr* message) {
  if (message == nullptr) return;
  call.Reads(message->msg_name, message->msg_namelen)
      .Reads(message->msg_control, message->msg_controllen);
  OfferParts(call, message->msg_iov, message->msg_iovlen);
}

void OfferMessages(LibraryCall call, const mmsghdr* messages, unsigned count) {
  if (messages == nullptr) return;
  for (const mmsghdr& each : std::span(messages, count)) OfferMessage(call, &each.msg_hdr);
}

LibraryCall From(const FILE* stream, LibraryCall call) {
  call.Uses(stream->_fileno);
  return ReceivedFromStream(stream), call;
}
void To(const FILE* stream, LibraryCall call) {
  call.Uses(stream->_fileno), SendingThroughStream(stream);
}

// A buffer for getline and its like, as it was before the call.
class LineBuffer {
 public:
  LineBuffer(char** line, size_t* room)
      : line_(line),
        room_(room),
        old_line_(line != nullptr ? *line : nullptr),
        old_room_(room != nullptr ? *room : 0) {}

  // Even a call that finds no line may have allocated.
  void Fill(LibraryCall call, ssize_t length) const {
    if (line_ == nullptr || room_ == nullptr) return;
    call.Reads(line_).Reads(room_).If(length >= 0).Writes(*line_, length + 1);
    call.If(*line_ != old_line_ || *room_ != old_room_).Writes(line_).Writes(room_);
  }

 private:
  char** line_;
  size_t* room_;
  char* old_line_;
  size_t old_room_;
};

}  // namespace

// A use of `file` counts before the call, since what the call receives does not order it.
#define RACEGATE_RECEIVE(name, names, effect) RACEGATE_AROUND(name, names, call.Uses(file), effect)
#define RACEGATE_RECEIVE_CHK(name, names, effect) \
  RACEGATE_BOTH(RACEGATE_RECEIVE, name, names, effect)

RACEGATE_RECEIVE_CHK(read, (file, data, size), call.Fills(data, size, result))
RACEGATE_RECEIVE_CHK(pread, (file, data, size, at), call.Fills(data, size, result))
RACEGATE_RECEIVE_CHK(pread64, (file, data, size, at), call.Fills(data, size, result))
RACEGATE_RECEIVE(recv, (file, data, size, flags), call.Fills(data, size, result))
RACEGATE_RECEIVE(__recv_chk, (file, data, size, room, flags), call.Fills(data, size, result))
RACEGATE_RECEIVE(mq_receive, (file, data, size, priority),
                 call.Fills(data, size, result).If(result >= 0).Writes(priority))
RACEGATE_RECEIVE(mq_timedreceive, (file, data, size, priority, until),
                 call.Fills(data, size, result).If(result >= 0).Writes(priority))
RACEGATE_RECEIVE(eventfd_read, (file, value), call.If(result == 0).Writes(value))
RACEGATE_AFTER(getrandom, (data, size, flags), call.Fills(data, size, result))
RACEGATE_AFTER(getentropy, (data, size), call.If(result == 0).Writes(data, size))
RACEGATE_RECEIVE(readv, (file, parts, count), FillParts(call, parts, count, result))
RACEGATE_RECEIVE(preadv, (file, parts, count, at), FillParts(call, parts, count, result))
RACEGATE_RECEIVE(preadv64, (file, parts, count, at), FillParts(call, parts, count, result))
RACEGATE_RECEIVE(preadv2, (file, parts, count, at, flags), FillParts(call, parts, count, result))
RACEGATE_RECEIVE(preadv64v2, (file, parts, count, at, flags), FillParts(call, parts, count, result))
RACEGATE_AROUND(recvmsg, (file, message, flags), call.Uses(file);
                const socklen_t name_room = NameRoomIn(message),
                FillMessage(call, message, name_room, result))

RACEGATE_WRAPPER_OF(recvmmsg, (file, messages, count, flags, limit)) {
  const size_t offered = messages != nullptr ? count : 0;
  // Not on the heap, since a signal handler may call this.
  auto* name_rooms = static_cast<socklen_t*>(__builtin_alloca(offered * sizeof(socklen_t)));
  for (size_t i = 0; i < offered; ++i) name_rooms[i] = messages[i].msg_hdr.msg_namelen;
  const LibraryCall call = RACEGATE_CALL().Uses(file);
  const int result = recvmmsg(file, messages, count, flags, limit);
  for (size_t i = 0; i < offered && std::cmp_less(i, result); ++i) {
    const mmsghdr& each = messages[i];
    FillMessage(call.Writes(&each.msg_len), &each.msg_hdr, name_rooms[i], each.msg_len);
  }
  return result;
}

RACEGATE_BEFORE(write, (file, data, size), call.Uses(file).Reads(data, size))
RACEGATE_BEFORE(pwrite, (file, data, size, at), call.Uses(file).Reads(data, size))
RACEGATE_BEFORE(pwrite64, (file, data, size, at), call.Uses(file).Reads(data, size))
RACEGATE_BEFORE(send, (file, data, size, flags), call.Uses(file).Reads(data, size))
RACEGATE_BEFORE(sendto, (file, data, size, flags, to, to_size),
                call.Uses(file).Reads(data, size).Reads<void>(to, to_size))
RACEGATE_BEFORE(mq_send, (queue, data, size, priority), call.Uses(queue).Reads(data, size))
RACEGATE_BEFORE(mq_timedsend, (queue, data, size, priority, until),
                call.Uses(queue).Reads(data, size))
RACEGATE_BEFORE(writev, (file, parts, count), OfferParts(call.Uses(file), parts, count))
RACEGATE_BEFORE(pwritev, (file, parts, count, at), OfferParts(call.Uses(file), parts, count))
RACEGATE_BEFORE(pwritev64, (file, parts, count, at), OfferParts(call.Uses(file), parts, count))
RACEGATE_BEFORE(pwritev2, (file, parts, count, at, flags),
                OfferParts(call.Uses(file), parts, count))
RACEGATE_BEFORE(pwritev64v2, (file, parts, count, at, flags),
                OfferParts(call.Uses(file), parts, count))
RACEGATE_BEFORE(sendmsg, (file, message, flags), OfferMessage(call.Uses(file), message))
RACEGATE_BEFORE(sendmmsg, (file, messages, count, flags),
                OfferMessages(call.Uses(file), messages, count))
// A message's type comes before its bytes.
RACEGATE_BEFORE(msgsnd, (queue, message, size, flags), call.Reads(message, sizeof(long) + size))
RACEGATE_AFTER(msgrcv, (queue, message, size, type, flags),
               call.If(result >= 0).Writes(message, sizeof(long) + result))
RACEGATE_AROUND(sendfile, (to, from, at, size), call.Uses(to).Uses(from),
                call.If(result >= 0).Writes(at))
RACEGATE_AROUND(sendfile64, (to, from, at, size), call.Uses(to).Uses(from),
                call.If(result >= 0).Writes(at))

#define RACEGATE_WRAP_ASYNCHRONOUS(suffix)                                        \
  RACEGATE_BEFORE(aio_read##suffix, (request), Submit(call, request, LIO_READ))   \
  RACEGATE_BEFORE(aio_write##suffix, (request), Submit(call, request, LIO_WRITE)) \
  RACEGATE_BEFORE(lio_listio##suffix, (mode, requests, count, event),             \
                  SubmitAll(call, requests, count, Notifies(event)))              \
  RACEGATE_AFTER(aio_return##suffix, (request),                                   \
                 Transfer(call.If(result > 0), request, request->aio_lio_opcode, result))

RACEGATE_WRAP_ASYNCHRONOUS()
RACEGATE_WRAP_ASYNCHRONOUS(64)

// `names` has `value` and `value_size`.
#define RACEGATE_WRAP_SIZED(name, names, effect)              \
  RACEGATE_AROUND(name, names, call.Uses(file);               \
                  const socklen_t given = RoomIn(value_size), \
                  FillSized((effect).If(result >= 0), value, given, value_size))

RACEGATE_WRAP_SIZED(recvfrom, (file, data, size, flags, value, value_size),
                    call.Fills(data, size, result))
RACEGATE_WRAP_SIZED(__recvfrom_chk, (file, data, size, room, flags, value, value_size),
                    call.Fills(data, size, result))
RACEGATE_WRAP_SIZED(getsockname, (file, value, value_size), call)
RACEGATE_WRAP_SIZED(getpeername, (file, value, value_size), call)
RACEGATE_WRAP_SIZED(getsockopt, (file, level, option, value, value_size), call)

#define RACEGATE_WRAP_ACCEPT(name, names)                   \
  RACEGATE_OPENS(name, names, call.Uses(file);              \
                 const socklen_t given = RoomIn(from_size), \
                 FillSized(call.If(result >= 0), from, given, from_size))

RACEGATE_WRAP_ACCEPT(accept, (file, from, from_size))
RACEGATE_WRAP_ACCEPT(accept4, (file, from, from_size, flags))
RACEGATE_BEFORE(setsockopt, (file, level, option, value, size), call.Uses(file).Reads(value, size))
RACEGATE_BEFORE(bind, (file, address, size), call.Uses(file).Reads<void>(address, size))
RACEGATE_BEFORE(connect, (file, address, size), call.Uses(file).Reads<void>(address, size))

RACEGATE_BOTH(RACEGATE_AROUND, poll, (files, count, limit), AskAbout(call, files, count),
              AnswerAbout(call.If(result >= 0), files, count))
RACEGATE_BOTH(RACEGATE_AROUND, ppoll, (files, count, limit, mask),
              AskAbout(call.Reads(limit), files, count),
              AnswerAbout(call.If(result >= 0), files, count))
RACEGATE_AFTER(select, (count, in, out, errors, limit),
               FillSets(call.Writes(limit).If(result >= 0), count, {in, out, errors}))
RACEGATE_AROUND(pselect, (count, in, out, errors, limit, mask), call.Reads(limit),
                FillSets(call.If(result >= 0), count, {in, out, errors}))
RACEGATE_BEFORE(epoll_ctl, (poller, action, file, event),
                call.Uses(poller).Uses(file).If(action != EPOLL_CTL_DEL).Reads(event))
RACEGATE_RECEIVE(epoll_wait, (file, events, count, limit), call.Fills(events, count, result))
RACEGATE_RECEIVE(epoll_pwait, (file, events, count, limit, mask), call.Fills(events, count, result))

RACEGATE_AFTER(fread, (data, size, count, stream), From(stream, call).Writes(data, result* size))
RACEGATE_AFTER(fread_unlocked, (data, size, count, stream),
               From(stream, call).Writes(data, result* size))
RACEGATE_AFTER(__fread_chk, (data, room, size, count, stream),
               From(stream, call).Writes(data, result* size))
RACEGATE_AFTER(__fread_unlocked_chk, (data, room, size, count, stream),
               From(stream, call).Writes(data, result* size))
RACEGATE_AFTER(fgets, (line, size, stream), From(stream, call).WritesString(result))
RACEGATE_AFTER(fgets_unlocked, (line, size, stream), From(stream, call).WritesString(result))
RACEGATE_AFTER(fgetws, (line, size, stream), From(stream, call).WritesString(result))
RACEGATE_AFTER(__fgets_chk, (line, room, size, stream), From(stream, call).WritesString(result))
RACEGATE_AFTER(__fgets_unlocked_chk, (line, room, size, stream),
               From(stream, call).WritesString(result))
RACEGATE_AFTER(__fgetws_chk, (line, room, size, stream), From(stream, call).WritesString(result))

#define RACEGATE_WRAP_LINE(name, names)                             \
  RACEGATE_AROUND(name, names, const LineBuffer buffer(line, room), \
                  buffer.Fill(From(stream, call), result))

RACEGATE_WRAP_LINE(getline, (line, room, stream))
RACEGATE_WRAP_LINE(getdelim, (line, room, last, stream))
RACEGATE_WRAP_LINE(__getdelim, (line, room, last, stream))

RACEGATE_BEFORE(fwrite, (data, size, count, stream), To(stream, call.Reads(data, count* size)))
RACEGATE_BEFORE(fwrite_unlocked, (data, size, count, stream),
                To(stream, call.Reads(data, count* size)))
RACEGATE_BEFORE(fputs, (text, stream), To(stream, call.ReadsString(text)))
RACEGATE_BEFORE(fputs_unlocked, (text, stream), To(stream, call.ReadsString(text)))
RACEGATE_BEFORE(fputws, (text, stream), To(stream, call.ReadsString(text)))
RACEGATE_BEFORE(puts, (text), call.ReadsString(text))
RACEGATE_BEFORE(perror, (text), call.ReadsString(text))

}  // namespace racegate::runtime
