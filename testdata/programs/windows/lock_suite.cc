// `lock_suite TEST LOCK...` nests global locks (a, b) and named ones (x, y) as one test.

#include <ittnotify.h>
#include <pthread.h>

#include <cstring>

#include "analyzer/abi/abi.h"

pthread_mutex_t lock_a = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t lock_b = PTHREAD_MUTEX_INITIALIZER;

namespace {

void Nest(char** names) {
  if (*names == nullptr) return;
  if (std::strchr("ab", **names) != nullptr) {
    pthread_mutex_t* mutex = **names == 'a' ? &lock_a : &lock_b;
    pthread_mutex_lock(mutex);
    Nest(names + 1);
    pthread_mutex_unlock(mutex);
    return;
  }
  char lock = 0;
  __itt_sync_create(&lock, "Lock", *names, __itt_attr_mutex);
  __itt_sync_acquired(&lock);
  Nest(names + 1);
  __itt_sync_releasing(&lock);
  __itt_sync_destroy(&lock);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  __racegate_test("Locks", argv[1]);
  Nest(argv + 2);
  __racegate_test(nullptr, nullptr);
}
