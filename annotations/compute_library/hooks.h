// Calls that the pass puts into kernels and schedulers that are written for Arm Compute Library.

#ifndef RACEGATE_ANNOTATIONS_COMPUTE_LIBRARY_HOOKS_H_
#define RACEGATE_ANNOTATIONS_COMPUTE_LIBRARY_HOOKS_H_

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

// Objects whose virtual table lies in these bytes are kernels, and `name` is their name().
void __racegate_kernel_class(const void* table, uint64_t size, const char* (*name)(const void*));

// Around the body of run, run_nd or run_op. `end` takes what `begin` returned.
// `reads_info` is zero if the body makes no use of `thread_info`.
void* __racegate_kernel_begin(const void* kernel, const void* window, const void* thread_info,
                              uint32_t reads_info);
void __racegate_kernel_end(void* begun);

// At the entry of any other virtual function that may be how a later version runs a kernel.
void __racegate_kernel_of_unknown_form(const void* kernel);

// As the first two, for a scheduler's schedule or schedule_op.
void* __racegate_schedule_begin(const void* kernel);
void __racegate_schedule_end(void* begun);

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANNOTATIONS_COMPUTE_LIBRARY_HOOKS_H_
