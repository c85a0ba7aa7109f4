// Marks for logical parallelism, for C and C++. They compile to nothing unless the file is built
// by `racegate cc` or `racegate c++`.
//
//   racegate::Launch launch("pooling");          // Around one launch of a kernel.
//   pool.Run(count, [&](int index) {
//     racegate::Window window(launch, index);    // Around each piece, on the thread that runs it.
//     kernel.Run(index);
//   });
//
// The windows of one launch are checked as if they all ran at once, whatever this run's schedule.

#ifndef RACEGATE_ANNOTATIONS_H_
#define RACEGATE_ANNOTATIONS_H_

// NOLINTBEGIN: this file is C as well as C++, and its C names follow C's customs.

#include <stddef.h>
#include <stdint.h>

// Always inlined, so that files built with and without racegate can share a program.
#ifdef __GNUC__
#define RACEGATE_INLINE __inline__ __attribute__((always_inline))
#else
#define RACEGATE_INLINE inline
#endif

#ifdef __RACEGATE__
#define RACEGATE_IF_CHECKED(checked, otherwise) (checked)
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
void* __racegate_launch_begin(const char* name);
void __racegate_launch_end(void* launch);
void __racegate_window_begin(void* launch, int64_t index);
void __racegate_window_end(void* launch);
void __racegate_scratch(const void* address, size_t size);
void __racegate_named_test(const char* name, const char* rerun_argument);
void __racegate_describe_buffer(const char* name, const void* address, size_t element_size,
                                size_t rank, const size_t* shape, const size_t* byte_strides);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#else
#define RACEGATE_IF_CHECKED(checked, otherwise) (otherwise)
#endif

// Before a function that loads whole vectors past the end of its data, and throws those lanes away.
// Its own plain reads are not checked, nor those of the always_inline functions that it calls. Its
// writes are.
#if defined(__RACEGATE__) && defined(__clang__)
#define RACEGATE_OVER_READS __attribute__((annotate("racegate.over_reads")))
#else
#define RACEGATE_OVER_READS
#endif

typedef struct racegate_launch {
  void* handle;
} racegate_launch;

// The name is copied. End the launch on the same thread, once all its windows have ended.
static RACEGATE_INLINE racegate_launch racegate_launch_begin(const char* name) {
  racegate_launch launch = {NULL};
  RACEGATE_IF_CHECKED(launch.handle = __racegate_launch_begin(name), (void)name);
  return launch;
}

static RACEGATE_INLINE void racegate_launch_end(racegate_launch launch) {
  RACEGATE_IF_CHECKED(__racegate_launch_end(launch.handle), (void)launch);
}

// `index` names the window in reports. End the window on the same thread.
static RACEGATE_INLINE void racegate_window_begin(racegate_launch launch, int64_t index) {
  RACEGATE_IF_CHECKED(__racegate_window_begin(launch.handle, index), ((void)launch, (void)index));
}

static RACEGATE_INLINE void racegate_window_end(racegate_launch launch) {
  RACEGATE_IF_CHECKED(__racegate_window_end(launch.handle), (void)launch);
}

// Declares memory that belongs to a worker, so that windows which run in turn on that worker may
// all use it. Two threads that use it at once still race.
static RACEGATE_INLINE void racegate_scratch(const void* address, size_t size) {
  RACEGATE_IF_CHECKED(__racegate_scratch(address, size), ((void)address, (void)size));
}

// Lets reports give coordinates in a buffer. `address` is that of the first element. `shape` and
// `byte_strides` have `rank` entries each, the outermost axis first. Everything is copied.
static RACEGATE_INLINE void racegate_describe_buffer(const char* name, const void* address,
                                                     size_t element_size, size_t rank,
                                                     const size_t* shape,
                                                     const size_t* byte_strides) {
  RACEGATE_IF_CHECKED(
      __racegate_describe_buffer(name, address, element_size, rank, shape, byte_strides),
      ((void)name, (void)address, (void)element_size, (void)rank, (void)shape, (void)byte_strides));
}

// Names the test that all threads are running, for a framework that racegate does not know.
// `rerun_argument` may be null; otherwise, added to the command line, it runs this test alone. Both
// are copied.
static RACEGATE_INLINE void racegate_test_begin(const char* name, const char* rerun_argument) {
  RACEGATE_IF_CHECKED(__racegate_named_test(name, rerun_argument),
                      ((void)name, (void)rerun_argument));
}

static RACEGATE_INLINE void racegate_test_end(void) { racegate_test_begin(NULL, NULL); }

#ifdef __cplusplus
namespace racegate {

class Launch {
 public:
  RACEGATE_INLINE explicit Launch(const char* name) : launch_(racegate_launch_begin(name)) {}
  RACEGATE_INLINE ~Launch() { racegate_launch_end(launch_); }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  // For windows that are marked in C.
  RACEGATE_INLINE racegate_launch handle() const { return launch_; }

 private:
  racegate_launch launch_;
};

class Window {
 public:
  template <typename Index>
  RACEGATE_INLINE Window(const Launch& launch, Index index) : launch_(launch.handle()) {
    racegate_window_begin(launch_, static_cast<int64_t>(index));
  }
  RACEGATE_INLINE ~Window() { racegate_window_end(launch_); }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

 private:
  racegate_launch launch_;
};

// As racegate_test_begin and racegate_test_end.
class TestScope {
 public:
  RACEGATE_INLINE explicit TestScope(const char* name, const char* rerun_argument = nullptr) {
    racegate_test_begin(name, rerun_argument);
  }
  RACEGATE_INLINE ~TestScope() { racegate_test_end(); }
  TestScope(const TestScope&) = delete;
  TestScope& operator=(const TestScope&) = delete;
};

// As racegate_scratch.
RACEGATE_INLINE void Scratch(const void* address, size_t size) { racegate_scratch(address, size); }

// An entry of a braced list, which may mix integer types.
struct BufferAxis {
  template <typename Integer>
  RACEGATE_INLINE BufferAxis(Integer number) : value(static_cast<size_t>(number)) {}
  size_t value;
};

// As racegate_describe_buffer: DescribeBuffer("image", pixels, 4, {rows, columns}, {pitch, 4}).
template <size_t kRank>
RACEGATE_INLINE void DescribeBuffer(const char* name, const void* address, size_t element_size,
                                    const BufferAxis (&shape)[kRank],
                                    const BufferAxis (&byte_strides)[kRank]) {
  size_t counts[kRank];
  size_t strides[kRank];
  for (size_t axis = 0; axis < kRank; ++axis) {
    counts[axis] = shape[axis].value;
    strides[axis] = byte_strides[axis].value;
  }
  racegate_describe_buffer(name, address, element_size, kRank, counts, strides);
}

// The same for a rank that is known only at run time.
RACEGATE_INLINE void DescribeBuffer(const char* name, const void* address, size_t element_size,
                                    size_t rank, const size_t* shape, const size_t* byte_strides) {
  racegate_describe_buffer(name, address, element_size, rank, shape, byte_strides);
}

}  // namespace racegate
#endif

// NOLINTEND

#endif  // RACEGATE_ANNOTATIONS_H_
