// The steps of a plan. plans.py writes them, driver.cc orders them and actions.cc does them.

#ifndef RACEGATE_TESTDATA_PROGRAMS_ORACLE_STEPS_H_
#define RACEGATE_TESTDATA_PROGRAMS_ORACLE_STEPS_H_

#include <pthread.h>

// As `Op` in model.py.
enum class Op : int {
  // These touch an object, as `Shape` says.
  kScatter,
  kFields,
  kAtomics,
  kNest,
  kFill,
  // For these, `target` is an object.
  kAllocate,
  kFree,
  // A mutex.
  kLock,
  kUnlock,
  // A flag.
  kLoad,
  kStore,
  kUpdate,
  kFence,
  // A thread.
  kCreate,
  kJoin,
  kExit,
  kSignal,
};

// kNest touches `size` bytes at offset + i * a + j * b, for i < rows and j < count. The others do
// so at offset + i * a % rows * b, for i < count, which no compiler can summarize.
struct Shape {
  long offset, size, count, rows, a, b;
};

struct Step {
  int after;  // How many steps must have finished before this one starts.
  int thread;
  Op op;
  int target;
  int mode;  // Whether an access writes, or an atomic operation's memory order.
  int copy;  // Which of several equal functions makes the access.
  Shape shape;
};

struct SyncObjects {
  pthread_mutex_t mutexes[3];
  long flags[4];
};

// These two are instrumented. They return what they read.
long Touch(const Step& step, char* object);
long Synchronize(const Step& step, SyncObjects& objects);

// So are these.
char* Allocate(long size);
void Free(char* block);

#endif  // RACEGATE_TESTDATA_PROGRAMS_ORACLE_STEPS_H_
