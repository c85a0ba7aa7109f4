#include "analyzer/instrument/testing/recorder.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/calls.h"
#include "analyzer/abi/cxx_library.h"

namespace recorder {

alignas(64) uint8_t arena[kArenaSize];

namespace {

using namespace racegate::abi;

constexpr const char* kOps[] = {"load", "store", "update"};
constexpr const char* kOrders[] = {"relaxed", "consume", "acquire",
                                   "release", "acq_rel", "seq_cst"};

StackContext stack_context;
Frame root = {nullptr, nullptr, &stack_context, 0, 0, 0};
AccessHandler handler;
char trace[1024];
uint8_t announced[kArenaSize];  // Bit 0 for a read, bit 1 for a write.

void Report(uintptr_t site, uintptr_t address, uint64_t size, bool is_write) {
  if (handler != nullptr && size != 0) handler(site, address, size, is_write);
}

// The filter stays empty, so every probe comes here.
__attribute__((preserve_most)) void Miss(uintptr_t address, uint32_t shape) {
  Report(reinterpret_cast<uintptr_t>(__builtin_return_address(0)), address, shape >> 1, shape & 1);
}

void ReportStrided(uintptr_t site, uintptr_t address, uint64_t size, bool is_write,
                   const Dimension* dimensions, uint32_t count) {
  if (count == 0) return Report(site, address, size, is_write);
  for (uint64_t i = 0; i < dimensions->count; ++i) {
    ReportStrided(site, address + i * dimensions->stride, size, is_write, dimensions + 1,
                  count - 1);
  }
}

template <typename... Values>
void AddWord(const char* format, Values... values) {
  size_t length = strlen(trace);
  if (length != 0 && length + 1 < sizeof trace) trace[length++] = ' ';
  snprintf(trace + length, sizeof trace - length, format, values...);
}

size_t OffsetOf(uintptr_t address) { return address - reinterpret_cast<uintptr_t>(arena); }

void TraceAccess(uintptr_t /*site*/, uintptr_t address, uint64_t size, bool is_write) {
  if (OffsetOf(address) >= kArenaSize) return;
  AddWord("%s:%zu+%zu", is_write ? "write" : "read", OffsetOf(address), size);
}

void NoteAccess(uintptr_t /*site*/, uintptr_t address, uint64_t size, bool is_write) {
  for (uint64_t i = 0; i < size; ++i) {
    if (OffsetOf(address + i) < kArenaSize) announced[OffsetOf(address + i)] |= is_write ? 2 : 1;
  }
}

}  // namespace

void SetHandler(AccessHandler next) { handler = next; }

bool Traces(const char* name, void (*function)(), const char* expected) {
  SetHandler(nullptr);
  trace[0] = '\0';
  SetHandler(TraceAccess);
  function();
  SetHandler(nullptr);
  if (strcmp(trace, expected) == 0) return true;
  printf("%s\n  traced   %s\n  expected %s\n", name, trace, expected);
  return false;
}

bool HasExactFootprint(const char* name, void (*function)(uint8_t* memory, uint8_t* buffer)) {
  constexpr size_t kBufferSize = 256;
  alignas(64) uint8_t buffer[kBufferSize];
  const auto run = [&](uint8_t background, size_t flipped) {
    memset(arena, background, kArenaSize);
    if (flipped < kArenaSize) arena[flipped] ^= 0x55;
    memset(buffer, 0x11, kBufferSize);
    function(arena + kArenaSize / 2, buffer);
  };

  SetHandler(nullptr);
  uint8_t truth[kArenaSize] = {};
  for (const uint8_t background : {0xcc, 0x33}) {
    run(background, kArenaSize);
    for (size_t i = 0; i < kArenaSize; ++i) truth[i] |= arena[i] != background ? 2 : 0;
  }
  uint8_t usual[kBufferSize];
  memcpy(usual, buffer, kBufferSize);
  for (size_t i = 0; i < kArenaSize; ++i) {
    run(0x33, i);
    truth[i] |= memcmp(usual, buffer, kBufferSize) != 0 ? 1 : 0;
  }

  memset(announced, 0, kArenaSize);
  trace[0] = '\0';
  SetHandler(NoteAccess);
  run(0x33, kArenaSize);
  SetHandler(nullptr);
  for (size_t i = 0; i < kArenaSize; ++i) {
    if (announced[i] == truth[i]) continue;
    printf("%s: byte %zd is announced as %d, but is %d (1 read, 2 written) %s\n", name,
           i - kArenaSize / 2, announced[i], truth[i], trace);
    return false;
  }
  return true;
}

int StackDepth() {
  int depth = 0;
  for (const Frame* frame = stack_context.top; frame != &root; frame = frame->caller) {
    if (frame->return_address == 0) abort();
    ++depth;
  }
  return depth;
}

uintptr_t Freeing() { return stack_context.freeing; }

extern "C" {

// Null until the first module's constructor, as it is for a real ifunc resolver.
__thread StackContext* __racegate_stack_context;

// No call is of interest.
uintptr_t __racegate_known_calls[kKnownCalls];
__attribute__((naked)) void __racegate_check_direct_call() { asm("ret"); }
__attribute__((naked)) void __racegate_check_indirect_call() { asm("ret"); }
void __racegate_thread_routine(uintptr_t /*routine*/) {}

void __racegate_assembly_init() {}

void __racegate_module_init(uint32_t abi_version) {
  if (abi_version != kVersion) abort();
  stack_context.top = &root;
  stack_context.miss = Miss;
  __racegate_stack_context = &stack_context;
}

Frame* __racegate_grow_stack() {
  auto* frame = static_cast<Frame*>(calloc(1, sizeof(Frame)));
  frame->caller = stack_context.top;
  frame->stack_context = &stack_context;
  return stack_context.top->callee = frame;
}

Frame* __racegate_enter(uintptr_t return_address) {
  const Frame* top = __racegate_stack_context->top;
  Frame* frame = top->callee != nullptr ? top->callee : __racegate_grow_stack();
  frame->return_address = return_address;
  return stack_context.top = frame;
}

void __racegate_leave(Frame* frame) { stack_context.top = frame->caller; }

void __racegate_probe(uintptr_t address, uint32_t shape) {
  Report(reinterpret_cast<uintptr_t>(__builtin_return_address(0)), address, shape >> 1, shape & 1);
}

#define PROBES(size)                                                                        \
  void __racegate_read##size(uintptr_t address) {                                           \
    Report(reinterpret_cast<uintptr_t>(__builtin_return_address(0)), address, size, false); \
  }                                                                                         \
  void __racegate_write##size(uintptr_t address) {                                          \
    Report(reinterpret_cast<uintptr_t>(__builtin_return_address(0)), address, size, true);  \
  }
