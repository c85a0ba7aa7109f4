#include "reports/readers/json_reader.h"

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/JSON.h"
#include "reports/findings/fingerprint.h"
#include "reports/model/json_schema.h"
#include "reports/text/text_file.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;
using llvm::json::Value;

// The parser recurses, so depth is checked before it runs.
bool IsTooDeep(std::string_view json) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size() && depth <= kMaxReportDepth; ++i) {
    const char c = json[i];
    if (c == '\\') {
      ++i;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    }
  }
  return depth > kMaxReportDepth;
}

// Fields that it does not know are skipped, so that a version may gain some.
class Reader {
 public:
  explicit Reader(const llvm::json::Object& root) : object_(&root) {
    std::vector<Frame> frames;
    Require("frames", frames);
    for (Frame& frame : frames) frames_.push_back(std::make_shared<const Frame>(std::move(frame)));
    std::vector<std::vector<SharedFrame>> stacks;
    Require("stacks", stacks);
    for (std::vector<SharedFrame>& stack : stacks) stacks_.emplace_back(std::move(stack));
  }

  template <typename T>
  void operator()(StringRef name, T& result) {
    if (const Value* value = object_->get(name); value != nullptr && !Read(*value, result)) {
      Reject(name);
    }
  }

  template <typename T>
  void Require(StringRef name, T& result) {
    if (object_->get(name) == nullptr) Reject(name);
    (*this)(name, result);
  }

  void Address(StringRef name, uint64_t& address) {
    std::string text;
    (*this)(name, text);
    if (!text.empty() && StringRef(text).getAsInteger(0, address)) Reject(name);
  }

  void Hash(StringRef name, uint64_t& hash) {
    std::string text;
    (*this)(name, text);
    if (!text.empty() && StringRef(text).getAsInteger(16, hash)) Reject(name);
  }

  void Evidence(Finding& finding) {
    (*this)("count", finding.count);
    (*this)("occurrences", finding.occurrences);
    if (finding.occurrences.empty()) Reject("occurrences");
    if (object_->get("kind") == nullptr) Reject("kind");
    if (finding.fingerprint.size() != kFingerprintDigits ||
        !llvm::all_of(finding.fingerprint, llvm::isHexDigit)) {
      Reject("fingerprint");
    }
  }

  // Appends what a report and a page both hold.
  void Lists(Report& report) {
    for (std::string_view list : kFindingLists) Require(list, report.findings);
    (*this)("lock_edges", report.lock_edges);
  }

  // Names the first field that was missing or wrong.
  llvm::Error Finish() const {
    if (rejected_.empty()) return llvm::Error::success();
    return Failure("its field '" + rejected_ + "' is missing or wrong");
  }

 private:
  void Reject(StringRef name) {
    if (rejected_.empty()) rejected_ = name;
  }

  template <typename T, typename Parsed>
  static bool Assign(const std::optional<Parsed>& parsed, T& result) {
    if (parsed) result = *parsed;
    return parsed.has_value();
  }

  template <typename T>
  static bool Look(const std::vector<T>& table, const Value& value, T& result) {
    const uint64_t index = value.getAsUINT64().value_or(table.size());
    if (index < table.size()) result = table[index];
    return index < table.size();
  }

  static bool Read(const Value& value, bool& result) {
    return Assign(value.getAsBoolean(), result);
  }
  static bool Read(const Value& value, uint64_t& result) {
    return Assign(value.getAsUINT64(), result);
  }
  static bool Read(const Value& value, int64_t& result) {
    return Assign(value.getAsInteger(), result);
  }
  static bool Read(const Value& value, std::string& result) {
    return Assign(value.getAsString(), result);
  }
  bool Read(const Value& value, SharedFrame& result) { return Look(frames_, value, result); }
  bool Read(const Value& value, Stack& result) { return Look(stacks_, value, result); }

