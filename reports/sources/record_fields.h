// The wire format of records; see analyzer/records/format.h.

#ifndef RACEGATE_REPORTS_SOURCES_RECORD_FIELDS_H_
#define RACEGATE_REPORTS_SOURCES_RECORD_FIELDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/records/format.h"

namespace racegate::reports {

// Removes a number from the front. Empty if it is cut off or wider than 64 bits.
std::optional<uint64_t> TakeNumber(std::string_view& bytes);

// The fields of a record, or of one nested field, as a view of its bytes. Unknown tags are skipped.
// Whatever is malformed reads as absent and sets `damaged`, which nested fields share.
class Fields {
 public:
  using Tag = records::Tag;

  Fields(std::string_view bytes, bool& damaged);

  uint64_t Number(Tag tag) const;
  std::string_view Bytes(Tag tag) const;
  std::string Text(Tag tag) const;  // As valid UTF-8.
  std::vector<uint64_t> Packed(Tag tag) const;
  std::vector<std::string_view> AllBytes(Tag tag) const;
  std::optional<Fields> Nested(Tag tag) const;
  std::vector<Fields> AllNested(Tag tag) const;

  template <typename Enum>
  Enum Choice(Tag tag, Enum last) const {
    const uint64_t number = Number(tag);
    if (number <= static_cast<uint64_t>(last)) return static_cast<Enum>(number);
    MarkDamaged();
    return Enum{};
  }

  void MarkDamaged() const { *damaged_ = true; }

 private:
  struct Field {
    uint64_t key;
    uint64_t number;
    std::string_view bytes;
  };

  const Field* Find(uint64_t key) const;

  std::vector<Field> fields_;
  bool* damaged_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_RECORD_FIELDS_H_
