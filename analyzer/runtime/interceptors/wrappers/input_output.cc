// Functions that move bytes between a buffer and a descriptor or a stream.

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <span>

#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

void Filled(LibraryCall call, void* data, size_t size, ssize_t count) {
  // With MSG_TRUNC the count may be more than the buffer took.
  if (count > 0) call.Writes(data, std::min<size_t>(count, size));
}

// After the call, when the list is known to be valid.
void FilledParts(LibraryCall call, const iovec* parts, size_t part_count, ssize_t count) {
  if (count < 0) return;
  call.Reads(parts, part_count * sizeof *parts);
  for (const iovec& part : std::span(parts, part_count)) {
    Filled(call, part.iov_base, part.iov_len, count);
    count -= static_cast<ssize_t>(std::min<size_t>(count, part.iov_len));
  }
}

void OfferParts(LibraryCall call, const iovec* parts, size_t part_count) {
  if (parts == nullptr || part_count > IOV_MAX) return;
  call.Reads(parts, part_count * sizeof *parts);
  for (const iovec& part : std::span(parts, part_count)) call.Reads(part.iov_base, part.iov_len);
}

void FilledLine(LibraryCall call, const FILE* stream, const char* line) {
  ReceivedFromStream(stream);
  if (line != nullptr) call.Writes(line, std::strlen(line) + 1);
}

}  // namespace

