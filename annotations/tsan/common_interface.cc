// <sanitizer/common_interface_defs.h>: the calls that all the sanitizers have.

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::annotations::tsan {

#define RACEGATE_UNALIGNED_ACCESSES(bits)                                                       \
  RACEGATE_EXPORT uint##bits##_t __sanitizer_unaligned_load##bits(const void* address) {        \
    uint##bits##_t value = 0;                                                                   \
    runtime::Access(RACEGATE_CALLER(), runtime::Address(address), sizeof value,                 \
                    abi::Access::kRead);                                                        \
    std::memcpy(&value, address, sizeof value);                                                 \
    return value;                                                                               \
  }                                                                                             \
  RACEGATE_EXPORT void __sanitizer_unaligned_store##bits(void* address, uint##bits##_t value) { \
    runtime::Access(RACEGATE_CALLER(), runtime::Address(address), sizeof value,                 \
                    abi::Access::kWrite);                                                       \
    std::memcpy(address, &value, sizeof value);                                                 \
  }

RACEGATE_UNALIGNED_ACCESSES(16)
RACEGATE_UNALIGNED_ACCESSES(32)
RACEGATE_UNALIGNED_ACCESSES(64)

// Only the first caller may report a crash.
RACEGATE_EXPORT int __sanitizer_acquire_crash_state() {
  static constinit std::atomic<bool> taken{false};
  return taken.exchange(true) ? 0 : 1;
}

RACEGATE_EXPORT void __sanitizer_report_error_summary(const char* summary) {
  dprintf(STDERR_FILENO, "%s\n", summary);
}

// Reports are written by the command, and a finding never ends the process that has it.
RACEGATE_EXPORT void __sanitizer_set_report_path(const char*) {}
RACEGATE_EXPORT void __sanitizer_set_report_fd(void*) {}
RACEGATE_EXPORT const char* __sanitizer_get_report_path() { return ""; }
RACEGATE_EXPORT void __sanitizer_set_death_callback(void (*)()) {}
RACEGATE_EXPORT void __sanitizer_sandbox_on_notify(void*) {}

// The rest only matters to AddressSanitizer. No byte is ever poisoned, and no stack is a fake.
RACEGATE_EXPORT void __sanitizer_print_memory_profile() {}
RACEGATE_EXPORT void __sanitizer_annotate_contiguous_container() {}
RACEGATE_EXPORT void __sanitizer_annotate_double_ended_contiguous_container() {}
RACEGATE_EXPORT void __sanitizer_copy_contiguous_container_annotations() {}
RACEGATE_EXPORT int __sanitizer_verify_contiguous_container() { return 1; }
RACEGATE_EXPORT int __sanitizer_verify_double_ended_contiguous_container() { return 1; }
RACEGATE_EXPORT void* __sanitizer_contiguous_container_find_bad_address() { return nullptr; }
RACEGATE_EXPORT void* __sanitizer_double_ended_contiguous_container_find_bad_address() {
  return nullptr;
}

RACEGATE_EXPORT void __sanitizer_start_switch_fiber(void** fake_stack, const void*, size_t) {
  if (fake_stack != nullptr) *fake_stack = nullptr;
}

RACEGATE_EXPORT void __sanitizer_finish_switch_fiber(void*, const void** old_bottom,
                                                     size_t* old_size) {
  if (old_bottom != nullptr) *old_bottom = nullptr;
  if (old_size != nullptr) *old_size = 0;
}

}  // namespace racegate::annotations::tsan
