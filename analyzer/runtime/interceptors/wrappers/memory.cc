// Functions on bytes that are counted.

#include <strings.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <cwchar>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// C++ overloads these.
const void* memchr(const void* bytes, int wanted, size_t size) __asm__("memchr");
const void* memrchr(const void* bytes, int wanted, size_t size) __asm__("memrchr");
const void* rawmemchr(const void* bytes, int wanted) __asm__("rawmemchr");

namespace {

// Up to the end of the match, or all `size` bytes if there is none.
size_t BytesThrough(const void* begin, size_t size, const void* match, size_t match_size) {
  return match != nullptr ? Address(match) - Address(begin) + match_size : size;
}

}  // namespace

// NOLINTBEGIN(bugprone-unsafe-functions)

RACEGATE_BEFORE_CHK(memcpy, (to, from, size), call.Copies(to, from, size))
RACEGATE_BEFORE_CHK(memmove, (to, from, size), call.Copies(to, from, size))
RACEGATE_BEFORE_CHK(mempcpy, (to, from, size), call.Copies(to, from, size))
RACEGATE_BEFORE_CHK(wmemcpy, (to, from, count), call.Copies(to, from, count))
RACEGATE_BEFORE_CHK(wmemmove, (to, from, count), call.Copies(to, from, count))
RACEGATE_BEFORE_CHK(wmempcpy, (to, from, count), call.Copies(to, from, count))
RACEGATE_BEFORE(bcopy, (from, to, size), call.Copies(to, from, size))
RACEGATE_BEFORE(swab, (from, to, size), call.If(size > 0).Copies(to, from, size / 2 * 2))
RACEGATE_AFTER(memccpy, (to, from, last, size),
               call.Copies(to, from, BytesThrough(to, size, result, 0)))

RACEGATE_BEFORE_CHK(memset, (to, value, size), call.Writes(to, size))
RACEGATE_BEFORE_CHK(wmemset, (to, value, count), call.Writes(to, count))
RACEGATE_BEFORE_CHK(explicit_bzero, (to, size), call.Writes(to, size))
RACEGATE_BEFORE(bzero, (to, size), call.Writes(to, size))

// These may read all the bytes, wherever the first difference is.
RACEGATE_BEFORE(memcmp, (left, right, size), call.Reads(left, size).Reads(right, size))
RACEGATE_BEFORE(bcmp, (left, right, size), call.Reads(left, size).Reads(right, size))
RACEGATE_MAY_BE_ABSENT int __memcmpeq(const void*, const void*, size_t) noexcept;
RACEGATE_BEFORE(__memcmpeq, (left, right, size), call.Reads(left, size).Reads(right, size))
RACEGATE_BEFORE(wmemcmp, (left, right, count), call.Reads(left, count).Reads(right, count))

RACEGATE_AFTER(memchr, (bytes, wanted, size),
               call.Reads(bytes, BytesThrough(bytes, size, result, 1)))
RACEGATE_AFTER(rawmemchr, (bytes, wanted), call.Reads(bytes, BytesThrough(bytes, 0, result, 1)))
RACEGATE_AFTER(wmemchr, (text, wanted, count),
               call.Reads(text, result != nullptr ? result - text + 1 : count))
RACEGATE_AFTER(memrchr, (bytes, wanted, size),
               call.Reads(result != nullptr ? result : bytes,
                          size - BytesThrough(bytes, 0, result, 0)))
RACEGATE_AFTER(
    memmem, (bytes, size, wanted, wanted_size),
    call.Reads(wanted, wanted_size).Reads(bytes, BytesThrough(bytes, size, result, wanted_size)))

RACEGATE_BEFORE(qsort, (items, count, size, compare), call.If(count > 1).Writes(items, count* size))
RACEGATE_BEFORE(qsort_r, (items, count, size, compare, state),
                call.If(count > 1).Writes(items, count* size))

// NOLINTEND(bugprone-unsafe-functions)

}  // namespace racegate::runtime
