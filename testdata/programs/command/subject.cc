// A program for tests of the command. Its arguments are steps, which it takes in order.

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int first_global;
int second_global;

namespace {

using Body = void* (*)(void*);

pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t right = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both_hold;

pthread_t Start(Body body) {
  pthread_t thread;
  if (pthread_create(&thread, nullptr, body, nullptr) != 0) abort();
  return thread;
}

void Together(Body body) {
  const pthread_t other = Start(body);
  body(nullptr);
  pthread_join(other, nullptr);
}

void* WriteFirst(void* /*unused*/) {
  first_global = 1;
  return nullptr;
}

void* WriteSecond(void* /*unused*/) {
  second_global = 2;
  return nullptr;
}

void Nest(pthread_mutex_t* outer, pthread_mutex_t* inner, bool meet) {
  pthread_mutex_lock(outer);
  if (meet) pthread_barrier_wait(&both_hold);
  pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner);
  pthread_mutex_unlock(outer);
}

void Deadlock() {
  pthread_barrier_init(&both_hold, nullptr, 2);
  Start([](void*) -> void* {
    Nest(&right, &left, true);
    return nullptr;
  });
  Nest(&left, &right, true);
}

void Daemonize() {
  if (fork() != 0) exit(0);
  setsid();
  if (fork() != 0) exit(0);
  usleep(300'000);  // Lets the command end first.
}

[[noreturn]] void Hang() {
  printf("hanging %d\n", getpid());
  fflush(stdout);
  while (true) pause();
}

void Take(const char* step) {
  const auto is = [step](const char* name) { return strcmp(step, name) == 0; };
  if (is("clean")) {
    pthread_join(Start(WriteFirst), nullptr);
    WriteFirst(nullptr);
  } else if (is("race")) {
    Together(WriteFirst);
  } else if (is("other-race")) {
    Together(WriteSecond);
  } else if (is("harmless-cycle")) {
    Nest(&left, &right, false);
    Nest(&right, &left, false);
  } else if (is("deadlock")) {
    Deadlock();
  } else if (is("daemonize")) {
    Daemonize();
  } else if (is("handle-term")) {
    signal(SIGTERM, [](int) { _exit(7); });
  } else if (is("hang")) {
    Hang();
  } else if (is("abort")) {
    abort();
  } else {
    exit(is("fail") ? 3 : 2);
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) Take(argv[i]);
}
