// Each load starts with a new `calls`, which must have no history.

static volatile int calls;

void WriteInLibrary(int* place) {
  calls = calls + 1;
  *place = 1;  // RACE
}
