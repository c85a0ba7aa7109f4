// Code that misled version 1's scanner, for program.cc.

#ifndef RACEGATE_TESTDATA_PROGRAMS_REPORTS_VERSION1_SCANNER_TENSOR_H_
#define RACEGATE_TESTDATA_PROGRAMS_REPORTS_VERSION1_SCANNER_TENSOR_H_

struct alignas(64) Tensor {
  int Size() const { return 64; }
  float Get(int i) const { return data[i]; }
  void Set(int i, float value) { data[i] = value; }
  float* Data() { return data; }
  float data[64];
};

template <typename T>
void FillRow(T* row, int count) {
  for (int x = 0; x < count; ++x) row[x] = x;
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_REPORTS_VERSION1_SCANNER_TENSOR_H_
