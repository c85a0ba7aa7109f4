// The bytes that libc touches for its caller. Each line makes one call, and names the last byte
// that it touches; the faulty twin races on that byte, and the correct one uses the next.

#include <aio.h>
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <mqueue.h>
#include <netdb.h>
#include <poll.h>
#include <pwd.h>
#include <regex.h>
#include <signal.h>
#include <strings.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <wchar.h>

#include "analyzer/abi/wrapped_calls.h"
#include "testdata/programs/sync/handover.h"

namespace {

alignas(16) char text[32];
char other[32];
wchar_t* const wide = reinterpret_cast<wchar_t*>(text);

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

// The text is L"12a".
template <typename Call>
void ReadsWideUpTo(int last, Call call) {
  wcscpy(wide, L"12a");
  InTurn(call, [&] { Rewrite(racy ? last : last + 1); });
}

template <typename Call>
void WritesUpTo(int last, Call call) {
  Reset();
  InTurn(call, [&] { racy ? Use(text[last]) : Rewrite(last + 1); });
}

// A size that the optimizer cannot see, so that the call stays one.
size_t N(size_t size) { return *Opaque(&size); }
template <typename Char>
const Char* S(const Char* string) {
  return Opaque(string);
}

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

epoll_event* AsEvent(char* bytes) { return reinterpret_cast<epoll_event*>(bytes); }

}  // namespace

#define READS(last, call) ReadsUpTo(last, [&] { Use(call); })
#define READS_WIDE(last, call) ReadsWideUpTo(last, [&] { Use(call); })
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
  READS(2, strtold(text, nullptr));          // RACE
  READS(9, strcoll(text, other));            // RACE
  READS(4, rawmemchr(text, 'b'));            // RACE
  READS(9, fopen(text, "r"));                // RACE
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

SCENARIO(wide_strings, "race") {
  wchar_t spare[8];
  READS_WIDE(15, wcslen(wide));                        // RACE
  READS_WIDE(7, wcscmp(wide, S(L"13")));               // RACE
  READS_WIDE(11, wcschr(wide, L'a'));                  // RACE
  READS_WIDE(11, wcstol(wide, nullptr, 10));           // RACE
  READS_WIDE(7, snprintf(other, 30, "%.2ls", wide));   // RACE
  READS_WIDE(15, wcstombs(other, wide, 30));           // RACE
  READS(9, swprintf(spare, 8, L"%lc%s", L'x', text));  // RACE
  WRITES(11, wcscpy(wide, S(L"ab")));                  // RACE
  WRITES(15, swprintf(wide, 8, L"%d", 123));           // RACE
  WRITES(11, swscanf(L"ab c", L"%ls", wide));          // RACE
  WRITES(11, mbstowcs(wide, "ab", 8));                 // RACE
  mbstate_t state{};
  READS(0, mbrtowc(spare, text, SIZE_MAX, &state));  // RACE
}

SCENARIO(conversions, "race") {
  const tm date{};
  regex_t pattern;
  REQUIRE(regcomp(&pattern, "b+", REG_EXTENDED) == 0);
  const iconv_t converter = iconv_open("UTF-8", "ASCII");
  char* in = other;
  char* out = text;
  size_t sizes[] = {3, 20};
  WRITES(4, strftime(text, 20, "%Y", &date));                                      // RACE
  WRITES(2, strxfrm(text, S("ab"), 20));                                           // RACE
  WRITES(3, inet_pton(AF_INET, "1.2.3.4", text));                                  // RACE
  WRITES(2, iconv(converter, &in, &sizes[0], &out, &sizes[1]));                    // RACE
  WRITES(7, regexec(&pattern, "abc", 1, reinterpret_cast<regmatch_t*>(text), 0));  // RACE
  WRITES(9, realpath("/dev/../dev/zero", text));                                   // RACE
  WRITES(3, rand_r(reinterpret_cast<unsigned*>(text)));                            // RACE
  WRITES(7, asprintf(reinterpret_cast<char**>(text), "%zu", N(1)));                // RACE
  WRITES(1, snprintf(other, 30, "a%hn", reinterpret_cast<short*>(text)));          // RACE
}

