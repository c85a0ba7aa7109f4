#include "reports/writers/pictures.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <optional>
#include <utility>

#include "reports/findings/overlap_wording.h"
#include "reports/findings/wording.h"
#include "reports/model/geometry.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

constexpr size_t kColumns = 770;
constexpr uint64_t kMostRows = 96;

std::string Attribute(const char* name, double value) {
  return std::string(" ") + name + "=\"" + std::to_string(std::lround(value)) + "\"";
}

std::string Rectangle(const std::string& style, double x, double y, double width, double height) {
  return "<rect class=\"" + style + "\"" + Attribute("x", x) + Attribute("y", y) +
         Attribute("width", std::round(x + width) - std::round(x)) +
         Attribute("height", std::round(y + height) - std::round(y)) + "/>";
}

// Labels are HTML, so that they wrap, and keep their size where the drawing shrinks.
std::string Label(const std::string& text) { return "<span>" + XmlText(text) + "</span>"; }

std::string Key(const std::string& style, const std::string& text) {
  return "<span><i class=\"" + style + "\"></i>" + XmlText(text) + "</span>";
}

// Memory as rows of `pitch` bytes.
struct Grid {
  uint64_t origin = 0;  // The first byte that is shown.
  uint64_t pitch = 0;
  uint64_t rows = 1;
  uint64_t element_bytes = 0;  // At the start of each row of a tensor; the rest is padding.
  std::string elements;        // In such a row: "56 x 3 elements".
  std::string start;           // Where `origin` is.
  std::string first_row;
  std::string last_row;
};

// A row of the picture is the innermost axis. Where that is as short as a pixel's channels, it
// takes in the next ones too.
struct TensorRows {
  explicit TensorRows(const Buffer& described) : buffer(described), outer(AxesByStride(described)) {
    constexpr uint64_t kShortRow = 16;
    uint64_t elements = 1;
    do {
      inner.insert(inner.begin(), outer.back());
      elements *= buffer.shape[outer.back()];
      outer.pop_back();
    } while (elements < kShortRow && outer.size() > 1);
  }

  // 0 if there is one row.
  uint64_t Pitch() const { return outer.empty() ? 0 : buffer.strides[outer.back()]; }

  // Whether each starts at a row of a grid.
  bool FitAGrid() const {
    return outer.empty() || (Pitch() != 0 && std::ranges::all_of(outer, [&](size_t axis) {
                               return buffer.strides[axis] % Pitch() == 0;
                             }));
  }

  std::string Elements() const {
    if (inner.size() == 1) return Counted(buffer.shape[inner[0]], "element");
    std::string text;
    for (const size_t axis : inner)
      text += (text.empty() ? "" : " x ") + std::to_string(buffer.shape[axis]);
    return text + " elements";
  }

  // "row 3", or "[1, 3, :]" in a tensor of more axes.
  std::string Name(uint64_t address) const {
    const std::vector<uint64_t> at = Coordinates(buffer, address).value_or(std::vector<uint64_t>());
    if (at.size() == 2 && inner[0] == 1) return "row " + std::to_string(at[0]);
    std::string text;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      text += axis == 0 ? "[" : ", ";
      text += std::ranges::count(inner, axis) != 0 ? ":" : std::to_string(at[axis]);
    }
    return text + "]";
  }

  const Buffer& buffer;
  std::vector<size_t> outer;  // Axes, from the largest stride down.
  std::vector<size_t> inner;
};

std::optional<TensorRows> TensorOf(const Object& object, uint64_t lowest) {
  if (!object.buffer || !IsRegular(*object.buffer) || object.buffer->address > lowest)
    return std::nullopt;
  const TensorRows rows(*object.buffer);
  return rows.FitAGrid() ? std::optional(rows) : std::nullopt;
}

