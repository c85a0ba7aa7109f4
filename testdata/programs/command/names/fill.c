// Races on threads of its own if the halves overlap. As a program, it takes the overlap from its
// argument, or else from OVERLAP.

#include <pthread.h>
#include <racegate/annotations.h>
#include <stdlib.h>
#include <string.h>

int row[2];

static void* Fill(void* cell) {
  *(int*)cell = 1;
  return NULL;
}

int fill_halves(int overlap) {
  pthread_t left;
  pthread_t right;
  pthread_create(&left, NULL, Fill, &row[overlap]);
  pthread_create(&right, NULL, Fill, &row[1]);
  pthread_join(left, NULL);
  pthread_join(right, NULL);
  return row[1];
}

#ifdef OWN_FRAMEWORK
int main(int count, char** words) {
  static const char* const kNames[] = {"even", "ragged", "last"};
  for (int i = 0; i < 3; ++i) {
    if (count > 1 && strcmp(words[1], kNames[i]) != 0) continue;
    racegate_test_begin(kNames[i], kNames[i]);
    fill_halves(i == 1);
    racegate_test_end();
  }
  return 0;
}
#elif defined(PROGRAM)
int main(int count, char** words) {
  return !fill_halves(atoi(count > 1 ? words[1] : getenv("OVERLAP")));
}
#endif
