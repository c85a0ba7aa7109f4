// The marks in C. `c_form racy` overlaps its windows by one element.

#include <racegate/annotations.h>
#include <string.h>

static short rows[4][8];
static unsigned char scratch[32];

int main(int argc, char** argv) {
  const int width = argc > 1 && strcmp(argv[1], "racy") == 0 ? 9 : 8;
  const size_t shape[] = {4, 8};
  const size_t strides[] = {sizeof rows[0], sizeof rows[0][0]};
  short* volatile elements = rows[0];
  racegate_describe_buffer("rows", rows, sizeof rows[0][0], 2, shape, strides);
  racegate_scratch(scratch, sizeof scratch);
  racegate_launch launch = racegate_launch_begin("in C");
  for (int index = 0; index < 3; ++index) {
    racegate_window_begin(launch, index);
    memset(scratch, index, sizeof scratch);
    for (int i = 0; i < width; ++i) elements[8 * index + i] = scratch[i];
    racegate_window_end(launch);
  }
  racegate_launch_end(launch);
  return rows[2][0] != 2;
}
