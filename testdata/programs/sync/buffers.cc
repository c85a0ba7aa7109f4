// The bytes that libc touches for its caller. Each line makes one call, and names the last byte
// that it touches; the faulty twin races on that byte, and the correct one uses the next.

#include <fcntl.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <wchar.h>

#include "testdata/programs/sync/handover.h"

namespace {

alignas(16) char text[32];
char other[32];

void Reset() {
  memset(text, 0, sizeof text);
  memcpy(text, "12 abcdef", 10);
  memcpy(other, "12 abXdef", 10);
}

void Rewrite(int at) { *Opaque<volatile char>(&text[at]) = text[at]; }

template <typename Call>
void ReadsUpTo(int last, Call call) {
  Reset();
  InTurn(call, [&] { Use(text[last]), Rewrite(racy ? last : last + 1); });
}

template <typename Call>
void WritesUpTo(int last, Call call) {
  Reset();
  InTurn(call, [&] { racy ? Use(text[last]) : Rewrite(last + 1); });
}

// A size that the optimizer cannot see, so that the call stays one.
size_t N(size_t size) { return *Opaque(&size); }
const char* S(const char* string) { return Opaque(string); }

int CompareBytes(const void* left, const void* right) {
  return left < right ? -1 : static_cast<int>(left > right);
}

// A descriptor or a stream from which five bytes can be read.
int Source() {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[0], "abc\nd", 5) == 5);
  close(ends[0]);
  return ends[1];
}
FILE* SourceStream() { return fdopen(Source(), "r"); }

int Sink() {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  return ends[0];
}
FILE* SinkStream() { return fdopen(Sink(), "w"); }

}  // namespace

#define READS(last, call) ReadsUpTo(last, [&] { Use(call); })
#define WRITES(last, call) WritesUpTo(last, [&] { Use(call); })

// NOLINTBEGIN(bugprone-unsafe-functions,bugprone-not-null-terminated-result)

SCENARIO(counted_bytes, "race") {
  READS(4, memcpy(other, text, N(5)));                            // RACE
  WRITES(4, memmove(text, other, N(5)));                          // RACE
  WRITES(5, mempcpy(text, other, N(6)));                          // RACE
  WRITES(2, memccpy(text, other, ' ', N(20)));                    // RACE
  WRITES(6, memset(text, 1, N(7)));                               // RACE
  WRITES(2, (explicit_bzero(text, N(3)), 0));                     // RACE
  READS(7, memcmp(text, other, N(8)));                            // RACE
  READS(8, bcmp(text, other, N(9)) == 0);                         // RACE
  READS(4, memchr(text, 'b', N(20)));                             // RACE
  READS(19, memchr(text, 'z', N(20)));                            // RACE
  READS(5, memmem(text, N(20), S("bc"), 2));                      // RACE
  WRITES(5, (qsort(text, 3, 2, CompareBytes), 0));                // RACE
  WRITES(7, wmemset(reinterpret_cast<wchar_t*>(text), 1, N(2)));  // RACE
}

SCENARIO(reading_strings, "race") {
  READS(9, strlen(text));                    // RACE
  READS(3, strnlen(text, N(4)));             // RACE
  READS(5, strcmp(text, other));             // RACE
  READS(2, strncmp(text, other, N(3)));      // RACE
  READS(6, strcasecmp(text, S("12 ABCx")));  // RACE
  READS(3, strchr(S(text), 'a'));            // RACE
  READS(9, strrchr(S(text), 'a'));           // RACE
  READS(6, strstr(S(text), S("cd")));        // RACE
  READS(2, strspn(text, S("0123")));         // RACE
  READS(4, strpbrk(S(text), S("xb")));       // RACE
  READS(9, strdup(text));                    // RACE
  READS(1, strndup(text, N(2)));             // RACE
  READS(2, strtol(text, nullptr, 10));       // RACE
}

