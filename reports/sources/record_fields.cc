#include "reports/sources/record_fields.h"

#include "llvm/Support/LEB128.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

uint64_t NumberKey(records::Tag tag) { return static_cast<uint64_t>(tag) * 2; }
uint64_t BytesKey(records::Tag tag) { return NumberKey(tag) + 1; }

}  // namespace

std::optional<uint64_t> TakeNumber(std::string_view& bytes) {
  constexpr size_t kMaxNumberBytes = 10;
  if (bytes.empty()) return std::nullopt;
  const auto* begin = reinterpret_cast<const uint8_t*>(bytes.data());
  unsigned length = 0;
  const char* error = nullptr;
  const uint64_t number =
      llvm::decodeULEB128(begin, &length, begin + std::min(bytes.size(), kMaxNumberBytes), &error);
  if (error != nullptr) return std::nullopt;
  bytes.remove_prefix(length);
  return number;
}

Fields::Fields(std::string_view bytes, bool& damaged) : damaged_(&damaged) {
  while (!bytes.empty()) {
    const std::optional<uint64_t> key = TakeNumber(bytes);
    const std::optional<uint64_t> number = TakeNumber(bytes);
    if (!key || !number || (*key % 2 == 1 && *number > bytes.size())) {
      damaged = true;
      return;
    }
    const size_t length = *key % 2 == 1 ? *number : 0;
    fields_.push_back({*key, *number, bytes.substr(0, length)});
    bytes.remove_prefix(length);
  }
}

const Fields::Field* Fields::Find(uint64_t key) const {
  for (const Field& field : fields_) {
    if (field.key == key) return &field;
  }
  return nullptr;
}

uint64_t Fields::Number(Tag tag) const {
  const Field* field = Find(NumberKey(tag));
  return field != nullptr ? field->number : 0;
}

std::string_view Fields::Bytes(Tag tag) const {
  const Field* field = Find(BytesKey(tag));
  return field != nullptr ? field->bytes : std::string_view();
}

std::string Fields::Text(Tag tag) const { return ValidText(Bytes(tag)); }

std::vector<uint64_t> Fields::Packed(Tag tag) const {
  std::vector<uint64_t> numbers;
  std::string_view bytes = Bytes(tag);
  while (const std::optional<uint64_t> number = TakeNumber(bytes)) numbers.push_back(*number);
  if (!bytes.empty()) MarkDamaged();
  return numbers;
}

std::vector<std::string_view> Fields::AllBytes(Tag tag) const {
  std::vector<std::string_view> all;
  for (const Field& field : fields_) {
    if (field.key == BytesKey(tag)) all.push_back(field.bytes);
  }
  return all;
}

std::optional<Fields> Fields::Nested(Tag tag) const {
  const Field* field = Find(BytesKey(tag));
  if (field == nullptr) return std::nullopt;
  return Fields(field->bytes, *damaged_);
}

std::vector<Fields> Fields::AllNested(Tag tag) const {
  std::vector<Fields> all;
  for (std::string_view bytes : AllBytes(tag)) all.emplace_back(bytes, *damaged_);
  return all;
}

}  // namespace racegate::reports
