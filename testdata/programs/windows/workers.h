// Ways to run the windows of a launch so that this run's schedule orders them all.

#ifndef RACEGATE_TESTDATA_PROGRAMS_WINDOWS_WORKERS_H_
#define RACEGATE_TESTDATA_PROGRAMS_WINDOWS_WORKERS_H_

#include <pthread.h>
#include <racegate/annotations.h>

#include "testdata/harness/scenario.h"

class Mutex {
 public:
  void Lock() { pthread_mutex_lock(&mutex_); }
  void Unlock() { pthread_mutex_unlock(&mutex_); }
  pthread_mutex_t* native() { return &mutex_; }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

// The calling thread runs each window in turn.
template <typename Body>
void OnOneWorker(int count, const Body& body, const char* name = "kernel") {
  racegate::Launch launch(name);
  for (int index = 0; index < count; ++index) {
    racegate::Window window(launch, index);
    body(index);
  }
}

// Two other threads take turns, and a queue's mutex happens to order each after the last.
template <typename Body>
void OnTwoWorkers(int count, const Body& body, const char* name = "kernel") {
  racegate::Launch launch(name);
  Mutex queue;
  Turn turn;
  const auto work = [&](int first) {
    for (int index = first; index < count; index += 2) {
      turn.Await(index);
      queue.Lock();
      queue.Unlock();
      {
        racegate::Window window(launch, index);
        body(index);
      }
      queue.Lock();
      queue.Unlock();
      turn.Pass();
    }
  };
  RunThreads([&] { work(0); }, [&] { work(1); });
}

// The tests run each scenario once with WORKERS=1 and once with WORKERS=2.
template <typename Body>
void RunWindows(int count, const Body& body, const char* name = "kernel") {
  const char* workers = getenv("WORKERS");
  if (workers != nullptr && workers[0] == '2') {
    OnTwoWorkers(count, body, name);
  } else {
    OnOneWorker(count, body, name);
  }
}

// Keeps a function in a frame of its own, and what it is given in memory.
#define OUT_OF_LINE __attribute__((noinline))

OUT_OF_LINE inline void Fill(void* bytes, int count) {
  for (int i = 0; i < count; ++i) static_cast<char*>(Opaque(bytes))[i] = static_cast<char>(i);
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_WINDOWS_WORKERS_H_
