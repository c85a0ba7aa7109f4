// The page's style sheet and script. Neither holds any of the user's text.

#ifndef RACEGATE_REPORTS_WRITERS_PAGE_ASSETS_H_
#define RACEGATE_REPORTS_WRITERS_PAGE_ASSETS_H_

#include <string_view>

namespace racegate::reports {

extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_PAGE_ASSETS_H_
