#include "reports/text/escape.h"

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace racegate::reports {
namespace {

// Control characters, what reorders or breaks a line, and the two that XML forbids.
bool Steers(llvm::UTF32 c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

std::string ByteEscape(unsigned char byte) { return "\\x" + llvm::utohexstr(byte, true, 2); }

std::string Spell(std::string_view bytes, bool keep_controls) {
  std::string text;
  text.reserve(bytes.size());
  const auto* next = reinterpret_cast<const llvm::UTF8*>(bytes.data());
  const llvm::UTF8* end = next + bytes.size();
  while (next != end) {
    const llvm::UTF8* start = next;
    llvm::UTF32 c = *next;
    if (c < 0x80) {
      ++next;
    } else if (llvm::convertUTF8Sequence(&next, end, &c, llvm::strictConversion) !=
               llvm::conversionOK) {
      text += ByteEscape(*start);
      next = start + 1;
      continue;
    }
    if (keep_controls || !Steers(c)) {
      for (; start != next; ++start) text += static_cast<char>(*start);
    } else {
      text += c < 0x80 ? ByteEscape(c) : "\\u" + llvm::utohexstr(c, true, 4);
    }
  }
  return text;
}

}  // namespace

std::string ValidText(std::string_view bytes) { return Spell(bytes, /*keep_controls=*/true); }

std::string Printable(std::string_view bytes) { return Spell(bytes, /*keep_controls=*/false); }

std::string XmlText(std::string_view bytes) {
  std::string text;
  for (char c : Printable(bytes)) {
    switch (c) {
      case '&':
        text += "&amp;";
        break;
      case '<':
        text += "&lt;";
        break;
      case '>':
        text += "&gt;";
        break;
      case '"':
        text += "&quot;";
        break;
      case '\'':
        text += "&#39;";
        break;
      default:
        text += c;
    }
  }
  return text;
}

std::string ShellWord(std::string_view bytes) {
  const auto plain = [](char c) {
    return llvm::isAlnum(c) || llvm::StringRef("_-+=./:,@%").contains(c);
  };
  if (!bytes.empty() && std::all_of(bytes.begin(), bytes.end(), plain)) return std::string(bytes);
  const bool printable = Printable(bytes) == bytes;
  std::string word = printable ? "'" : "$'";
  for (char c : bytes) {
    if (printable) {
      word += c == '\'' ? "'\\''" : std::string(1, c);
    } else {
      word += llvm::isPrint(c) && c != '\'' && c != '\\' ? std::string(1, c) : ByteEscape(c);
    }
  }
  return word + "'";
}

std::string Hex(uint64_t number) { return "0x" + llvm::utohexstr(number, true); }

std::string Counted(uint64_t count, std::string_view noun) {
  const char* plural = noun.ends_with("ss") || noun.ends_with("ch") ? "es" : "s";
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : plural);
}

}  // namespace racegate::reports