RACEGATE_WRAPPER(ssize_t, read, int file, void* data, size_t size) {
  const ssize_t result = read(file, data, size);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(ssize_t, __read_chk, int file, void* data, size_t size, size_t room) {
  const ssize_t result = __read_chk(file, data, size, room);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, pread, int file, void* data, size_t size, off_t at) {
  const ssize_t result = pread(file, data, size, at);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(ssize_t, __pread_chk, int file, void* data, size_t size, off_t at,
                           size_t room) {
  const ssize_t result = __pread_chk(file, data, size, at, room);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, pread64, int file, void* data, size_t size, off_t at) {
  const ssize_t result = pread64(file, data, size, at);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(ssize_t, __pread64_chk, int file, void* data, size_t size, off_t at,
                           size_t room) {
  const ssize_t result = __pread64_chk(file, data, size, at, room);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, recv, int file, void* data, size_t size, int flags) {
  const ssize_t result = recv(file, data, size, flags);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(ssize_t, __recv_chk, int file, void* data, size_t size, size_t room,
                           int flags) {
  const ssize_t result = __recv_chk(file, data, size, room, flags);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, recvfrom, int file, void* data, size_t size, int flags, sockaddr* from,
                 socklen_t* from_size) {
  const ssize_t result = recvfrom(file, data, size, flags, from, from_size);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(ssize_t, __recvfrom_chk, int file, void* data, size_t size, size_t room,
                           int flags, sockaddr* from, socklen_t* from_size) {
  const ssize_t result = __recvfrom_chk(file, data, size, room, flags, from, from_size);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, readv, int file, const iovec* parts, int count) {
  const ssize_t result = readv(file, parts, count);
  FilledParts(RACEGATE_CALL(), parts, count, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, preadv, int file, const iovec* parts, int count, off_t at) {
  const ssize_t result = preadv(file, parts, count, at);
  FilledParts(RACEGATE_CALL(), parts, count, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, preadv64, int file, const iovec* parts, int count, off_t at) {
  const ssize_t result = preadv64(file, parts, count, at);
  FilledParts(RACEGATE_CALL(), parts, count, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, recvmsg, int file, msghdr* message, int flags) {
  const ssize_t result = recvmsg(file, message, flags);
  if (result >= 0) FilledParts(RACEGATE_CALL(), message->msg_iov, message->msg_iovlen, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, getrandom, void* data, size_t size, unsigned flags) {
  const ssize_t result = getrandom(data, size, flags);
  Filled(RACEGATE_CALL(), data, size, result);
  return result;
}

// What is offered counts as read before the call, which may hand the buffer to another thread.

RACEGATE_WRAPPER(ssize_t, write, int file, const void* data, size_t size) {
  RACEGATE_CALL().Reads(data, size);
  return write(file, data, size);
}

RACEGATE_WRAPPER(ssize_t, pwrite, int file, const void* data, size_t size, off_t at) {
  RACEGATE_CALL().Reads(data, size);
  return pwrite(file, data, size, at);
}

RACEGATE_WRAPPER(ssize_t, pwrite64, int file, const void* data, size_t size, off_t at) {
  RACEGATE_CALL().Reads(data, size);
  return pwrite64(file, data, size, at);
}

RACEGATE_WRAPPER(ssize_t, send, int file, const void* data, size_t size, int flags) {
  RACEGATE_CALL().Reads(data, size);
  return send(file, data, size, flags);
}

RACEGATE_WRAPPER(ssize_t, sendto, int file, const void* data, size_t size, int flags,
                 const sockaddr* to, socklen_t to_size) {
  RACEGATE_CALL().Reads(data, size);
  return sendto(file, data, size, flags, to, to_size);
}

RACEGATE_WRAPPER(ssize_t, writev, int file, const iovec* parts, int count) {
  OfferParts(RACEGATE_CALL(), parts, count);
  return writev(file, parts, count);
}

RACEGATE_WRAPPER(ssize_t, pwritev, int file, const iovec* parts, int count, off_t at) {
  OfferParts(RACEGATE_CALL(), parts, count);
  return pwritev(file, parts, count, at);
}

RACEGATE_WRAPPER(ssize_t, pwritev64, int file, const iovec* parts, int count, off_t at) {
  OfferParts(RACEGATE_CALL(), parts, count);
  return pwritev64(file, parts, count, at);
}

RACEGATE_WRAPPER(ssize_t, sendmsg, int file, const msghdr* message, int flags) {
  if (message != nullptr) OfferParts(RACEGATE_CALL(), message->msg_iov, message->msg_iovlen);
  return sendmsg(file, message, flags);
}

RACEGATE_WRAPPER(size_t, fread, void* data, size_t size, size_t count, FILE* stream) {
  const size_t result = fread(data, size, count, stream);
  ReceivedFromStream(stream);
  RACEGATE_CALL().Writes(data, result * size);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(size_t, __fread_chk, void* data, size_t room, size_t size, size_t count,
                           FILE* stream) {
  const size_t result = __fread_chk(data, room, size, count, stream);
  ReceivedFromStream(stream);
  RACEGATE_CALL().Writes(data, result * size);
  return result;
}

RACEGATE_WRAPPER(size_t, fwrite, const void* data, size_t size, size_t count, FILE* stream) {
  RACEGATE_CALL().Reads(data, count * size);
  SendingThroughStream(stream);
  return fwrite(data, size, count, stream);
}

RACEGATE_WRAPPER(size_t, fread_unlocked, void* data, size_t size, size_t count, FILE* stream) {
  const size_t result = fread_unlocked(data, size, count, stream);
  ReceivedFromStream(stream);
  RACEGATE_CALL().Writes(data, result * size);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(size_t, __fread_unlocked_chk, void* data, size_t room, size_t size,
                           size_t count, FILE* stream) {
  const size_t result = __fread_unlocked_chk(data, room, size, count, stream);
  ReceivedFromStream(stream);
  RACEGATE_CALL().Writes(data, result * size);
  return result;
}

RACEGATE_WRAPPER(size_t, fwrite_unlocked, const void* data, size_t size, size_t count,
                 FILE* stream) {
  RACEGATE_CALL().Reads(data, count * size);
  SendingThroughStream(stream);
  return fwrite_unlocked(data, size, count, stream);
}

RACEGATE_WRAPPER(char*, fgets, char* line, int size, FILE* stream) {
  char* result = fgets(line, size, stream);
  FilledLine(RACEGATE_CALL(), stream, result);
  return result;
}

RACEGATE_FORTIFIED_WRAPPER(char*, __fgets_chk, char* line, size_t room, int size, FILE* stream) {
  char* result = __fgets_chk(line, room, size, stream);
  FilledLine(RACEGATE_CALL(), stream, result);
  return result;
}

RACEGATE_WRAPPER(ssize_t, getdelim, char** line, size_t* room, int last, FILE* stream) {
  const ssize_t result = getdelim(line, room, last, stream);
  FilledLine(RACEGATE_CALL(), stream, result >= 0 ? *line : nullptr);
  return result;
}

RACEGATE_WRAPPER(ssize_t, __getdelim, char** line, size_t* room, int last, FILE* stream) {
  const ssize_t result = __getdelim(line, room, last, stream);
  FilledLine(RACEGATE_CALL(), stream, result >= 0 ? *line : nullptr);
  return result;
}

RACEGATE_WRAPPER(int, fputs, const char* text, FILE* stream) {
  RACEGATE_CALL().ReadsString(text);
  SendingThroughStream(stream);
  return fputs(text, stream);
}

RACEGATE_WRAPPER(int, puts, const char* text) {
  RACEGATE_CALL().ReadsString(text);
  return puts(text);
}

}  // namespace racegate::runtime
