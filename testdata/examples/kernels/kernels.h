// Each kernel writes one window of its output: the elements from `begin` up to `end`.

#ifndef KERNELS_H_
#define KERNELS_H_

#ifdef __cplusplus
extern "C" {
#endif

typedef void Kernel(const float* in, float* out, int begin, int end);

Kernel Square;  // In a static library.
Kernel Halve;   // In a shared library.
Kernel Negate;  // In a plugin.

// Runs the kernel as two windows, on two threads.
void Schedule(Kernel* kernel, const float* in, float* out, int count);

#ifdef __cplusplus
}
#endif

#endif  // KERNELS_H_
