// Takes over the assembler's directives through which the size of code reaches data, as Assembled
// in listing.h describes. All in this header, for the reason that block.h gives.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_FIXED_DATA_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_FIXED_DATA_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "analyzer/instrument/assembly/listing.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCAsmParserExtension.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCSectionELF.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/MCSymbol.h"
#include "llvm/Support/Casting.h"

namespace racegate::assembly {

class FixedData final : public llvm::MCAsmParserExtension {
 public:
  FixedData(llvm::MCAsmParser& parser, bool is_a64, Padding padding) : padding_(padding) {
    Initialize(parser);
    const auto add = [&](std::initializer_list<const char*> names, auto handler) {
      for (const char* name : names) parser.addDirectiveHandler(name, {this, handler});
    };
    add({".byte", ".dc.b"}, Values<1>);
    add({".hword", ".short", ".2byte", ".value", ".dc.w"}, Values<2>);
    add({".long", ".int", ".4byte", ".dc.l"}, Values<4>);
    add({".quad", ".xword", ".dword", ".8byte"}, Values<8>);
    add({".word"}, is_a64 ? Values<4> : Values<2>);
    add({".uleb128", ".sleb128"}, Leb128);
    add({".p2align"}, Alignment</*kIsShift=*/true>);
    add({".balign"}, Alignment</*kIsShift=*/false>);
    add({".align"}, is_a64 ? Alignment<true> : Alignment<false>);
    add({".incbin"}, Binary);
  }

 private:
  // A symbol plus a number, which leaves a relocation and no bytes.
  static bool IsAddress(const llvm::MCExpr* value) {
    if (const auto* sum = llvm::dyn_cast<llvm::MCBinaryExpr>(value)) {
      return llvm::isa<llvm::MCConstantExpr>(sum->getRHS()) && IsAddress(sum->getLHS());
    }
    const auto* reference = llvm::dyn_cast<llvm::MCSymbolRefExpr>(value);
    return reference != nullptr && !reference->getSymbol().isVariable();
  }

  static int64_t NumberOrZero(const llvm::MCExpr* value) {
    const auto* number = llvm::dyn_cast<llvm::MCConstantExpr>(value);
    return number != nullptr ? number->getValue() : 0;
  }

  static void AddDistance(llvm::MCStreamer& streamer, const llvm::MCExpr* value, unsigned bits) {
    streamer.pushSection();
    streamer.switchSection(
        streamer.getContext().getELFSection(kDistanceSection, llvm::ELF::SHT_PROGBITS, 0));
    streamer.emitValue(value, sizeof(Distance::value));
    streamer.emitIntValue(bits, sizeof(Distance::bits));
    streamer.popSection();
  }

  template <unsigned kSize>
  static bool Values(MCAsmParserExtension* self, llvm::StringRef /*name*/, llvm::SMLoc location) {
    return self->getParser().parseMany([&] {
      const llvm::MCExpr* value = nullptr;
#if LLVM_VERSION_MAJOR >= 22
      if (self->getParser().getTargetParser().parseDataExpr(value)) return true;
#else
      if (self->getParser().parseExpression(value)) return true;
#endif
      if (kSize == 8 && IsAddress(value)) {
        self->getStreamer().emitValue(value, kSize, location);
      } else {
        self->getStreamer().emitIntValue(NumberOrZero(value), kSize);
      }
      if (kSize <= 2 && !llvm::isa<llvm::MCConstantExpr>(value)) {
        AddDistance(self->getStreamer(), value, kSize * 8);
      }
      return false;
    });
  }

  static bool Leb128(MCAsmParserExtension* self, llvm::StringRef name, llvm::SMLoc) {
    return self->getParser().parseMany([&] {
      const llvm::MCExpr* value = nullptr;
      if (self->getParser().parseExpression(value)) return true;
      if (name == ".uleb128") {
        self->getStreamer().emitULEB128IntValue(NumberOrZero(value));
      } else {
        self->getStreamer().emitSLEB128IntValue(NumberOrZero(value));
      }
      return false;
    });
  }

  // The fill and the limit, if any, are not read.
  template <bool kIsShift>
  static bool Alignment(MCAsmParserExtension* self, llvm::StringRef /*name*/, llvm::SMLoc) {
    int64_t amount = 0;
    if (self->getTok().isNot(llvm::AsmToken::EndOfStatement) &&
        self->getParser().parseAbsoluteExpression(amount)) {
      return true;
    }
    self->getParser().eatToEndOfStatement();
    const int64_t shift = kIsShift ? amount : std::bit_width<uint64_t>(amount) - 1;
    const bool is_least = static_cast<FixedData*>(self)->padding_ == Padding::kLeast &&
                          self->getStreamer().getCurrentSectionOnly()->isText();
    const int64_t most = is_least ? 2 : 16;
    self->getStreamer().emitValueToAlignment(llvm::Align(1 << std::clamp<int64_t>(shift, 0, most)));
    return false;
  }

  static bool Binary(MCAsmParserExtension* self, llvm::StringRef /*name*/, llvm::SMLoc) {
    self->getParser().eatToEndOfStatement();
    self->getStreamer().emitBytes("file");
    return false;
  }

  const Padding padding_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_FIXED_DATA_H_
