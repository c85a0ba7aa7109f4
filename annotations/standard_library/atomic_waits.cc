// A short wait ends with a load inside the library, whose value it hands to the header. It may also
// hand over none, and the header then loads for itself, with the order that the program asked for.
// The stand-ins always make it do so.

#include "annotations/standard_library/atomic_waits.h"

#include <cstdint>

#include "analyzer/runtime/api/process.h"
#include "annotations/support/fit.h"

namespace racegate::annotations {

namespace {

// How std::__detail::__wait_args_base begins.
struct WaitArguments {
  static constexpr uint32_t kAbiVersionMask = 0xff000000;
  uint32_t flags;
};

struct WaitResult {
  static constexpr uint8_t kHasValue = 1;
  uint64_t value;
  uint8_t flags;
};

WaitResult WithoutValue(const WaitArguments& arguments, WaitResult result) {
  if ((arguments.flags & WaitArguments::kAbiVersionMask) != 0) {
    runtime::ReportMisfit({}, DescribeLibrary("libstdc++", "libstdc++.so"),
                          "its atomic waits have a later ABI");
  } else {
    result.flags &= ~WaitResult::kHasValue;
  }
  return result;
}

}  // namespace

RACEGATE_STAND_IN("_ZNSt8__detail11__wait_implEPKvRNS_16__wait_args_baseE", WaitResult, AtomicWait,
                  (const void* address, WaitArguments* arguments)) {
  return WithoutValue(*arguments, real_AtomicWait(address, arguments));
}

RACEGATE_STAND_IN(
    "_ZNSt8__detail17__wait_until_implEPKvRNS_16__wait_args_"
    "baseERKNSt6chrono8durationIlSt5ratioILl1"
    "ELl1000000000EEEE",
    WaitResult, AtomicWaitUntil,
    (const void* address, WaitArguments* arguments, const void* deadline)) {
  return WithoutValue(*arguments, real_AtomicWaitUntil(address, arguments, deadline));
}

RACEGATE_STAND_IN("_ZNSt8__detail13__notify_implEPKvbRKNS_16__wait_args_baseE", void, AtomicNotify,
                  (const void* address, bool all, const WaitArguments* arguments)) {
  runtime::NoteUnseenFence();
  real_AtomicNotify(address, all, arguments);
}

StandIn* FindAtomicWait(std::string_view symbol) {
  return symbol.starts_with("_ZNSt8__detail") ? FindStandIn(symbol) : nullptr;
}

bool IsUnknownAtomicWait(std::string_view symbol) {
  const std::string_view name = MangledInside("St8__detail", symbol).value_or("");
  std::string_view rest = name;
  const std::string_view first = TakeIdentifier(rest);
  return (first.starts_with("__wait") || first.starts_with("__notify")) &&
         FindAtomicWait(symbol) == nullptr && name != "11__wait_args19_M_setup_proxy_waitEPKv";
}

}  // namespace racegate::annotations