  template <typename T>
  bool Read(const Value& value, T& result) {
    if constexpr (std::is_enum_v<T>) {
      const auto& names = Names(result);
      const auto name = std::find(names.begin(), names.end(), value.getAsString().value_or(""));
      if (name != names.end()) result = static_cast<T>(name - names.begin());
      return name != names.end();
    } else if constexpr (requires { result.has_value(); }) {
      return Read(value, result.emplace());
    } else if constexpr (requires { typename T::mapped_type; }) {
      const llvm::json::Object* object = value.getAsObject();
      return object != nullptr && llvm::all_of(*object, [&](const auto& entry) {
               return Read(entry.second, result[entry.first.str()]);
             });
    } else if constexpr (requires { result.begin(); }) {
      const llvm::json::Array* array = value.getAsArray();
      if (array == nullptr) return false;
      for (const Value& element : *array) {
        typename T::value_type item{};
        if (!Read(element, item) || !rejected_.empty()) return false;
        result.insert(result.end(), std::move(item));
      }
      return true;
    } else {
      const llvm::json::Object* inner = value.getAsObject();
      if (inner == nullptr) return false;
      const llvm::json::Object* outer = std::exchange(object_, inner);
      Visit(*this, result);
      object_ = outer;
      return true;
    }
  }

  const llvm::json::Object* object_;
  std::vector<SharedFrame> frames_;
  std::vector<Stack> stacks_;
  std::string rejected_;
};

llvm::Expected<llvm::json::Object> ParseObject(StringRef json) {
  if (IsTooDeep(json)) return Failure("it is nested deeper than 32 levels");
  json.consume_front("\xef\xbb\xbf");
  llvm::Expected<Value> value = llvm::json::parse(json);
  if (!value) return Failure("it is cut off or damaged: " + llvm::toString(value.takeError()));
  llvm::json::Object* object = value->getAsObject();
  return object != nullptr ? std::move(*object) : llvm::json::Object();
}

llvm::Error Unpack(const PackedPage& page, Report& report) {
  std::vector<char> bytes;
  llvm::SmallVector<uint8_t> text;
  llvm::Error error = llvm::decodeBase64(page.zlib, bytes);
  if (!error) {
    error = llvm::compression::zlib::decompress(
        llvm::arrayRefFromStringRef({bytes.data(), bytes.size()}), text, page.size);
  }
  if (error) return Failure("a packed page is damaged: " + llvm::toString(std::move(error)));
  llvm::Expected<llvm::json::Object> object = ParseObject(llvm::toStringRef(text));
  if (!object) return object.takeError();
  Reader reader(*object);
  reader.Lists(report);
  return reader.Finish();
}

llvm::Error UnpackAll(const std::vector<PackedPage>& pages, Report& report) {
  uint64_t total = 0;
  for (const PackedPage& page : pages) {
    total += page.size;
    if (page.size > kMaxReportBytes || total > kMaxUnpackedBytes) {
      return Failure("it unpacks to more than the limit of 8 GiB, or 1 GiB in a page");
    }
  }
  for (const PackedPage& page : pages) {
    if (llvm::Error error = Unpack(page, report)) return error;
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<Report> ParseReport(std::string_view json) {
  llvm::Expected<llvm::json::Object> root = ParseObject(json);
  if (!root) return root.takeError();
  if (root->getString("tool") != "racegate") return Failure("racegate did not write it");
  const int64_t version = root->getInteger("version").value_or(0);
  if (version > static_cast<int64_t>(kReportVersion)) {
    return llvm::createStringError(
        std::make_error_code(kLaterVersion),
        "its version is " + llvm::Twine(version) + "; use a later racegate");
  }
  if (version < 1) return Failure("it has no version");
  Report report;
  Reader reader(*root);
  reader.Lists(report);
  reader.Require("checked", report.checked);
  reader.Require("runs", report.runs);
  reader("parallel_coverage", report.parallel_coverage);
  reader("unused_suppressions", report.unused_suppressions);
  reader("gone_from_baseline", report.gone_from_baseline);
  std::vector<PackedPage> pages;
  reader("packed", pages);
  if (llvm::Error error = reader.Finish()) return error;
  if (llvm::Error error = UnpackAll(pages, report)) return error;
  return report;
}

}  // namespace racegate::reports
