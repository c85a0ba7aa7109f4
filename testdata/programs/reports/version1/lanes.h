// Wrappers, for program.cc.

#ifndef RACEGATE_TESTDATA_PROGRAMS_REPORTS_VERSION1_LANES_H_
#define RACEGATE_TESTDATA_PROGRAMS_REPORTS_VERSION1_LANES_H_

#define DEFINE_STORE(type) \
  inline void Store(type* cell, type value) { *cell = value; }

DEFINE_STORE(int)
DEFINE_STORE(long)

class Row {
 public:
  void Set(int index) { Store(&cells_[index], 1); }

 private:
  int cells_[4] = {};
};

#endif  // RACEGATE_TESTDATA_PROGRAMS_REPORTS_VERSION1_LANES_H_