SCENARIO(static_result, "race") {
  const auto today = [] {
    const time_t now = time(nullptr);
    tm own{};
    Use(racy ? gmtime(&now) : gmtime_r(&now, &own));  // RACE
  };
  InTurn(today, today);
}

SCENARIO(numbered_arguments, "race") {
  short number = 0;
  READS(9, snprintf(other, 30, "%3$s %2$Lg %1$g", 1.0, 2.0L, text));        // RACE
  READS(2, snprintf(other, 30, "%2$.*3$s %1$s", "a", text, 3));             // RACE
  READS(9, snprintf(other, 30, "%2$*1$d %3$.1f%% %4$s", 3, 4, 0.5, text));  // RACE
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  WRITES(3, sscanf(S("abc 7"), "%2$s %1$hd", &number, text));  // RACE
}

// RACY-NOTE: a format has an unknown conversion
// RACY-NOTE: asynchronous I/O uses its buffer
SCENARIO(buffers_that_are_not_followed, "note") {
  Reset();
  REQUIRE(snprintf(other, 30, S(racy ? "%y %s" : "%s"), text) > 0);
  aiocb request{};
  request.aio_reqprio = -1;
  if (racy) REQUIRE(aio_read(&request) == -1);
}

SCENARIO(asynchronous_input, "race") {
  aiocb request{};
  request.aio_fildes = open("/dev/zero", O_RDONLY);
  request.aio_buf = text;
  request.aio_nbytes = 5;
  const aiocb* const requests[] = {&request};
  WRITES(4, aio_read(&request) + aio_suspend(requests, 1, nullptr));  // RACE
  WRITES(4, aio_return(&request));                                    // RACE
}

SCENARIO(paths, "race") {
  READS(9, open(text, O_RDONLY));                     // RACE
  READS(9, openat(AT_FDCWD, text, O_RDONLY));         // RACE
  READS(9, access(text, R_OK));                       // RACE
  READS(9, rmdir(text));                              // RACE
  READS(9, link("", text));                           // RACE
  READS(9, getxattr("/dev/zero", text, nullptr, 0));  // RACE
  WRITES(3, ioctl(Source(), FIONREAD, text));         // RACE
}

SCENARIO(waiting, "race") {
  auto* const file = reinterpret_cast<pollfd*>(text);
  auto* const set = reinterpret_cast<fd_set*>(text);
  const int poller = epoll_create1(0);
  timeval now{};
  WRITES(7, poll(file, 1, 0));                                                          // RACE
  WRITES(7, select(1, set, nullptr, nullptr, &now));                                    // RACE
  READS(15, clock_nanosleep(INT_MAX, 0, reinterpret_cast<timespec*>(text), nullptr));   // RACE
  READS(3, setsockopt(Sink(), SOL_SOCKET, SO_KEEPALIVE, text, 4));                      // RACE
  READS(5, bind(Sink(), reinterpret_cast<sockaddr*>(text), 6));                         // RACE
  WRITES(7, sigemptyset(reinterpret_cast<sigset_t*>(text)));                            // RACE
  READS(sizeof(epoll_event) - 1, epoll_ctl(poller, EPOLL_CTL_ADD, -1, AsEvent(text)));  // RACE
}

SCENARIO(lookups, "race") {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  passwd entry{};
  passwd* user = nullptr;
  READS(9, getaddrinfo(text, nullptr, &hints, &found));                                      // RACE
  WRITES(7, getaddrinfo("127.0.0.1", nullptr, &hints, reinterpret_cast<addrinfo**>(text)));  // RACE
  WRITES(19, getpwuid_r(0, &entry, text, 20, &user));                                        // RACE
  WRITES(15, prctl(PR_GET_NAME, text));                                                      // RACE
  READS(9, getenv(text));                                                                    // RACE
}

SCENARIO(environment, "race") {
  InTurn([] { setenv("FIRST", "1", 1); },                                  // RACE
         [] { racy ? Use(getenv("SECOND")) : Use(unsetenv("SECOND")); });  // RACE
}

SCENARIO(hidden_state, "race") {
  const auto draw = [] {
    char words[] = "a b";
    char* rest = nullptr;
    unsigned short state[3] = {};
    Use(racy ? strtok(words, " ") : strtok_r(words, " ", &rest));  // RACE
    Use(racy ? drand48() : erand48(state));                        // RACE
  };
  InTurn(draw, draw);
}

