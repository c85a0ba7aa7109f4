// A later version of some library, with one new function, and with -DPROGRAM a program that calls
// it. -DFUNCTION gives its symbol. The program races, so that a finding would show.

// lint-flags: -DPROGRAM -DFUNCTION="f"

#include <pthread.h>

void NewFunction() __asm__(FUNCTION);

#ifdef PROGRAM

namespace {

int value;

void* Write(void*) {
  value = 1;
  return nullptr;
}

}  // namespace

int main() {
  NewFunction();
  pthread_t thread;
  pthread_create(&thread, nullptr, Write, nullptr);
  value = 2;
  pthread_join(thread, nullptr);
  return value == 0 ? 1 : 0;
}

#else

void NewFunction() {}

#endif
