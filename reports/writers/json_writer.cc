#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <unordered_map>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/JSON.h"
#include "reports/findings/cause_wording.h"
#include "reports/findings/fingerprint.h"
#include "reports/findings/wording.h"
#include "reports/model/json_schema.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

constexpr size_t kMostOtherStatements = 200;

// Numbers distinct texts in the order of their first use.
class Table {
 public:
  uint64_t IndexOf(std::string json) {
    const auto [entry, added] = indexes_.try_emplace(std::move(json), rows_.size());
    if (added) rows_.push_back(entry->first);
    return entry->second;
  }

  const std::vector<StringRef>& rows() const { return rows_; }

 private:
  std::unordered_map<std::string, uint64_t> indexes_;
  std::vector<StringRef> rows_;
};

struct Tables {
  Table frames;
  Table stacks;
  // Saves writing a shared frame or stack again only to look it up.
  std::unordered_map<const void*, uint64_t> known;
};

// A finding, with some of its occurrences.
struct Part {
  const Finding* finding;
  std::span<const Occurrence> occurrences;
};

class Writer {
 public:
  Writer(llvm::json::OStream& json, Tables& tables) : json_(json), tables_(tables) {}

  template <typename T>
  static std::string Compact(const T& value, Tables& tables) {
    std::string text;
    llvm::raw_string_ostream out(text);
    llvm::json::OStream json(out);
    Writer(json, tables).Write(value);
    return text;
  }

  template <typename T>
  void operator()(StringRef name, const T& value) {
    if constexpr (requires { value.empty(); }) {
      if (value.empty()) return;
    } else if constexpr (requires { value.has_value(); } || std::is_same_v<T, bool>) {
      if (!value) return;
    }
    json_.attributeBegin(name);
    Write(value);
    json_.attributeEnd();
  }

  void Address(StringRef name, uint64_t address) { json_.attribute(name, Hex(address)); }

  void Hash(StringRef name, uint64_t hash) {
    if (hash != 0) json_.attribute(name, FingerprintText(hash));
  }

  // A merge adds up the counts of a finding's parts, so only the first part has one.
  void Evidence(const Finding& finding) {
    const bool first = occurrences_.data() == finding.occurrences.data();
    (*this)("count", first ? finding.count : 0);
    if (first) Digest(finding);
    (*this)("occurrences", occurrences_);
  }

 private:
  // What a script most often wants, so that it need not follow stacks. Never read back.
  void Digest(const Finding& finding) {
    (*this)("title", Title(finding));
    (*this)("tests", TestsOf(finding));
    json_.attributeArray("locations", [&] {
      for (const Frame* frame : PlacesOf(finding)) {
        json_.object([&] {
          (*this)("file", frame->file);
          (*this)("line", frame->line);
          (*this)("function", frame->function);
        });
      }
    });
    (*this)("missing", WhatIsMissing(finding));
    (*this)("other_statements", OtherStatements(finding, kMostOtherStatements));
    (*this)("suppression", SuggestSuppression(finding));
  }

  void Write(const std::string& text) { json_.value(ValidText(text)); }

  void Write(const Part& part) {
    occurrences_ = part.occurrences;
    Write(*part.finding);
  }

  void Write(const SharedFrame& frame) {
    const auto [entry, added] = tables_.known.try_emplace(frame.get());
    if (added) entry->second = tables_.frames.IndexOf(Compact(*frame, tables_));
    json_.value(entry->second);
  }

  void Write(const Stack& stack) {
    const void* identity = stack.frames().data();
    if (!tables_.known.contains(identity)) {
      const uint64_t index = tables_.stacks.IndexOf(Compact(stack.frames(), tables_));
      tables_.known[identity] = index;
    }
    json_.value(tables_.known[identity]);
  }

  template <typename T>
  void Write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      json_.value(Names(value)[static_cast<size_t>(value)]);
    } else if constexpr (std::is_integral_v<T>) {
      json_.value(value);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) Write(*value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      json_.object([&] {
        for (const auto& [key, item] : value) {
          json_.attributeBegin(ValidText(key));
          Write(item);
          json_.attributeEnd();
        }
      });
    } else if constexpr (requires { value.begin(); }) {
      json_.array([&] {
        for (const auto& item : value) Write(item);
      });
    } else {
      json_.object([&] { Visit(*this, value); });
    }
  }

  llvm::json::OStream& json_;
  Tables& tables_;
  std::span<const Occurrence> occurrences_;  // Of the part that is being written.
};