SCENARIO(refused_pointers, "none") {
  struct stat status{};
  REQUIRE(stat(S(reinterpret_cast<char*>(8)), &status) == -1 && errno == EFAULT);
  REQUIRE(open(S(reinterpret_cast<char*>(8)), O_RDONLY) == -1 && errno == EFAULT);
  REQUIRE(poll(Opaque(reinterpret_cast<pollfd*>(8)), 1, 0) == -1 && errno == EFAULT);
  REQUIRE(stat(S<char>(nullptr), &status) == -1 && errno == EFAULT);
}

SCENARIO(every_listed_call_has_a_wrapper, "none") {
  for (const std::string_view name : racegate::abi::kWrappedCalls) {
    char symbol[128] = {};
    name.copy(symbol + racegate::abi::kWrapperPrefix.copy(symbol, 32), 64);
    REQUIRE(dlsym(RTLD_DEFAULT, symbol) != nullptr);
  }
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

SCENARIO(names_of_senders, "race") {
  // The kernel gives the sender a name of eight bytes.
  const auto source = [] {
    int ends[2];
    const sockaddr unnamed{AF_UNIX, {}};
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    REQUIRE(bind(ends[0], &unnamed, sizeof(sa_family_t)) == 0 && write(ends[0], "a", 1) == 1);
    return ends[1];
  };
  iovec part{other, 2};
  mmsghdr message{};
  const auto with_room = [&](socklen_t room) {
    message.msg_hdr = {text, room, &part, 1, nullptr, 0, 0};
    return &message;
  };
  WRITES(7, recvmsg(source(), &with_room(20)->msg_hdr, 0));    // RACE
  WRITES(3, recvmsg(source(), &with_room(4)->msg_hdr, 0));     // RACE
  WRITES(4, recvmmsg(source(), with_room(5), 1, 0, nullptr));  // RACE
}

SCENARIO(failed_calls, "race") {
  text[0] = '\xff';
  auto* const priority = reinterpret_cast<unsigned*>(text + 4);
  InTurn(
      [&] {
        mbstate_t state{};
        const timespec until{};
        REQUIRE(mbrtowc(wide + 1, text, SIZE_MAX, &state) == SIZE_MAX);  // RACE
        REQUIRE(mq_receive(-1, other, sizeof other, priority) == -1);
        REQUIRE(mq_timedreceive(-1, other, sizeof other, priority, &until) == -1);
      },
      [] { Rewrite(racy ? 0 : 4); });
}

SCENARIO(line_that_outgrows_its_buffer, "race") {
  size_t room = racy ? 2 : 20;
  char* line = static_cast<char*>(malloc(room));
  InTurn([&] { Use(Opaque(getline)(&line, &room, SourceStream())); },  // RACE
         [&] { Use(*Opaque(&room)); });                                // RACE
  free(line);
}

SCENARIO(streams, "race") {
  WRITES(4, fread(text, 1, 20, SourceStream()));  // RACE
  WRITES(4, fgets(text, 20, SourceStream()));     // RACE
  READS(5, fwrite(text, 2, 3, SinkStream()));     // RACE
  READS(9, fputs(text, SinkStream()));            // RACE
  READS(9, fprintf(SinkStream(), "<%s>", text));  // RACE
  READS(9, dprintf(Sink(), "<%s>", text));        // RACE
  char* line = text;
  size_t room = sizeof text;
  WRITES(4, Opaque(getline)(&line, &room, SourceStream()));  // RACE
  WRITES(3, fscanf(SourceStream(), "%9s", text));            // RACE
}

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion)
SCENARIO(parsing_and_results, "race") {
  short number = 0;
  char* rest = nullptr;
  WRITES(3, sscanf(S("7 x abc"), "%hd %*c %[a-c]", &number, text));               // RACE
  WRITES(1, sscanf(S("7 x"), "%hd%s", reinterpret_cast<short*>(text), other));    // RACE
  READS(9, sscanf(text, "%hd", &number));                                         // RACE
  WRITES(3, sscanf(S("7 x"), "%hd %n", &number, reinterpret_cast<int*>(text)));   // RACE
  READS(2, Opaque(atoi)(text));                                                   // RACE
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
