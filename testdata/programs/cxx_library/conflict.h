// Two uses of one object, on one line and on two threads.

#ifndef RACEGATE_TESTDATA_PROGRAMS_CXX_LIBRARY_CONFLICT_H_
#define RACEGATE_TESTDATA_PROGRAMS_CXX_LIBRARY_CONFLICT_H_

#include "testdata/programs/sync/handover.h"

// They may always run at once.
#define COMPATIBLE(first, second) InTurn([&] { first; }, [&] { second; })

// The correct twin joins the first thread before it starts the second.
#define CONFLICT(first, second) Conflict([&] { first; }, [&] { second; })

// The faulty twin rewrites the last element that `call` uses, and the correct one the next.
#define USES_UP_TO(last, call) InTurn([&] { call; }, [&] { Rewrite(&(last) + (racy ? 0 : 1)); })

template <typename First, typename Second>
void Conflict(First first, Second second) {
  racy ? InTurn(first, second) : (RunThreads(first), RunThreads(second));
}

template <typename Element>
void Rewrite(Element* element) {
  *Opaque<volatile Element>(element) = *element;
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_CXX_LIBRARY_CONFLICT_H_
