// Keeps users' text as text.

#ifndef RACEGATE_REPORTS_ESCAPE_H_
#define RACEGATE_REPORTS_ESCAPE_H_

#include <string>
#include <string_view>

namespace racegate::reports {

// Replaces invalid UTF-8 with U+FFFD.
std::string ValidText(std::string_view bytes);

// Spells out invalid bytes and whatever would steer a terminal, as \x1b or \u202e.
std::string Printable(std::string_view bytes);

// Printable, with XML's five special characters as entities.
std::string XmlText(std::string_view bytes);

// One printable word that a shell reads back as exactly these bytes.
std::string ShellWord(std::string_view bytes);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_ESCAPE_H_