Grid ChooseGrid(const Race& race) {
  std::vector<Range> all = race.overlap;
  for (const Access* access : {&race.earlier, &race.later}) {
    all.insert(all.end(), access->footprint.begin(), access->footprint.end());
  }
  Span extent = Extent(all);
  const Object& object = race.object;
  const bool in_object = object.kind != ObjectKind::kStack && object.address <= extent.begin &&
                         extent.end - object.address <= object.size;
  const std::optional<TensorRows> tensor = TensorOf(object, extent.begin);
  Grid grid;
  if (tensor) {
    const Buffer& buffer = tensor->buffer;
    const auto bytes_along = [&](size_t axis) { return buffer.shape[axis] * buffer.strides[axis]; };
    grid.pitch = tensor->Pitch();
    grid.element_bytes = bytes_along(tensor->inner[0]);
    grid.elements = tensor->Elements();
    const uint64_t size = bytes_along(AxesByStride(buffer)[0]);
    extent = {buffer.address, std::max(Extent(race.overlap).end, buffer.address + size)};
  } else {
    const auto strided = std::find_if(all.begin(), all.end(), [](const Range& range) {
      return range.count > 1 && range.stride > range.size;
    });
    if (strided != all.end()) grid.pitch = strided->stride;
    // An object far larger than the accesses would leave them too small to see.
    if (in_object && object.size / 16 <= extent.size()) {
      extent = {object.address, object.address + object.size};
    }
  }
  const uint64_t size = std::max<uint64_t>(extent.size(), 1);
  if (grid.pitch == 0 || grid.pitch > size) grid.pitch = size;
  const uint64_t rows = (size - 1) / grid.pitch + 1;
  const uint64_t overlap_row = (Extent(race.overlap).begin - extent.begin) / grid.pitch;
  grid.rows = std::min(rows, kMostRows);
  grid.origin =
      extent.begin +
      grid.pitch * std::min(overlap_row - std::min(overlap_row, kMostRows / 4), rows - grid.rows);
  const uint64_t last = grid.origin + (grid.rows - 1) * grid.pitch;
  const auto place = [&](uint64_t address) {
    return in_object ? "byte " + std::to_string(address - object.address) : Hex(address);
  };
  if (grid.rows == 1) grid.start = tensor ? "element 0" : place(grid.origin);
  if (grid.rows > 1) {
    grid.first_row = tensor ? tensor->Name(grid.origin) : place(grid.origin);
    grid.last_row = tensor ? tensor->Name(last) : place(last);
  }
  return grid;
}

class MemoryPainter {
 public:
  explicit MemoryPainter(const Grid& grid)
      : grid_(grid),
        scale_(static_cast<double>(kColumns) / static_cast<double>(grid.pitch)),
        row_height_(std::clamp(std::floor(200.0 / static_cast<double>(grid.rows)), 3.0, 30.0)) {}

  double Height() const { return Y(grid_.rows); }

  std::string Background() const {
    const std::string svg = Rectangle("memory", 0, 0, kColumns, Height());
    const double x = X(grid_.element_bytes);
    return HasPadding() ? svg + Rectangle("padding", x, 0, kColumns - x, Height()) : svg;
  }

  bool HasPadding() const { return !grid_.elements.empty() && grid_.element_bytes < grid_.pitch; }

  // Runs that fall on the same pixels are drawn as one.
  std::string Paint(std::vector<Range> ranges, const std::string& style) {
    Clip(ranges, Extent({{grid_.origin, grid_.pitch, grid_.pitch, grid_.rows}}));
    std::vector<std::bitset<kColumns>> pixels(grid_.rows);
    for (const Range& range : ranges) {
      for (uint64_t i = 0; i < range.count;) {
        const uint64_t drawn_until = Mark(RowOf(range, i++), pixels);
        if (range.count > 1 && drawn_until > range.address + range.size) {
          i = std::max(i, (drawn_until - range.address - range.size) / range.stride);
        }
      }
    }
    const double gap = row_height_ > 5 ? 1 : 0;
    std::string svg;
    size_t rectangles = 0;
    for (uint64_t row = 0, height = 1; row < grid_.rows; row += std::exchange(height, 1)) {
      const std::bitset<kColumns>& marks = pixels[row];
      const bool striped = (marks & ~(marks << 1)).count() > kMostRectangles / kMostRows;
      while (striped && row + height < grid_.rows && pixels[row + height] == marks) ++height;
      for (size_t end = 0; end < kColumns; ++end) {
        const size_t begin = end;
        while (end < kColumns && marks[end]) ++end;
        if (begin == end) continue;
        if (++rectangles > kMostRectangles) {
          left_out_ = true;
          return svg;
        }
        svg += Rectangle(style, static_cast<double>(begin), Y(row),
                         static_cast<double>(end - begin), Y(row + height) - Y(row) - gap);
      }
    }
    return svg;
  }

  bool left_out() const { return left_out_; }

 private:
  static constexpr size_t kMostRectangles = 1024;

  size_t Pixel(uint64_t column) const {
    return std::min<size_t>(std::lround(static_cast<double>(column) * scale_), kColumns);
  }

  // Gives the run at least a pixel. Returns how far other runs could go without adding one.
  uint64_t Mark(Span run, std::vector<std::bitset<kColumns>>& pixels) const {
    uint64_t drawn_until = run.end;
    for (uint64_t at = run.begin; at < run.end;) {
      const uint64_t column = (at - grid_.origin) % grid_.pitch;
      const uint64_t length = std::min(run.end - at, grid_.pitch - column);
      const size_t begin = std::min(Pixel(column), kColumns - 1);
      const size_t end = std::max(Pixel(column + length), begin + 1);
      for (size_t x = begin; x < end; ++x) pixels[(at - grid_.origin) / grid_.pitch].set(x);
      drawn_until = at - column + static_cast<uint64_t>(static_cast<double>(end - 1) / scale_);
      at += length;
    }
    return drawn_until;
  }

