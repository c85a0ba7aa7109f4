// SARIF 2.1.0, within what GitHub's code scanning accepts; see docs/ci.md.

#include <array>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "reports/findings/wording.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

using llvm::json::Array;
using llvm::json::Value;
using Json = llvm::json::Object;

constexpr size_t kMostResults = 25'000;
constexpr size_t kMostStacks = 64;
constexpr size_t kMostFrames = 12;

struct Rule {
  const char* summary;
  const char* help;
};

// In the order of Kind. Losses and remarks are about the run, and are notifications.
constexpr std::array<Rule, 6> kRules = {{
    {"Data race",
     "Two accesses to the same bytes, at least one of them a write, can happen at the same time. "
     "Order them, or give each thread its own bytes."},
    {"Lock-order inversion",
     "Threads take the same locks in different orders, and can deadlock. Take them in one order."},
    {"Deadlock", "Threads waited for each other, and none could go on."},
    {"Wrong synchronization annotation",
     "An annotation or a lock call contradicts the others, or what the code does. That hides races "
     "or invents them."},
    {"Failure under one schedule",
     "A test fails under one schedule of its threads and passes under another."},
    {"Unseen access",
     "Code touched memory in a way that could not be checked. Describe it with memory "
     "notifications, or suppress it."},
}};

// Brackets make links in a message, and braces placeholders.
std::string Escaped(const std::string& text) {
  std::string escaped;
  for (char c : Printable(text)) {
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return escaped;
}

Json Message(const std::string& text) { return Json{{"text", Escaped(text)}}; }

std::string Uri(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (char c : path) {
    if (llvm::isAlnum(c) || llvm::StringRef("/-._~+").contains(c)) {
      uri += c;
    } else {
      uri += "%" + llvm::utohexstr(static_cast<unsigned char>(c), false, 2);
    }
  }
  return uri;
}

// Columns are left at the line's start: ours count bytes, and SARIF's do not.
Json LocationOf(const Frame* frame) {
  const Frame unknown;
  if (frame == nullptr) frame = &unknown;
  const std::string& file = frame->file.empty() ? frame->module : frame->file;
  const uint64_t line = std::max<uint64_t>(frame->line, 1);
  Json region{{"startLine", line}, {"endLine", line}, {"startColumn", 1}};
  if (!frame->source.empty()) region["snippet"] = Json{{"text", Printable(frame->source)}};
  return Json{{"physicalLocation",
               Json{{"artifactLocation", Json{{"uri", file.empty() ? "unknown" : Uri(file)}}},
                    {"region", std::move(region)}}}};
}

Json ThreadFlow(const Section& section) {
  const std::vector<ShownFrame> frames = Abridge(section, kMostFrames);
  Array steps;
  for (auto shown = frames.rbegin(); shown != frames.rend(); ++shown) {
    if (shown->frame == nullptr) continue;
    Json location = LocationOf(shown->frame);
    location["message"] = Message(ShortFunction(*shown->frame));
    steps.push_back(Json{{"location", std::move(location)}});
  }
  return Json{{"message", Message(section.heading)}, {"locations", std::move(steps)}};
}

Json Result(const Finding& finding) {
  const Explanation explanation = Explain(finding);
  std::string text = Escaped(Title(finding));
  for (const std::string& fact : explanation.facts) text += "\n" + Escaped(fact);
  Array related;
  Array flows;
  for (const Section& section : explanation.sections) {
    if (section.stack.empty() || related.size() == kMostStacks) continue;
    Json location = LocationOf(section.stack.Place());
    location["id"] = related.size() + 1;
    location["message"] = Message(section.heading);
    related.push_back(std::move(location));
    text += "\n[" + Escaped(section.heading) + "](" + std::to_string(related.size()) + ")";
    flows.push_back(ThreadFlow(section));
  }
  for (const std::string& pair : explanation.other_statements) text += "\nalso " + Escaped(pair);
  for (const std::string& advice : explanation.advice) text += "\n" + Escaped(advice);
  const Occurrence& occurrence = finding.occurrences[0];
  if (!occurrence.test.empty()) text += "\n" + Escaped("test: " + occurrence.test);

  const std::vector<const Frame*> places = PlacesOf(finding);
  constexpr std::array kLevels = {"error", "warning", "note"};
  Json result{
      {"ruleId", KindName(finding.kind)},
      {"ruleIndex", static_cast<int>(finding.kind)},
      {"level", kLevels[static_cast<size_t>(finding.status)]},
      {"message", Json{{"text", text}}},
      {"locations", Array{LocationOf(places.empty() ? nullptr : places[0])}},
      // GitHub's upload adds its own primaryLocationLineHash, and warns of any other.
      {"partialFingerprints", Json{{"racegate/v2", finding.fingerprint}}},
      {"occurrenceCount", std::max<uint64_t>(finding.count, 1)},
      {"relatedLocations", std::move(related)},
  };
  if (!flows.empty()) result["codeFlows"] = Array{Json{{"threadFlows", std::move(flows)}}};
  return result;
}

Json Tool() {
  Array rules;
  for (const Rule& rule : kRules) {
    rules.push_back(Json{{"id", kKindNames[rules.size()]},
                         {"shortDescription", Message(rule.summary)},
                         {"fullDescription", Message(rule.help)},
                         {"help", Message(rule.help)}});
  }
  return Json{{"driver", Json{{"name", "racegate"}, {"rules", std::move(rules)}}}};
}

}  // namespace

// Suppressed and baselined findings are left out, since code scanning would show them as alerts.
void WriteSarif(const Report& report, llvm::raw_ostream& out) {
  std::vector<const Finding*> results;
  Array notifications;
  // GitHub rejects a run that failed, with all its results. So a gap is only a warning. But a run
  // that checked nothing must not be taken, or it would close every open alert.
  const bool succeeded = report.checked.processes > 0;
  const char* gap_level = succeeded ? "warning" : "error";
  for (const Finding& finding : report.findings) {
    if (finding.status > Status::kNote) continue;
    if (finding.kind < Kind::kLoss) {
      results.push_back(&finding);
    } else {
      notifications.push_back(Json{{"level", finding.kind == Kind::kLoss ? gap_level : "note"},
                                   {"message", Message(Title(finding))}});
    }
  }
  if (results.size() > kMostResults) {
    notifications.push_back(
        Json{{"level", "warning"},
             {"message", Message("Only the first 25000 of " + Counted(results.size(), "result") +
                                 " are listed; the JSON report has them all.")}});
    results.resize(kMostResults);
  }
  llvm::json::OStream json(out, /*IndentSize=*/1);
  const auto write_run = [&] {
    json.attribute("tool", Tool());
    json.attribute("invocations",
                   Array{Json{{"executionSuccessful", succeeded},
                              {"exitCode", ExitStatus(report)},
                              {"toolExecutionNotifications", std::move(notifications)}}});
    json.attributeArray("results", [&] {
      for (const Finding* finding : results) {
        json.rawValue([&](llvm::raw_ostream& line) { line << Value(Result(*finding)); });
      }
    });
  };
  json.object([&] {
    json.attribute("$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    json.attribute("version", "2.1.0");
    json.attributeArray("runs", [&] { json.object(write_run); });
  });
  out << "\n";
}

}  // namespace racegate::reports
