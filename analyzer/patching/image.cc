#include "analyzer/patching/image.h"

#include <algorithm>

#include "analyzer/patching/branches.h"
#include "llvm/Support/Endian.h"

namespace racegate::patching {
namespace {

constexpr uint32_t kBtiC = 0xd503245f;
constexpr uint32_t kReturn = 0xd65f03c0;

const char* BytesAt(const Image& image, uint64_t address) {
  for (const Image::Section& section : image.sections) {
    const uint64_t offset = address - section.address;
    if (offset < section.bytes.size() && section.bytes.size() - offset >= sizeof(uint32_t))
      return &section.bytes[offset];
  }
  return nullptr;
}

bool TakesPageInX16(uint32_t word) { return IsAdrp(word) && Field(word, 0, 5) == 16; }

}  // namespace

bool Image::Holds(uint64_t address) const { return BytesAt(*this, address) != nullptr; }

uint32_t Image::WordAt(uint64_t address) const {
  const char* bytes = BytesAt(*this, address);
  return bytes != nullptr ? llvm::support::endian::read32le(bytes) : 0;
}

std::string_view Image::ImportCalledAt(uint64_t address) const {
  if (WordAt(address) == kBtiC) address += 4;
  const uint32_t first = WordAt(address);
  const uint32_t second = WordAt(address + 4);  // ldr x17, [x16, offset]
  if (!TakesPageInX16(first) || (second & 0xffc003ff) != 0xf9400211) return {};
  const auto import = imports.find(AddressTakenBy(first, address).value_or(0) +
                                   sizeof(uint64_t) * Field(second, 10, 12));
  return import != imports.end() ? import->second.name : std::string_view();
}

std::optional<uint64_t> Image::OutlineAtomicAt(uint64_t address) const {
  if (WordAt(address) == kBtiC) address += 4;
  // adrp x16, flag; ldrb w16, [x16, flag]; cbz w16, exclusives; the instruction; ret
  if (!TakesPageInX16(WordAt(address)) || (WordAt(address + 4) & 0xffc003ff) != 0x39400210 ||
      (WordAt(address + 8) & 0xff00001f) != 0x34000010 || WordAt(address + 16) != kReturn) {
    return std::nullopt;
  }
  const uint32_t word = WordAt(address + 12);
  const bool compares = (word & 0x3f207c00) == 0x08207c00;
  const bool updates = (word & 0x3f200c00) == 0x38200000;
  return compares || updates ? std::optional(address + 12) : std::nullopt;
}

}  // namespace racegate::patching
