// The calls that are functions in Intel's library, and the oldest of its headers.

#include <ittnotify.h>
#include <libittnotify.h>

int main(void) {
  int state = (int)__itt_get_collection_state();
  __itt_memory_read(&state, sizeof state);
  __itt_release_resources();
  return state != __itt_collection_init_successful;
}