PROBES(1)
PROBES(2)
PROBES(4)
PROBES(8)
PROBES(16)

void __racegate_range(uintptr_t address, uint64_t size, Access access) {
  Report(reinterpret_cast<uintptr_t>(__builtin_return_address(0)), address, size,
         access == Access::kWrite);
}

void __racegate_strided(uintptr_t address, uint64_t size, Access access,
                        const Dimension* dimensions, uint32_t dimension_count) {
  ReportStrided(reinterpret_cast<uintptr_t>(__builtin_return_address(0)), address, size,
                access == Access::kWrite, dimensions, dimension_count);
}

void __racegate_atomic_begin(uintptr_t address, uint32_t size, AtomicOp op, Order order) {
  AddWord("begin:%zu+%u:%s:%s", OffsetOf(address), size, kOps[static_cast<int>(op)],
          kOrders[static_cast<int>(order)]);
}

uint32_t __racegate_weak_exchange_begin(uintptr_t address, uint32_t size, Order order) {
  __racegate_atomic_begin(address, size, AtomicOp::kUpdate, order);
  return 0;
}

void __racegate_atomic_end(AtomicOp op, Order order) {
  AddWord("end:%s:%s", kOps[static_cast<int>(op)], kOrders[static_cast<int>(order)]);
}

void __racegate_fence(Order order) { AddWord("fence:%s", kOrders[static_cast<int>(order)]); }

void __racegate_store_fence() { AddWord("%s", "fence:stores"); }

void __racegate_unseen(const char* what) { AddWord("unseen:%s", what); }

void __racegate_test(const char* suite, const char* name) {
  AddWord("test:%s.%s", suite != nullptr ? suite : "", name != nullptr ? name : "");
}

void __racegate_window_begin(void* /*launch*/, int64_t /*index*/) { AddWord("%s", "window"); }

void __racegate_count(uint32_t /*site*/, int64_t /*step*/) {}
void __racegate_count_compared(uint32_t /*site*/, int64_t /*excess*/) {}

// Scalars are left out, since only unoptimized code keeps them in memory.
void __racegate_shared_work(uint32_t /*begins*/) {}
void __racegate_blind(uint32_t /*begins*/) {}
void __racegate_identify_worker() {}

void __racegate_fresh_local(uintptr_t /*address*/, uint64_t size) {
  if (size > sizeof(long)) AddWord("fresh:%lu", size);
}

int __racegate_call_printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vprintf(format, arguments);
  va_end(arguments);
  return length;
}

void* __racegate_call_memset(void* destination, int value, size_t size) {
  AddWord("memset:%zu+%zu", OffsetOf(reinterpret_cast<uintptr_t>(destination)), size);
  return memset(destination, value, size);
}

// GoogleTest's headers call these.
void* __racegate_call_memchr(void* bytes, int value, size_t size) {
  return memchr(bytes, value, size);
}
int __racegate_call_memcmp(const void* left, const void* right, size_t size) {
  return memcmp(left, right, size);
}
int __racegate_call_bcmp(const void* left, const void* right, size_t size) {
  return memcmp(left, right, size);
}
char* __racegate_call_strchr(char* text, int value) { return strchr(text, value); }
int __racegate_call_strcmp(const char* left, const char* right) { return strcmp(left, right); }
size_t __racegate_call_strlen(const char* text) { return strlen(text); }
void __racegate_cxx_string(uintptr_t, CxxLibrary, uint32_t, Access) {}
void __racegate_cxx_text(uintptr_t, uint64_t, uint32_t, Access) {}
void __racegate_cxx_nodes(NodeUse, uintptr_t, uintptr_t, uintptr_t, uintptr_t) {}
void __racegate_cxx_stream_end(uintptr_t, CxxLibrary, StreamPart, StreamUse, StreamMark) {}
StreamMark __racegate_cxx_stream_begin(uintptr_t, CxxLibrary, StreamPart, StreamUse,
                                       const StandardStreams*) {
  return {};
}

}  // extern "C"

}  // namespace recorder
