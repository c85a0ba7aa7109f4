// A library that gives a program the same addresses in every run, with racegate or without. The
// program is linked with --wrap for each of the allocator's functions, and without -pie.

#ifndef RACEGATE_ANALYZER_RUNTIME_TESTING_FIXED_MEMORY_H_
#define RACEGATE_ANALYZER_RUNTIME_TESTING_FIXED_MEMORY_H_

#ifdef __cplusplus
extern "C"
#endif
    int RunOnFixedStack(int (*program)());

#endif  // RACEGATE_ANALYZER_RUNTIME_TESTING_FIXED_MEMORY_H_
