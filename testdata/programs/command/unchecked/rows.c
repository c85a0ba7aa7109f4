// The code that the tests build with and without racegate.

#include <pthread.h>

void* Fill(void* row) {
  *(char*)row = 1;
  return row;
}

void* FillOnOwnThread(void* row) {
  pthread_t thread;
  pthread_create(&thread, 0, Fill, row);
  pthread_join(thread, 0);
  return row;
}
