// Has a finding for each way in which a fingerprint is made. racegate.baseline names its
// statements, so they must never change. With an argument, it ends in a deadlock.

#include <pthread.h>

#include "lanes.h"

namespace kernels {

volatile int counter;
Row row;
pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t right = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t stray = PTHREAD_MUTEX_INITIALIZER;
int turn;

void* Early(void* /*unused*/) {
  counter = 1;
  counter = 1;
  pthread_mutex_lock(&left);
  pthread_mutex_lock(&right);
  pthread_mutex_unlock(&right);
  pthread_mutex_unlock(&left);
  row.Set(2);
  pthread_mutex_lock(&stray);
  __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
  return nullptr;
}

void Late() {
  while (__atomic_load_n(&turn, __ATOMIC_RELAXED) == 0) {
  }
  counter = 2;
  row.Set(2);
  pthread_mutex_lock(&right);
  pthread_mutex_lock(&left);
  pthread_mutex_unlock(&left);
  pthread_mutex_unlock(&right);
}

}  // namespace kernels

int main(int argc, char** /*unused*/) {
  pthread_t thread;
  pthread_create(&thread, nullptr, kernels::Early, nullptr);
  kernels::Late();
  pthread_join(thread, nullptr);
  while (argc > 1) pthread_mutex_lock(&kernels::left);  // NOLINT(bugprone-infinite-loop)
}
