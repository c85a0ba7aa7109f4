#include <string.h>

void FillRow(float* row, int count) {
  for (int i = 0; i < count; ++i) row[i] = 1;
}

void ClearRow(float* row, int count) {
  memset(row, 0, count * sizeof *row);
  __asm__ volatile("");
}
