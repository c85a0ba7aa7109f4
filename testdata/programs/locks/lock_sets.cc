// The locks that a report says were held.

#include "testdata/programs/locks/mutex.h"

namespace {

struct alignas(64) Account : Mutex {};

Account accounts[1000];
int total;

void AddUnder(int outer, int middle, int inner) {
  accounts[outer].Lock(), accounts[middle].Lock(), accounts[inner].Lock();
  ++*Opaque(&total);  // RACE
  accounts[inner].Unlock(), accounts[middle].Unlock(), accounts[outer].Unlock();
}

}  // namespace

// There are more locks than the bits in a lock set's id can tell apart.
// RACY-REPORT: accounts+192'
// RACY-REPORT: accounts+19200'
// RACY-REPORT: accounts+51200'
// RACY-REPORT: accounts+256'
// RACY-REPORT: accounts+19264'
// RACY-REPORT: accounts+34816'
SCENARIO(names_each_lock_out_of_many, "race") {
  for (Account& each : accounts) each.Lock(), each.Unlock();
  InTurn([] { AddUnder(3, 300, 800); }, [] { AddUnder(4, 301, racy ? 544 : 800); });
}
