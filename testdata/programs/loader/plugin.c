// A plug-in whose constructor and destructor use its own data and its host's.

extern int plugins;

int table[2];

__attribute__((constructor)) static void Load(void) {
  table[0] = 1;
  ++plugins;
}

__attribute__((destructor)) static void Unload(void) {
  *(volatile int*)&table[0] = 0;
  *(volatile int*)&table[1] = 0;
  --plugins;
}