SCENARIO(writing_strings, "race") {
  WRITES(3, strcpy(text, S("abc")));                                        // RACE
  WRITES(2, stpcpy(text, S("ab")));                                         // RACE
  WRITES(11, strncpy(text, S("ab"), N(12)));                                // RACE
  WRITES(11, strcat(text, S("ab")));                                        // RACE
  WRITES(10, strncat(text, S("ab"), N(1)));                                 // RACE
  WRITES(3, sprintf(text, "%zu", N(123)));                                  // RACE
  WRITES(3, snprintf(text, N(4), "%zu", N(123456)));                        // RACE
  READS(9, snprintf(other, 30, "%g %Lg %*d%% %s", 1.0, 2.0L, 3, 4, text));  // RACE
  READS(3, snprintf(other, 30, "%.*s", 4, text));                           // RACE
}

SCENARIO(descriptors, "race") {
  iovec parts[] = {{other, 2}, {text, 8}};
  msghdr message{};
  message.msg_iov = parts;
  message.msg_iovlen = 2;
  const int zeros = open("/dev/zero", O_RDWR);
  WRITES(4, read(Source(), text, 20));        // RACE
  WRITES(5, pread(zeros, text, 6, 0));        // RACE
  WRITES(2, readv(Source(), parts, 2));       // RACE
  WRITES(4, recv(Source(), text, 20, 0));     // RACE
  WRITES(2, recvmsg(Source(), &message, 0));  // RACE
  READS(3, write(Sink(), text, 4));           // RACE
  READS(4, pwrite(zeros, text, 5, 0));        // RACE
  READS(7, writev(Sink(), parts, 2));         // RACE
  READS(1, send(Sink(), text, 2, 0));         // RACE
  READS(7, sendmsg(Sink(), &message, 0));     // RACE
}

SCENARIO(streams, "race") {
  WRITES(4, fread(text, 1, 20, SourceStream()));  // RACE
  WRITES(4, fgets(text, 20, SourceStream()));     // RACE
  READS(5, fwrite(text, 2, 3, SinkStream()));     // RACE
  READS(9, fputs(text, SinkStream()));            // RACE
  READS(9, fprintf(SinkStream(), "<%s>", text));  // RACE
}

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion)
SCENARIO(parsing_and_results, "race") {
  short number = 0;
  char* rest = nullptr;
  WRITES(3, sscanf(S("7 x abc"), "%hd %*c %[a-c]", &number, text));               // RACE
  WRITES(1, sscanf(S("7 x"), "%hd%s", reinterpret_cast<short*>(text), other));    // RACE
  READS(9, sscanf(text, "%hd", &number));                                         // RACE
  WRITES(2, strtok_r(text, S(" "), &rest));                                       // RACE
  WRITES(2, strtok(text, S(" ")));                                                // RACE
  WRITES(2, strsep(&(rest = text), S(" ")));                                      // RACE
  WRITES(15, clock_gettime(CLOCK_MONOTONIC, reinterpret_cast<timespec*>(text)));  // RACE
}
// NOLINTEND(bugprone-unchecked-string-to-number-conversion)

extern "C" ssize_t __read_chk(int file, void* data, size_t size, size_t room);

SCENARIO(fortified, "race") {
  WRITES(4, __builtin___memcpy_chk(text, other, N(5), N(32)));               // RACE
  WRITES(6, __builtin___memset_chk(text, 1, N(7), N(32)));                   // RACE
  WRITES(3, __builtin___strcpy_chk(text, S("abc"), N(32)));                  // RACE
  WRITES(10, __builtin___strncat_chk(text, S("ab"), N(1), N(32)));           // RACE
  WRITES(2, __builtin___snprintf_chk(text, N(20), 1, N(32), "%zu", N(12)));  // RACE
  WRITES(4, __read_chk(Source(), text, 20, 32));                             // RACE
}

// NOLINTEND(bugprone-unsafe-functions,bugprone-not-null-terminated-result)
