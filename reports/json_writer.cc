#include <string>
#include <unordered_map>

#include "llvm/Support/JSON.h"
#include "reports/escape.h"
#include "reports/gate.h"
#include "reports/json_schema.h"
#include "reports/wording.h"
#include "reports/writers.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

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
    (*this)("suppression", SuggestSuppression(finding));
  }

 private:
  void Write(const std::string& text) { json_.value(ValidText(text)); }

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
};

}  // namespace

// Each item of a list takes one line: small, and still fit for grep and diff.
void WriteJson(const Report& report, llvm::raw_ostream& out) {
  Tables tables;
  llvm::json::OStream json(out, /*IndentSize=*/1);
  const auto write_list = [&](StringRef name, const auto& items) {
    json.attributeArray(name, [&] {
      for (const auto& item : items) json.rawValue(Writer::Compact(item, tables));
    });
  };
  const auto write_table = [&](StringRef name, const Table& table) {
    json.attributeArray(name, [&] {
      for (StringRef row : table.rows()) json.rawValue(row);
    });
  };
  json.object([&] {
    json.attribute("tool", "racegate");
    json.attribute("version", kReportVersion);
    json.attribute("exit_status", ExitStatus(report));
    for (std::string_view list : kFindingLists) {
      json.attributeArray(list, [&] {
        for (const Finding& finding : report.findings) {
          if (ListOf(finding.status) == list) json.rawValue(Writer::Compact(finding, tables));
        }
      });
    }
    Writer writer(json, tables);
    writer("checked", report.checked);
    write_list("runs", report.runs);
    writer("unused_suppressions", report.unused_suppressions);
    writer("gone_from_baseline", report.gone_from_baseline);
    write_list("lock_edges", report.lock_edges);
    write_table("stacks", tables.stacks);
    write_table("frames", tables.frames);
  });
  out << "\n";
}

}  // namespace racegate::reports
