// Functions on bytes that are counted.

#include <strings.h>

#include <cstdlib>
#include <cstring>
#include <cwchar>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

RACEGATE_WRAPPER(void*, memcpy, void* to, const void* from, size_t size) {
  RACEGATE_CALL().Copies(to, from, size);
  return memcpy(to, from, size);
}

RACEGATE_FORTIFIED_WRAPPER(void*, __memcpy_chk, void* to, const void* from, size_t size,
                           size_t room) {
  RACEGATE_CALL().Copies(to, from, size);
  return __memcpy_chk(to, from, size, room);
}

RACEGATE_WRAPPER(void*, memmove, void* to, const void* from, size_t size) {
  RACEGATE_CALL().Copies(to, from, size);
  return memmove(to, from, size);
}

RACEGATE_FORTIFIED_WRAPPER(void*, __memmove_chk, void* to, const void* from, size_t size,
                           size_t room) {
  RACEGATE_CALL().Copies(to, from, size);
  return __memmove_chk(to, from, size, room);
}

RACEGATE_WRAPPER(void*, mempcpy, void* to, const void* from, size_t size) {
  RACEGATE_CALL().Copies(to, from, size);
  return mempcpy(to, from, size);
}

RACEGATE_FORTIFIED_WRAPPER(void*, __mempcpy_chk, void* to, const void* from, size_t size,
                           size_t room) {
  RACEGATE_CALL().Copies(to, from, size);
  return __mempcpy_chk(to, from, size, room);
}

RACEGATE_WRAPPER(void, bcopy, const void* from, void* to, size_t size) {
  RACEGATE_CALL().Copies(to, from, size);
  bcopy(from, to, size);  // NOLINT(bugprone-unsafe-functions)
}

RACEGATE_WRAPPER(void*, memccpy, void* to, const void* from, int last, size_t size) {
  void* result = memccpy(to, from, last, size);
  RACEGATE_CALL().Copies(to, from, result != nullptr ? Address(result) - Address(to) : size);
  return result;
}

RACEGATE_WRAPPER(void*, memset, void* to, int value, size_t size) {
  RACEGATE_CALL().Writes(to, size);
  return memset(to, value, size);
}

RACEGATE_FORTIFIED_WRAPPER(void*, __memset_chk, void* to, int value, size_t size, size_t room) {
  RACEGATE_CALL().Writes(to, size);
  return __memset_chk(to, value, size, room);
}

RACEGATE_WRAPPER(void, bzero, void* to, size_t size) {
  RACEGATE_CALL().Writes(to, size);
  bzero(to, size);  // NOLINT(bugprone-unsafe-functions)
}

RACEGATE_WRAPPER(void, explicit_bzero, void* to, size_t size) {
  RACEGATE_CALL().Writes(to, size);
  explicit_bzero(to, size);
}

RACEGATE_FORTIFIED_WRAPPER(void, __explicit_bzero_chk, void* to, size_t size, size_t room) {
  RACEGATE_CALL().Writes(to, size);
  __explicit_bzero_chk(to, size, room);
}

// These may read all the bytes, wherever the first difference is.
RACEGATE_WRAPPER(int, memcmp, const void* left, const void* right, size_t size) {
  RACEGATE_CALL().Reads(left, size).Reads(right, size);
  return memcmp(left, right, size);
}

RACEGATE_WRAPPER(int, bcmp, const void* left, const void* right, size_t size) {
  RACEGATE_CALL().Reads(left, size).Reads(right, size);
  return bcmp(left, right, size);  // NOLINT(bugprone-unsafe-functions)
}

RACEGATE_WRAPPER(const void*, memchr, const void* bytes, int wanted, size_t size) {
  const void* result = memchr(bytes, wanted, size);
  RACEGATE_CALL().Reads(bytes, result != nullptr ? Address(result) - Address(bytes) + 1 : size);
  return result;
}

RACEGATE_WRAPPER(const void*, memrchr, const void* bytes, int wanted, size_t size) {
  const void* result = memrchr(bytes, wanted, size);
  const void* first = result != nullptr ? result : bytes;
  RACEGATE_CALL().Reads(first, Address(bytes) + size - Address(first));
  return result;
}

RACEGATE_WRAPPER(void*, memmem, const void* bytes, size_t size, const void* wanted,
                 size_t wanted_size) {
  void* result = memmem(bytes, size, wanted, wanted_size);
  RACEGATE_CALL()
      .Reads(wanted, wanted_size)
      .Reads(bytes, result != nullptr ? Address(result) - Address(bytes) + wanted_size : size);
  return result;
}

RACEGATE_WRAPPER(wchar_t*, wmemcpy, wchar_t* to, const wchar_t* from, size_t count) {
  RACEGATE_CALL().Copies(to, from, count * sizeof *to);
  return wmemcpy(to, from, count);
}

RACEGATE_FORTIFIED_WRAPPER(wchar_t*, __wmemcpy_chk, wchar_t* to, const wchar_t* from, size_t count,
                           size_t room) {
  RACEGATE_CALL().Copies(to, from, count * sizeof *to);
  return __wmemcpy_chk(to, from, count, room);
}

RACEGATE_WRAPPER(wchar_t*, wmemmove, wchar_t* to, const wchar_t* from, size_t count) {
  RACEGATE_CALL().Copies(to, from, count * sizeof *to);
  return wmemmove(to, from, count);
}

RACEGATE_FORTIFIED_WRAPPER(wchar_t*, __wmemmove_chk, wchar_t* to, const wchar_t* from, size_t count,
                           size_t room) {
  RACEGATE_CALL().Copies(to, from, count * sizeof *to);
  return __wmemmove_chk(to, from, count, room);
}

RACEGATE_WRAPPER(wchar_t*, wmemset, wchar_t* to, wchar_t value, size_t count) {
  RACEGATE_CALL().Writes(to, count * sizeof *to);
  return wmemset(to, value, count);
}

RACEGATE_FORTIFIED_WRAPPER(wchar_t*, __wmemset_chk, wchar_t* to, wchar_t value, size_t count,
                           size_t room) {
  RACEGATE_CALL().Writes(to, count * sizeof *to);
  return __wmemset_chk(to, value, count, room);
}

RACEGATE_WRAPPER(int, wmemcmp, const wchar_t* left, const wchar_t* right, size_t count) {
  RACEGATE_CALL().Reads(left, count * sizeof *left).Reads(right, count * sizeof *right);
  return wmemcmp(left, right, count);
}

RACEGATE_WRAPPER(void, qsort, void* items, size_t count, size_t size, __compar_fn_t compare) {
  if (count > 1) RACEGATE_CALL().Writes(items, count * size);
  qsort(items, count, size, compare);
}

RACEGATE_WRAPPER(void, qsort_r, void* items, size_t count, size_t size, __compar_d_fn_t compare,
                 void* state) {
  if (count > 1) RACEGATE_CALL().Writes(items, count * size);
  qsort_r(items, count, size, compare, state);
}

}  // namespace racegate::runtime
