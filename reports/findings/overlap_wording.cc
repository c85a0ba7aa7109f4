#include "reports/findings/overlap_wording.h"

#include <algorithm>
#include <set>
#include <utility>

#include "reports/findings/wording.h"
#include "reports/model/geometry.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

bool Reads(const Access& access) {
  return access.kind == AccessKind::kRead || access.kind == AccessKind::kAtomicRead;
}

std::string Joined(const std::vector<uint64_t>& numbers, const char* separator) {
  std::string text;
  for (uint64_t number : numbers) text += (text.empty() ? "" : separator) + std::to_string(number);
  return text;
}

// Offsets count from the object's start, where that is known and is not a stack's far end.
std::optional<uint64_t> Base(const Race& race, uint64_t lowest) {
  const Object& object = race.object;
  if (object.kind == ObjectKind::kStack || object.address == 0 || object.address > lowest) {
    return std::nullopt;
  }
  return object.address;
}

std::string AtLeast(const Race& race) { return race.partial ? "at least " : ""; }

std::string Rows(const Race& race) {
  const Range& first = race.overlap[0];
  if (race.overlap.size() > 1 || first.count < 2 || first.stride <= first.size) return "";
  return ", on each of " + AtLeast(race) + std::to_string(first.count) + " rows";
}

// Of two neighbours, the one that reads is taken to be reaching out; of two writers, the lower.
std::string Shape(const Race& race) {
  const std::optional<Meeting> meeting = FirstMeeting(race);
  if (!meeting || !meeting->earlier || !meeting->later) return "";
  const bool earlier_is_lower = meeting->earlier->begin < meeting->later->begin;
  const Access& lower = earlier_is_lower ? race.earlier : race.later;
  const Access& upper = earlier_is_lower ? race.later : race.earlier;
  const Span low = earlier_is_lower ? *meeting->earlier : *meeting->later;
  const Span high = earlier_is_lower ? *meeting->later : *meeting->earlier;
  // Where a buffer's end cuts the overlap short, its size is not that of the overrun.
  if (meeting->common != Span{high.begin, std::min(low.end, high.end)}) return "";
  const bool windows = lower.window && upper.window;
  const std::string bytes = Counted(meeting->common.size(), "byte");
  if (low.begin == high.begin || low.end >= high.end) {
    if (!windows) return "";
    return Actor(race, race.earlier) + " and " + Actor(race, race.later) +
           (Reads(lower) || Reads(upper) ? " use" : " write") + " the same " + bytes + Rows(race);
  }
  if (!windows) {
    return "the last " + bytes + " of " + Actor(race, lower) + "'s range " +
           (meeting->common.size() == 1 ? "is" : "are") + " the first of " + Actor(race, upper) +
           "'s" + Rows(race);
  }
  if (Reads(upper)) {
    return Actor(race, upper) + " reads " + bytes + " before its start, in " + Actor(race, lower) +
           Rows(race);
  }
  return Actor(race, lower) + (Reads(lower) ? " reads " : " writes ") + bytes +
         " past its end into " + Actor(race, upper) + Rows(race);
}

std::string BytesInCommon(const Race& race) {
  const Span extent = Extent(race.overlap);
  const Range& first = race.overlap[0];
  std::string text = AtLeast(race) + Counted(TotalBytes(race.overlap), "byte") + " in common";
  if (!Rows(race).empty()) {
    text += " (" + std::to_string(first.count) + " runs of " + std::to_string(first.size) + ", " +
            std::to_string(first.stride) + " apart)";
  } else if (race.overlap.size() > 1) {
    text += " (scattered over " + std::to_string(extent.size()) + ")";
  }
  if (const std::optional<uint64_t> base = Base(race, extent.begin)) {
    return text + ", at offset " + std::to_string(extent.begin - *base) + " of " +
           ObjectName(race.object);
  }
  text += ", at " + Hex(extent.begin);
  return race.object.kind == ObjectKind::kUnknown ? text : text + " in " + ObjectName(race.object);
}