  double X(uint64_t column) const { return static_cast<double>(column) * scale_; }
  double Y(uint64_t row) const { return static_cast<double>(row) * row_height_; }

  Grid grid_;
  double scale_;
  double row_height_;
  bool left_out_ = false;
};

// An arrow with a label leads from each node to the next, and from the last to the first.
struct CycleStep {
  std::string node;
  std::string arrow;
  size_t section;  // That has the arrow's stack.
};

std::vector<CycleStep> StepsOf(Kind kind, const Occurrence& occurrence) {
  std::vector<CycleStep> steps;
  for (const Edge& edge : occurrence.cycle) {
    std::string arrow = occurrence.across_tests ? edge.test : ThreadName(edge.thread);
    arrow += " took the next";
    if (const Frame* place = edge.wanted.taken.PlaceApartFrom(edge.held.taken))
      arrow += " at " + Location(*place);
    // Each edge has a stack for either lock.
    steps.push_back({LockName(edge.held), arrow, 2 * steps.size()});
  }
  if (kind != Kind::kDeadlock || occurrence.standstill) return steps;
  for (const ThreadState& state : occurrence.threads) {
    std::string arrow = "waits";
    if (state.wanted) arrow += " for " + LockName(*state.wanted);
    if (state.joined) arrow += " to join " + ThreadName(*state.joined);
    if (const Frame* place = state.Where().Place()) arrow += " at " + Location(*place);
    steps.push_back({ThreadName(state.thread), arrow, steps.size()});
  }
  return steps;
}

}  // namespace

std::string MemoryPicture(const Race& race) {
  if (TotalBytes(race.overlap) == 0) return "";
  const Grid grid = ChooseGrid(race);
  MemoryPainter painter(grid);
  const std::string height = std::to_string(std::lround(painter.Height()));
  std::string html = "<figure class=\"memory-map\"><div>" + Label(grid.start) +
                     Label((grid.elements.empty() ? "" : grid.elements + " in ") +
                           Counted(grid.pitch, "byte") + (grid.rows > 1 ? " a row" : "")) +
                     "</div><div class=\"rows\">" + Label(grid.first_row) + Label(grid.last_row) +
                     "</div>" +
                     R"(<svg role="img" aria-label="The bytes that each access touched" )" +
                     R"(preserveAspectRatio="none" height=")" + height + "\" viewBox=\"0 0 " +
                     std::to_string(kColumns) + " " + height + "\">" + painter.Background();
  html += painter.Paint(race.earlier.footprint, "earlier");
  html += painter.Paint(race.later.footprint, "later");
  html += painter.Paint(race.overlap, "overlap");
  const auto [earlier, later, common] = MeetingBytes(race);
  const auto with = [&](const std::string& bytes) {
    const bool several = race.overlap.size() > 1 || race.overlap[0].count > 1;
    return bytes.empty() ? "" : ": " + bytes + (several ? ", ..." : "");
  };
  html += "</svg><figcaption>" + Key("later", Actor(race, race.later) + with(later)) +
          Key("earlier", Actor(race, race.earlier) + with(earlier)) +
          Key("overlap", "in common" + with(common));
  if (painter.HasPadding()) html += Key("padding", "padding");
  if (painter.left_out() || race.partial) html += Label("only a part is drawn");
  return html + "</figcaption></figure>";
}

std::string CyclePicture(Kind kind, const Occurrence& occurrence,
                         const std::vector<std::string>& section_ids) {
  constexpr size_t kMostSteps = 1000;
  std::vector<CycleStep> steps = StepsOf(kind, occurrence);
  if (steps.empty()) return "";
  if (const size_t all = steps.size(); all > kMostSteps) {
    steps.resize(kMostSteps - 1);
    steps.push_back({std::to_string(all - steps.size()) + " more", "lead back", SIZE_MAX});
  }
  std::string html = R"(<figure class="cycle" aria-label="The cycle"><ol>)";
  for (const auto& [node, arrow, section] : steps) {
    html += "<li><span class=\"node\">" + XmlText(node) + "</span><span class=\"edge\">";
    html += section < section_ids.size()
                ? "<a href=\"#" + section_ids[section] + "\">" + XmlText(arrow) + "</a>"
                : XmlText(arrow);
    html += "</span></li>";
  }
  return html + "</ol></figure>";
}

}  // namespace racegate::reports
