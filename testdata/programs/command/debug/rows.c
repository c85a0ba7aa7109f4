// rows racy|clean|crash|deadlock: two threads fill a row each, in turn, with no edge between them.
// rows late: races only if the worker takes the lock first.

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct Tile {
  int first;
  double scale;
  long wide[3];
};

int row[64];
int total;
static atomic_int turn;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void Count(int amount) { total += amount; }

__attribute__((noinline)) void Put(int at, struct Tile tile, int value) {
  const int doubled = value * 2;
  row[at] = doubled + tile.first;  // The race.
}

static void* Work(void* racy) {
  while (atomic_load_explicit(&turn, memory_order_relaxed) == 0) {
  }
  if (racy) Count(1);
  Put(racy ? 3 : 4, (struct Tile){1, 0.5, {7, 8, 9}}, 20);
  return NULL;
}

static void* CountLate(void* main_was_here) {
  pthread_mutex_lock(&lock);
  const int is_first = !*(int*)main_was_here;
  pthread_mutex_unlock(&lock);
  if (is_first) Count(7);
  return NULL;
}

static int RaceLate(void) {
  static int was_here;
  pthread_t worker;
  pthread_create(&worker, NULL, CountLate, &was_here);
  pthread_mutex_lock(&lock);
  was_here = 1;
  pthread_mutex_unlock(&lock);
  Count(8);
  return pthread_join(worker, NULL);
}

int main(int count, char** words) {
  if (strcmp(words[1], "late") == 0) return RaceLate();
  pthread_t worker;
  pthread_create(&worker, NULL, Work, strcmp(words[1], "racy") == 0 ? row : NULL);
  Count(count);
  Put(3, (struct Tile){0}, 5);
  atomic_store_explicit(&turn, 1, memory_order_relaxed);
  pthread_join(worker, NULL);
  if (strcmp(words[1], "crash") == 0) *(volatile int*)(long)count = 1;
  if (strcmp(words[1], "deadlock") == 0) {
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock);
  }
  printf("finished with %d\n", row[3]);
  return 0;
}
