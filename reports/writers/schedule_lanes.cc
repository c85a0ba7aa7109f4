#include "reports/writers/schedule_lanes.h"

#include <map>

#include "reports/findings/overlap_wording.h"
#include "reports/findings/schedule_wording.h"
#include "reports/text/escape.h"

namespace racegate::reports {

namespace {

std::string Note(const char* style, const std::string& what, const Whereabouts& whereabouts) {
  std::string html = std::string("<div class=\"") + style + "\">" + XmlText(what);
  if (const Frame* place = whereabouts.stack.Place();
      place != nullptr && place->origin == Origin::kUser) {
    const std::string location = Location(*place);
    html += "<br><span class=\"dim\" title=\"" + XmlText(location) + "\">" +
            XmlText(location.substr(location.rfind('/') + 1)) + "</span>";
  }
  return html + "</div>";
}

}  // namespace

std::string ScheduleLanes(const Schedule& schedule) {
  if (schedule.steps.empty()) return "";
  std::map<uint64_t, std::string> lanes;  // By thread.
  for (const ScheduleStep& step : schedule.steps) {
    lanes[step.own.thread.id] = ThreadName(step.own.thread);
    if (step.other) lanes[step.other->thread.id] = ThreadName(step.other->thread);
  }
  std::string html = R"(<figure class="lanes" tabindex="0"><table><tr><th scope="col">step</th>)";
  for (const auto& [thread, name] : lanes) html += R"(<th scope="col">)" + XmlText(name) + "</th>";
  html += "</tr>";
  uint64_t number = schedule.earlier_steps;
  for (const ScheduleStep& step : schedule.steps) {
    html += R"(<tr><th scope="row">)" + std::to_string(++number) + "</th>";
    for (const auto& [thread, name] : lanes) {
      html += "<td>";
      if (thread == step.own.thread.id) html += Note("own", OwnPart(step), step.own);
      if (step.other && thread == step.other->thread.id)
        html += Note("other", OtherPart(step), *step.other);
      html += "</td>";
    }
    html += "</tr>";
  }
  return html + "</table></figure>";
}

}  // namespace racegate::reports
