// For standing in for a function that takes any number of integers and pointers. A function with
// these parameters, which passes them on by a tail call, leaves those on the stack in place.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_REGISTERS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_REGISTERS_H_

#if defined(__aarch64__)
#define RACEGATE_REGISTER_PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h
#define RACEGATE_REGISTER_ARGUMENTS a, b, c, d, e, f, g, h
#else
#define RACEGATE_REGISTER_PARAMETERS long a, long b, long c, long d, long e, long f
#define RACEGATE_REGISTER_ARGUMENTS a, b, c, d, e, f
#endif

#endif  // RACEGATE_ANNOTATIONS_OPENMP_REGISTERS_H_