std::string PlaceInBuffer(const Race& race, const Buffer& buffer) {
  std::string text = "in buffer '" + ShortName(buffer.name) + "'";
  if (!IsRegular(buffer)) return text;
  text += " (" + Joined(buffer.shape, " x ") + " elements of " +
          Counted(buffer.element_size, "byte") + ")";
  const Span extent = Extent(race.overlap);
  const auto first = Coordinates(buffer, extent.begin);
  const auto last = Coordinates(buffer, extent.end - 1);
  if (first && last) {
    text += ", at [" + Joined(*first, ", ") + "]";
    if (first != last) text += " to [" + Joined(*last, ", ") + "]";
  }
  const std::optional<uint64_t> elements = ElementBytes(buffer, race.overlap);
  if (!elements) return text;
  const uint64_t total = TotalBytes(race.overlap);
  if (*elements == 0) return text + ": all of these bytes are padding";
  if (*elements >= total) return text + ": none of these bytes is padding";
  return text + ": " + std::to_string(total - *elements) + " of these bytes are padding";
}

// "windows 1 and 2", or only "1 and 2" after a pair of the same sort, which `sort` tracks. A kernel
// is named unless it is `kernel`.
std::string PairName(const Pair& pair, const std::string& kernel, std::string& sort) {
  const auto sort_of = [&](const Party& party) -> std::string {
    if (party.window) return party.kernel == kernel ? "windows " : "";
    return party.thread != 0 ? "threads " : "";
  };
  const auto number = [](const Party& party) {
    return party.window ? std::to_string(*party.window) : std::to_string(party.thread);
  };
  const auto name = [&](const Party& party) {
    if (!party.window) return ThreadName({party.thread, "", {}});
    return "window " + number(party) +
           (party.kernel == kernel ? "" : " of kernel '" + party.kernel + "'");
  };
  const std::string last_sort =
      std::exchange(sort, sort_of(pair.first) == sort_of(pair.second) ? sort_of(pair.first) : "");
  if (sort.empty()) return name(pair.first) + " and " + name(pair.second);
  return (sort == last_sort ? "" : sort) + number(pair.first) + " and " + number(pair.second);
}

}  // namespace

std::string ThreadName(const Thread& thread) {
  const std::string name = thread.id == 0 ? "main thread" : "thread " + std::to_string(thread.id);
  return thread.name.empty() ? name : name + " '" + thread.name + "'";
}

std::string Actor(const Race& race, const Access& access) {
  if (race.earlier.window && race.later.window && access.window) {
    return "window " + std::to_string(*access.window);
  }
  return ThreadName({access.thread.id, "", {}});
}

std::string ObjectName(const Object& object) {
  const std::string size = object.size == 0 ? "" : " of " + Counted(object.size, "byte");
  switch (object.kind) {
    case ObjectKind::kGlobal:
      if (object.name.empty()) return "a global variable";
      return "global '" + ShortName(object.name) + "' (" + Counted(object.size, "byte") + ")";
    case ObjectKind::kHeap:
      return "a heap block" + size;
    case ObjectKind::kMapping:
      return "a mapping" + size;
    case ObjectKind::kStack:
      return object.owner ? "the stack of " + ThreadName(*object.owner) : "a thread's stack";
    case ObjectKind::kThreadLocal:
      return "the thread-local storage of " +
             (object.owner ? ThreadName(*object.owner) : "a thread");
    case ObjectKind::kDescriptor:
      return object.name;
    case ObjectKind::kUnknown:
      break;
  }
  return "unknown memory";
}

std::vector<std::string> DescribeOverlap(const Race& race) {
  std::vector<std::string> sentences;
  if (race.overlap.empty()) return sentences;
  if (std::string shape = Shape(race); !shape.empty()) sentences.push_back(std::move(shape));
  sentences.push_back(BytesInCommon(race));
  if (race.object.buffer) sentences.push_back(PlaceInBuffer(race, *race.object.buffer));
  if (race.elsewhere) {
    sentences.push_back(std::string("the two accesses also meet outside this ") +
                        (race.object.buffer ? "buffer" : "object"));
  }
  if (!race.other_globals.empty()) {
    const size_t more = race.other_globals.size() - 1;
    sentences.push_back("the same two stacks also race on global '" + race.other_globals[0] + "'" +
                        (more != 0 ? " and " + Counted(more, "other") : ""));
  }
  if (race.other_memory || !race.other_objects.empty())
    sentences.emplace_back("the same two stacks also race on other memory");
  return sentences;
}

