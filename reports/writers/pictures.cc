#include "reports/writers/pictures.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <numbers>
#include <utility>

#include "reports/findings/overlap_wording.h"
#include "reports/findings/wording.h"
#include "reports/model/geometry.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

constexpr double kWidth = 900;
constexpr uint64_t kMostRows = 96;

std::string Attribute(const char* name, double value) {
  return std::string(" ") + name + "=\"" + std::to_string(std::lround(value)) + "\"";
}

std::string Rectangle(const std::string& style, double x, double y, double width, double height) {
  return "<rect class=\"" + style + "\"" + Attribute("x", x) + Attribute("y", y) +
         Attribute("width", std::round(x + width) - std::round(x)) +
         Attribute("height", std::round(y + height) - std::round(y)) + "/>";
}

std::string Label(const std::string& style, double x, double y, const std::string& text) {
  constexpr size_t kMaxBytes = 60;
  return "<text class=\"" + style + "\"" + Attribute("x", x) + Attribute("y", y) + ">" +
         XmlText(text.size() > kMaxBytes ? text.substr(0, kMaxBytes) + "..." : text) + "</text>";
}

std::string Svg(const std::string& title, double height, const std::string& body) {
  return "<svg role=\"img\" aria-label=\"" + title + "\" viewBox=\"0 0 900 " +
         std::to_string(std::lround(height)) + "\">" + body + "</svg>";
}

// Memory as rows of `pitch` bytes.
struct Grid {
  uint64_t origin = 0;  // The first byte that is shown.
  uint64_t pitch = 0;
  uint64_t rows = 1;
  uint64_t element_bytes = 0;  // At the start of each row of a tensor; the rest is padding.
  uint64_t element_size = 0;
  std::string start;  // Where `origin` is.
  std::string first_row;
  std::string last_row;
};

// Whether each of the tensor's rows starts at a row of a grid.
bool FitsAGrid(const Buffer& buffer) {
  if (!IsRegular(buffer)) return false;
  const std::vector<size_t> axes = AxesByStride(buffer);
  for (size_t i = 0; i + 2 < axes.size(); ++i) {
    if (buffer.strides[axes[i]] % buffer.strides[axes[axes.size() - 2]] != 0) return false;
  }
  return true;
}

// "row 3", or "[1, 3, :]" in a tensor of more axes.
std::string RowName(const Buffer& buffer, uint64_t address) {
  const std::vector<size_t> axes = AxesByStride(buffer);
  const std::vector<uint64_t> at = Coordinates(buffer, address).value_or(std::vector<uint64_t>());
  if (at.size() == 2 && axes[0] == 0) return "row " + std::to_string(at[0]);
  std::string text;
  for (size_t axis = 0; axis < at.size(); ++axis) {
    text += (axis == 0 ? "[" : ", ") + (axis == axes.back() ? ":" : std::to_string(at[axis]));
  }
  return text + "]";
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
  const Buffer* tensor = object.buffer ? &*object.buffer : nullptr;
  if (tensor != nullptr && (!FitsAGrid(*tensor) || tensor->address > extent.begin))
    tensor = nullptr;
  Grid grid;
  if (tensor != nullptr) {
    const std::vector<size_t> axes = AxesByStride(*tensor);
    const size_t inner = axes.back();
    const uint64_t size = tensor->shape[axes[0]] * tensor->strides[axes[0]];
    grid.element_size = tensor->strides[inner];
    grid.element_bytes = tensor->shape[inner] * tensor->strides[inner];
    if (axes.size() > 1) grid.pitch = tensor->strides[axes[axes.size() - 2]];
    extent = {tensor->address, std::max(Extent(race.overlap).end, tensor->address + size)};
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
  grid.start = tensor != nullptr ? "element 0" : grid.rows > 1 ? "" : place(grid.origin);
  if (grid.rows > 1) {
    grid.first_row = tensor != nullptr ? RowName(*tensor, grid.origin) : place(grid.origin);
    grid.last_row = tensor != nullptr ? RowName(*tensor, last) : place(last);
  }
  return grid;
}

class MemoryPainter {
 public:
  static constexpr double kLeft = 120;
  static constexpr double kTop = 22;

  explicit MemoryPainter(const Grid& grid)
      : grid_(grid),
        scale_(static_cast<double>(kColumns) / static_cast<double>(grid.pitch)),
        row_height_(std::clamp(std::floor(200.0 / static_cast<double>(grid.rows)), 3.0, 30.0)) {}

  double bottom() const { return Y(grid_.rows); }

  std::string Background() const {
    const double height = bottom() - kTop;
    std::string svg = Rectangle("memory", kLeft, kTop, X(grid_.pitch) - kLeft, height);
    if (HasPadding()) {
      const double x = X(grid_.element_bytes);
      svg += Rectangle("padding", x, kTop, X(grid_.pitch) - x, height);
    }
    const bool tensor = grid_.element_size != 0;
    svg += Label("axis", kLeft, kTop - 7, grid_.start);
    svg += Label(
        "axis end", X(grid_.pitch), kTop - 7,
        (tensor ? Counted(grid_.element_bytes / grid_.element_size, "element") + " in " : "") +
            Counted(grid_.pitch, "byte") + (grid_.rows > 1 ? " a row" : ""));
    if (grid_.rows > 1) {
      svg += Label("axis end", kLeft - 6, kTop + 10, grid_.first_row);
      svg += Label("axis end", kLeft - 6, bottom(), grid_.last_row);
    }
    return svg;
  }

  bool HasPadding() const { return grid_.element_size != 0 && grid_.element_bytes < grid_.pitch; }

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
        svg += Rectangle(style, kLeft + static_cast<double>(begin), Y(row),
                         static_cast<double>(end - begin), Y(row + height) - Y(row) - gap);
      }
    }
    return svg;
  }

  bool left_out() const { return left_out_; }

 private:
  static constexpr size_t kMostRectangles = 1024;
  static constexpr auto kColumns = static_cast<size_t>(kWidth - kLeft - 10);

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

  double X(uint64_t column) const { return kLeft + static_cast<double>(column) * scale_; }
  double Y(uint64_t row) const { return kTop + static_cast<double>(row) * row_height_; }

  Grid grid_;
  double scale_;
  double row_height_;
  bool left_out_ = false;
};

