#include "analyzer/runtime/modules/code_origin.h"

#include <elf.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "analyzer/abi/calls.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/records/libraries.h"
#include "analyzer/records/link_record.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/modules/module_file.h"

namespace racegate::runtime {

namespace {

using records::LinkedRange;
using records::Provenance;

// What is known of one module's code. It never changes.
struct ModuleCode {
  CodeOrigin::Sort unlisted = CodeOrigin::Sort::kUnchecked;  // For what is in no range.
  base::Vector<LinkedRange> ranges;
  base::String names;
};

constinit base::SpinLock module_codes_lock;
constinit base::Lazy<base::HashMap<const Module*, ModuleCode>> module_codes;

// Leaves `code` with no ranges if the record is damaged.
void ParseLinkRecord(std::string_view record, ModuleCode& code) {
  records::LinkHeader header{};
  if (record.size() <= sizeof header || record.back() != '\0') return;
  std::memcpy(&header, record.data(), sizeof header);
  record.remove_prefix(sizeof header);
  if (header.range_count == 0 || header.range_count > record.size() / sizeof(LinkedRange)) return;
  code.ranges.resize(header.range_count);
  std::memcpy(code.ranges.data(), record.data(), header.range_count * sizeof(LinkedRange));
  code.names = record.substr(header.range_count * sizeof(LinkedRange));
  if (std::ranges::any_of(code.ranges, [&](const LinkedRange& range) {
        return std::max(range.archive, range.object) >= code.names.size();
      })) {
    code.ranges.clear();
  }
}

bool IsSystemModule(const Module& module) {
  const Module* libc = FindModule(Address(gnu_get_libc_version()));
  return records::IsInstalled(module.path, records::SysrootOf(libc->path));
}

ModuleCode ExamineModule(const Module& module) {
  ModuleCode code;
  if (records::IsExemptByName(records::FileNameOf(module.path))) {
    code.unlisted = CodeOrigin::Sort::kExempt;
  } else if (IsSystemModule(module) && module.coverage == records::Coverage::kNone) {
    code.unlisted = CodeOrigin::Sort::kSystem;
  } else {
    const ModuleFile file(module);
    ParseLinkRecord(file.Section(records::kLinkSection), code);
    // GCC links with no record, and marks no function.
    if (code.ranges.empty() && file.Section(".dynstr").find("__tsan_init") != base::String::npos) {
      code.unlisted = CodeOrigin::Sort::kInstrumented;
    }
  }
  return code;
}

const ModuleCode& CodeOf(const Module& module) {
  const std::lock_guard hold(module_codes_lock);
  const auto [entry, is_new] = module_codes->try_emplace(&module);
  if (is_new) entry->second = ExamineModule(module);
  return entry->second;
}

bool HasFunctionMark(uintptr_t function) {
  // -fsanitize=function puts this and a type's hash between the mark and the function.
  constexpr uint32_t kTypeSignature = 0xc105cafe;
  uint64_t words[2];
  if (!IsModuleCode(function - sizeof words, function)) return false;
  std::memcpy(words, std::bit_cast<const void*>(function - sizeof words), sizeof words);
  return words[static_cast<uint32_t>(words[1]) == kTypeSignature ? 0 : 1] == abi::kFunctionMark;
}

}  // namespace

bool IsSystemOrExempt(const Module& module) {
  return records::IsExemptByName(records::FileNameOf(module.path)) || IsSystemModule(module);
}

bool IsModuleCode(uintptr_t begin, uintptr_t end) {
  const Module* module = FindModule(begin);
  return module != nullptr && std::ranges::any_of(SegmentsOf(*module), [&](const Elf64_Phdr& each) {
           const uintptr_t start = module->bias + each.p_vaddr;
           return each.p_type == PT_LOAD && (~each.p_flags & (PF_R | PF_X)) == 0 &&
                  start <= begin && end <= start + each.p_memsz;
         });
}

CodeOrigin OriginOf(uintptr_t address) {
  using Sort = CodeOrigin::Sort;
  if (!IsModuleCode(address, address + 1)) return {Sort::kUnchecked};
  const Module& module = *FindModule(address);
  if (HasFunctionMark(address)) return {Sort::kInstrumented, &module};
  const ModuleCode& code = CodeOf(module);
  const uintptr_t linked = address - module.bias;
  const auto range = std::ranges::upper_bound(code.ranges, linked, {}, &LinkedRange::end);
  if (range == code.ranges.end() || linked < range->begin) return {code.unlisted, &module};
  if (range->provenance == Provenance::kInstrumented || range->provenance == Provenance::kSanitized)
    return {Sort::kInstrumented, &module};

  CodeOrigin origin{range->provenance == Provenance::kSystem ? Sort::kSystem : Sort::kUnchecked,
                    &module, &code.names[range->archive], &code.names[range->object]};
  if (records::IsExemptByName(origin.archive) || records::IsExemptByName(origin.object)) {
    origin.sort = Sort::kExempt;
  }
  return origin;
}

}  // namespace racegate::runtime
