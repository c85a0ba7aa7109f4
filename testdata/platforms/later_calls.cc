// Calls that only glibc 2.39 has all of.

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <wchar.h>

#include "testdata/platforms/touches.h"

// As 2.39 declares them.
extern "C" {
size_t strlcpy(char* to, const char* from, size_t size) noexcept;
size_t strlcat(char* to, const char* from, size_t size) noexcept;
size_t wcslcpy(wchar_t* to, const wchar_t* from, size_t size) noexcept;
size_t wcslcat(wchar_t* to, const wchar_t* from, size_t size) noexcept;
size_t __strlcpy_chk(char* to, const char* from, size_t size, size_t room) noexcept;
}

SCENARIO(bounded_text, "race") {
  char copy[2];
  TOUCHES(6, strlcpy(Opaque(copy), Opaque(bytes), sizeof copy));   // RACE
  TOUCHES(2, strlcpy(Opaque(bytes), Opaque("abcdef"), 3));         // RACE
  TOUCHES(3, strlcpy(Opaque(bytes), Opaque("abc"), 9));            // RACE
  TOUCHES(3, __strlcpy_chk(Opaque(bytes), Opaque("abc"), 9, 20));  // RACE
  TOUCHES(8, strlcat(Opaque(bytes), Opaque("de"), 20));            // RACE
  TOUCHES(7, strlcat(Opaque(bytes), Opaque("de"), 8));             // RACE
  TOUCHES(11, wcslcpy(Opaque(letters), Opaque(L"ab"), 9));         // RACE
  TOUCHES(15, wcslcat(Opaque(letters), Opaque(L"a"), 9));          // RACE
}

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion)
SCENARIO(c23_formats, "race") {
  TOUCHES(1, sscanf("7", Opaque("%w16d"), bytes));   // RACE
  TOUCHES(7, sscanf("7", Opaque("%wf16d"), bytes));  // RACE
  TOUCHES(3, sscanf("101", Opaque("%b"), bytes));    // RACE
  REQUIRE(strtol(Opaque("0b101"), nullptr, 0) == 5);
}
// NOLINTEND(bugprone-unchecked-string-to-number-conversion)

SCENARIO(later_buffers, "race") {
  TOUCHES(4, (arc4random_buf(bytes, 5), 0));  // RACE
  const int poller = epoll_create1(0);
  epoll_event event{EPOLLIN, {}};
  REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
  auto* events = reinterpret_cast<epoll_event*>(bytes);
  TOUCHES(sizeof event - 1, epoll_pwait2(poller, events, 2, nullptr, nullptr));  // RACE
}
