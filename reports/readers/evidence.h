// From the nested fields of a record to the model.

#ifndef RACEGATE_REPORTS_READERS_EVIDENCE_H_
#define RACEGATE_REPORTS_READERS_EVIDENCE_H_

#include "reports/model/model.h"
#include "reports/sources/address_space.h"
#include "reports/sources/record_fields.h"
#include "reports/sources/test_command.h"

namespace racegate::reports {

// Reads a record of any type that tells of a finding, with its test and command.
Occurrence ReadOccurrence(records::Type type, const Fields& record, const Process& process,
                          AddressSpace& addresses);

// Takes in what a kSchedule tells.
void ReadSchedule(const Fields& record, AddressSpace& addresses, ScheduledProcess& process);

// Adds what a kRepeat tells. Bytes may then be listed twice.
void ReadRepeat(const Fields& record, AddressSpace& addresses, Race& race);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_READERS_EVIDENCE_H_
