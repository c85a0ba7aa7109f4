// Keeps users' text as text.

#ifndef RACEGATE_REPORTS_TEXT_ESCAPE_H_
#define RACEGATE_REPORTS_TEXT_ESCAPE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace racegate::reports {

// Spells out the bytes that are not UTF-8, as \xff.
std::string ValidText(std::string_view bytes);

// Spells out invalid bytes and whatever would steer a terminal, as \x1b or \u202e.
std::string Printable(std::string_view bytes);

// Printable, with XML's five special characters as entities.
std::string XmlText(std::string_view bytes);

// One printable word that a shell reads back as exactly these bytes.
std::string ShellWord(std::string_view bytes);

// "0x1f".
std::string Hex(uint64_t number);

// "1 thread", "2 threads".
std::string Counted(uint64_t count, std::string_view noun);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_TEXT_ESCAPE_H_