// Each item of a list takes one line: small, and still fit for grep and diff.
void WriteList(llvm::json::OStream& json, StringRef name, auto&& items, Tables& tables) {
  json.attributeArray(name, [&] {
    for (const auto& item : items) json.rawValue(Writer::Compact(item, tables));
  });
}

// What a report and a page both hold.
void WriteLists(llvm::json::OStream& json, std::span<const Part> parts,
                std::span<const Edge> lock_edges) {
  Tables tables;
  for (std::string_view list : kFindingLists) {
    const auto belongs = [&](const Part& part) { return ListOf(part.finding->status) == list; };
    WriteList(json, list, llvm::make_filter_range(parts, belongs), tables);
  }
  WriteList(json, "lock_edges", lock_edges, tables);
  for (const auto& [name, table] :
       {std::pair("stacks", &tables.stacks), std::pair("frames", &tables.frames)}) {
    json.attributeArray(name, [&rows = table->rows(), &json] {
      for (StringRef row : rows) json.rawValue(row);
    });
  }
}

PackedPage Pack(std::span<const Part> parts, std::span<const Edge> lock_edges) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out);
  json.object([&] { WriteLists(json, parts, lock_edges); });
  llvm::SmallVector<uint8_t> bytes;
  llvm::compression::zlib::compress(llvm::arrayRefFromStringRef(text), bytes);
  return {text.size(), llvm::encodeBase64(bytes)};
}

// Removes up to `most` items from the front, and returns them.
template <typename T>
std::span<T> Take(std::span<T>& items, size_t most) {
  const std::span<T> taken = items.first(std::min(most, items.size()));
  items = items.subspan(taken.size());
  return taken;
}

std::vector<PackedPage> PackAll(std::vector<Part> parts, std::span<const Edge> lock_edges,
                                size_t size) {
  std::vector<PackedPage> pages;
  std::vector<Part> page;
  size_t room = size;
  for (Part& part : parts) {
    while (!part.occurrences.empty()) {
      page.push_back({part.finding, Take(part.occurrences, room)});
      room -= page.back().occurrences.size();
      if (room > 0) continue;
      pages.push_back(Pack(std::exchange(page, {}), {}));
      room = size;
    }
  }
  if (!page.empty()) pages.push_back(Pack(page, {}));
  while (!lock_edges.empty()) pages.push_back(Pack({}, Take(lock_edges, size)));
  return pages;
}

}  // namespace

void WriteJson(const Report& report, llvm::raw_ostream& out) {
  WritePackedJson(report, out, SIZE_MAX);
}

void WritePackedJson(const Report& report, llvm::raw_ostream& out, size_t page) {
  std::map<std::string, uint64_t> totals;
  for (std::string_view list : kFindingLists) totals.emplace(list, 0);
  std::vector<Part> plain;
  std::vector<Part> packed;
  size_t spare = page;
  for (const Finding& finding : report.findings) {
    std::span<const Occurrence> rest = finding.occurrences;
    if (totals[std::string(ListOf(finding.status))]++ < page) {
      const size_t further = std::min(rest.size() - 1, spare);
      spare -= further;
      plain.push_back({&finding, Take(rest, 1 + further)});
    }
    if (!rest.empty()) packed.push_back({&finding, rest});
  }
  std::span<const Edge> packed_edges = report.lock_edges;
  const std::span<const Edge> plain_edges = Take(packed_edges, page);

  Tables no_stacks;
  llvm::json::OStream json(out, /*IndentSize=*/1);
  Writer writer(json, no_stacks);
  json.object([&] {
    json.attribute("tool", "racegate");
    json.attribute("version", kReportVersion);
    json.attribute("exit_status", ExitStatus(report));
    writer("totals", totals);
    writer("checked", report.checked);
    WriteList(json, "runs", report.runs, no_stacks);
    writer("unused_suppressions", report.unused_suppressions);
    writer("gone_from_baseline", report.gone_from_baseline);
    WriteLists(json, plain, plain_edges);
    if (!report.parallel_coverage.empty())
      WriteList(json, "parallel_coverage", report.parallel_coverage, no_stacks);
    writer("packed", PackAll(std::move(packed), packed_edges, page));
  });
  out << "\n";
}

}  // namespace racegate::reports
