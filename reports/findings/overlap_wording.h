// Where two accesses meet, in the words of a kernel's author.

#ifndef RACEGATE_REPORTS_FINDINGS_OVERLAP_WORDING_H_
#define RACEGATE_REPORTS_FINDINGS_OVERLAP_WORDING_H_

#include <array>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// "main thread", or "thread 2 'worker'".
std::string ThreadName(const Thread& thread);

// "window 3" if both accesses are in windows, and else the thread.
std::string Actor(const Race& race, const Access& access);

// "global 'counter' (8 bytes)", "a heap block of 64 bytes".
std::string ObjectName(const Object& object);

// Sentences on the overlap's shape, its object and its place in a tensor.
std::vector<std::string> DescribeOverlap(const Race& race);

// "also windows 1 and 2, 2 and 3": who else races at these statements, in the test that is shown.
std::string OtherPairs(const Finding& finding);

// "bytes 0-111", for those runs of the earlier access, of the later one, and of both. They are
// empty if there is no overlap.
std::array<std::string, 3> MeetingBytes(const Race& race);

// The two accesses' runs of bytes and the part in common, one line each, for a fixed-width font.
std::vector<std::string> DrawOverlap(const Race& race);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_OVERLAP_WORDING_H_
