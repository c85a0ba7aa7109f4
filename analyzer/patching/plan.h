// Decides which instructions are replaced, and writes the plan of analyzer/records/patching.h.

#ifndef RACEGATE_ANALYZER_PATCHING_PLAN_H_
#define RACEGATE_ANALYZER_PATCHING_PLAN_H_

#include <string>
#include <string_view>

#include "analyzer/patching/decoder.h"
#include "analyzer/patching/module_image.h"
#include "analyzer/records/patching.h"

namespace racegate::patching {

std::string MakePlan(const ModuleImage& module, const records::PatchQuestion& question,
                     Decoder& decoder);

std::string EmptyPlan();
std::string Refusal(std::string_view why);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_PLAN_H_
