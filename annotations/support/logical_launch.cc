#include "annotations/support/logical_launch.h"

#include <pthread.h>

#include <algorithm>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::annotations {

void ForgetStackBelow(const void* frame) {
  constexpr size_t kDeepest = size_t{1} << 20;
  static constinit thread_local void* begin = nullptr;
  static constinit thread_local size_t size = 0;
  if (pthread_attr_t attributes;
      begin == nullptr && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &begin, &size);
    pthread_attr_destroy(&attributes);
  }
  const size_t room = runtime::Address(frame) - runtime::Address(begin);
  if (room > size) return;  // A coroutine's stack.
  const size_t depth = std::min(room, kDeepest);
  runtime::ForgetMemory(runtime::Address(frame) - depth, depth);
}

LogicalLaunch::LogicalLaunch(std::string_view name, const void* frame)
    : launch_(runtime::BeginLaunch(runtime::InternText(name), runtime::Address(frame))) {}

runtime::Launch* LogicalLaunch::BeginWindow(const void* frame) {
  ForgetStackBelow(frame);
  runtime::BeginWindow(launch_, windows_++);
  return launch_;
}

void EndWindow(runtime::Launch* launch, const void* frame) {
  if (launch == nullptr) return;
  runtime::EndWindow(launch);
  ForgetStackBelow(frame);
}

}  // namespace racegate::annotations