std::string OtherPairs(const Finding& finding) {
  constexpr size_t kMostNamed = 8;
  const Occurrence& shown = finding.occurrences[0];
  if (!shown.race) return "";
  std::set<Pair> pairs;
  bool more = false;
  for (const Occurrence& occurrence : finding.occurrences) {
    if (!occurrence.race || occurrence.pair != shown.pair || occurrence.test != shown.test ||
        occurrence.command != shown.command) {
      continue;
    }
    pairs.insert(occurrence.race->OwnPair());
    pairs.insert(occurrence.race->other_pairs.begin(), occurrence.race->other_pairs.end());
    more |= occurrence.race->more_pairs;
  }
  const Pair own = shown.race->OwnPair();
  pairs.erase(own);
  std::string text;
  std::string sort;
  size_t named = 0;
  for (auto pair = pairs.begin(); pair != pairs.end() && named < kMostNamed; ++pair, ++named) {
    text += (named == 0 ? "also " : ", ") + PairName(*pair, own.second.kernel, sort);
  }
  if (named == pairs.size()) return text;
  return text + (more ? ", and at least " : ", and ") + Counted(pairs.size() - named, "more pair");
}

std::array<std::string, 3> MeetingBytes(const Race& race) {
  const std::optional<Meeting> meeting = FirstMeeting(race);
  if (!meeting) return {};
  const Span earlier = meeting->earlier.value_or(meeting->common);
  const Span later = meeting->later.value_or(meeting->common);
  const uint64_t lowest = std::min({earlier.begin, later.begin, meeting->common.begin});
  const uint64_t origin = Base(race, lowest).value_or(lowest);
  const auto words = [&](Span span) {
    const std::string first = std::to_string(span.begin - origin);
    return span.size() == 1 ? "byte " + first
                            : "bytes " + first + "-" + std::to_string(span.end - 1 - origin);
  };
  return {words(earlier), words(later), words(meeting->common)};
}

std::vector<std::string> DrawOverlap(const Race& race) {
  constexpr double kWidth = 48;
  const std::optional<Meeting> meeting = FirstMeeting(race);
  if (!meeting) return {};
  const Span earlier = meeting->earlier.value_or(meeting->common);
  const Span later = meeting->later.value_or(meeting->common);
  const std::set<uint64_t> cuts = {earlier.begin, earlier.end,           later.begin,
                                   later.end,     meeting->common.begin, meeting->common.end};
  const uint64_t lowest = *cuts.begin();
  const std::array<std::string, 3> bytes = MeetingBytes(race);
  const double scale = std::min(1.0, kWidth / static_cast<double>(*cuts.rbegin() - lowest));

  struct Row {
    std::string label;
    Span span;
    char inside;
    char outside;
  };
  const Row rows[] = {
      {Actor(race, race.earlier), earlier, Reads(race.earlier) ? 'r' : 'W', '.'},
      {Actor(race, race.later), later, Reads(race.later) ? 'r' : 'W', '.'},
      {"in common", meeting->common, '^', ' '},
  };
  size_t label_width = 0;
  for (const Row& row : rows) label_width = std::max(label_width, row.label.size());
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string line = row.label + std::string(label_width + 2 - row.label.size(), ' ');
    // Every part between two cuts gets a column, however small it is.
    for (auto cut = cuts.begin(); std::next(cut) != cuts.end(); ++cut) {
      const auto columns = static_cast<size_t>(static_cast<double>(*std::next(cut) - *cut) * scale);
      line.append(std::max<size_t>(columns, 1),
                  *cut >= row.span.begin && *cut < row.span.end ? row.inside : row.outside);
    }
    line += "  " + bytes[lines.size()];
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace racegate::reports
