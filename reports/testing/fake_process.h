// Writes the records of a process that never ran, and symbolizes its addresses.

#ifndef RACEGATE_REPORTS_TESTING_FAKE_PROCESS_H_
#define RACEGATE_REPORTS_TESTING_FAKE_PROCESS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/records/format.h"
#include "reports/model/model.h"
#include "reports/sources/symbolizer.h"

namespace racegate::reports {

using records::Tag;
using records::Type;

std::string Number(Tag tag, uint64_t number);
std::string Bytes(Tag tag, std::string_view bytes);
std::string Packed(Tag tag, const std::vector<uint64_t>& numbers);

template <typename Enum>
std::string Choice(Tag tag, Enum value) {
  return Number(tag, static_cast<uint64_t>(value));
}

std::string RangeField(Tag tag, Range range);
std::string ThreadField(uint64_t id, std::string_view name = "", const std::string& created = "");
std::string LockField(uint64_t address, const std::string& more = "", Tag tag = Tag::kLock);

// A statement is known by its function and source text.
Frame UserFrame(const std::string& function, const std::string& file, uint64_t line,
                const std::string& source = "");
Frame LibraryFrame(const std::string& function);
Frame RuntimeFrame(const std::string& function);

class FakeProcess {
 public:
  // Global variables of 64 bytes each, named "global0", "global1" and so on.
  static constexpr uint64_t Global(uint64_t index) { return 0x800000 + index * 64; }

  explicit FakeProcess(const std::vector<std::string>& command = {"/opt/suite"},
                       Coverage coverage = Coverage::kInstrumented);

  void Add(Type type, const std::string& fields);

  // Adds a stack record, and returns the field that refers to it.
  std::string At(const std::vector<Frame>& frames);

  // Two writes by threads 1 and 2 to the first 8 bytes of global0.
  void AddRace(const std::vector<Frame>& earlier, const std::vector<Frame>& later,
               const std::string& more = "");

  std::string EdgeField(uint64_t thread, uint64_t held, uint64_t wanted,
                        const std::string& test = "", const std::string& caller = "Nest");

  void End(uint64_t threads = 3);

  const std::string& bytes() const { return bytes_; }
  std::unique_ptr<Symbolizer> MakeSymbolizer() const;

  // The folded report of these bytes, or of others that use the same addresses.
  Report Decode() const { return Decode(bytes_); }
  Report Decode(std::string_view bytes) const;

 private:
  std::string bytes_;
  uint64_t last_id_ = 0;
  std::shared_ptr<std::vector<SharedFrame>> frames_;
};

// One finding of every sort. If `name` is not empty, it is in every name that a user chooses.
FakeProcess SampleProcess(const std::string& name = "");

// Markup, quotes, escape codes, a line break and bytes that are not UTF-8.
inline constexpr char kAwkwardName[] =
    "</script><script>document.title='run'</script>\"'&]]>[a](1){0}\x1b[2J\n\xff\xe2\x80\xae";

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_TESTING_FAKE_PROCESS_H_