// An arrow with a label leads from each node to the next.
struct Step {
  std::string node;
  std::string arrow;
};

std::string Ring(const std::vector<Step>& steps) {
  constexpr size_t kMostLabelled = 10;
  const bool labelled = steps.size() <= kMostLabelled;
  const double height = steps.size() <= 2 ? 170 : 340;
  const double turn = 2 * std::numbers::pi / static_cast<double>(steps.size());
  const auto point = [&](double angle, double margin) {
    return std::pair(kWidth / 2 - (170 + margin) * std::cos(angle),
                     height / 2 - (height / 2 - 35 + margin) * std::sin(angle));
  };
  const auto label = [&](const std::string& style, double angle, const std::string& text) {
    const auto [x, y] = point(angle, 16);
    const double side = std::cos(angle);
    return Label(style + (side > 0.2 ? " end" : side < -0.2 ? "" : " middle"), x, y + 4, text);
  };
  std::string svg;
  for (size_t i = 0; i < steps.size(); ++i) {
    constexpr int kSegments = 24;
    const double angle = turn * static_cast<double>(i);
    const double gap = std::min(0.22, turn / 4);
    svg += "<polyline class=\"arrow\" marker-end=\"url(#head)\" points=\"";
    for (int s = 0; s <= kSegments; ++s) {
      const auto [x, y] = point(angle + gap + (turn - 2 * gap) * s / kSegments, 0);
      svg += std::to_string(x) + "," + std::to_string(y) + " ";
    }
    const auto [x, y] = point(angle, 0);
    svg += "\"/><circle class=\"node\"" + Attribute("cx", x) + Attribute("cy", y) +
           Attribute("r", labelled ? 8 : 3) + "><title>" + XmlText(steps[i].node) +
           "</title></circle>";
    if (labelled) {
      svg += label("name", angle, steps[i].node) + label("axis", angle + turn / 2, steps[i].arrow);
    }
  }
  return Svg("The cycle", height, svg);
}

}  // namespace

std::string MemoryPicture(const Race& race) {
  if (TotalBytes(race.overlap) == 0) return "";
  MemoryPainter painter(ChooseGrid(race));
  std::string svg = painter.Background();
  svg += painter.Paint(race.earlier.footprint, "earlier");
  svg += painter.Paint(race.later.footprint, "later");
  svg += painter.Paint(race.overlap, "overlap");
  std::vector<std::pair<std::string, std::string>> legend = {{"later", Actor(race, race.later)},
                                                             {"earlier", Actor(race, race.earlier)},
                                                             {"overlap", "in common"}};
  if (painter.HasPadding()) legend.emplace_back("padding", "padding");
  double x = MemoryPainter::kLeft;
  for (const auto& [style, text] : legend) {
    svg += Rectangle(style, x, painter.bottom() + 10, 12, 12) +
           Label("axis", x + 18, painter.bottom() + 20, text);
    x += 140;
  }
  if (painter.left_out() || race.partial) {
    svg += Label("axis end", kWidth - 10, painter.bottom() + 20, "only a part is drawn");
  }
  return Svg("The bytes that each access touched", painter.bottom() + 28, svg);
}

std::string CyclePicture(Kind kind, const Occurrence& occurrence) {
  std::vector<Step> steps;
  for (const Edge& edge : occurrence.cycle) {
    std::string arrow = occurrence.across_tests ? edge.test : ThreadName(edge.thread);
    if (const Frame* place = edge.wanted.taken.PlaceApartFrom(edge.held.taken)) {
      const std::string location = Location(*place);
      arrow += ", " + location.substr(location.rfind('/') + 1);
    }
    steps.push_back({LockName(edge.held), arrow});
  }
  for (const ThreadState& state : occurrence.threads) {
    if (kind != Kind::kDeadlock || occurrence.standstill) break;
    steps.push_back({ThreadName(state.thread),
                     state.wanted ? "waits for " + LockName(*state.wanted) : "joins"});
  }
  return steps.empty() ? "" : Ring(steps);
}

}  // namespace racegate::reports
