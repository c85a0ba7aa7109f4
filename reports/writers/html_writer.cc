// One page that loads nothing. Users' text is only ever element content or a quoted attribute,
// never part of the script, and the page's policy allows no script but its own.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SHA256.h"
#include "reports/findings/wording.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "reports/writers/coverage_tables.h"
#include "reports/writers/page_assets.h"
#include "reports/writers/pictures.h"
#include "reports/writers/schedule_lanes.h"
#include "reports/writers/summary.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

// A browser slows down past these.
constexpr size_t kMostFindings = 2000;
constexpr size_t kMostOpenFindings = 20;
constexpr size_t kMostSections = 256;
constexpr size_t kMostFrames = 40;
constexpr size_t kMostSourceLines = 3;

// The page counts entries as the verdict does: by status, with the trusted ones apart.
constexpr size_t kTrustedGroup = kStatusNames.size();

size_t GroupOf(const Finding& finding) {
  const bool trusted = !finding.occurrences[0].trusted_by.empty();
  return trusted ? kTrustedGroup : static_cast<size_t>(finding.status);
}

std::string CountedGroup(size_t group, uint64_t count) {
  constexpr std::array kWords = {"finding",         "gap",        "note",
                                 "in the baseline", "suppressed", "trusted"};
  return group <= static_cast<size_t>(Status::kNote) ? Counted(count, kWords[group])
                                                     : std::to_string(count) + " " + kWords[group];
}

// The script gives it a button.
std::string Copyable(const std::string& text) {
  return "<code tabindex=\"0\">" + XmlText(text) + "</code>";
}

std::string CommandLine(const Run& run) {
  return llvm::join(llvm::map_range(run.command, ShellWord), " ");
}

void WriteStack(const Section& section, llvm::raw_ostream& out) {
  out << "<h3>" << XmlText(section.heading) << "</h3><ol>";
  size_t source_lines = 0;
  for (const auto& [number, frame] : Abridge(section, kMostFrames)) {
    if (frame == nullptr) {
      out << "<li class=\"dim\">... " << Counted(number, "more frame") << "</li>";
      continue;
    }
    out << (frame->origin == Origin::kUser ? "<li>#" : "<li class=\"library\">#") << number << " "
        << XmlText(FunctionAndOffset(*frame)) << " <span class=\"dim\">"
        << XmlText(Location(*frame)) << (frame->inlined ? " (inlined)" : "") << "</span>";
    if (!frame->source.empty() && (frame->wrapper || source_lines++ < kMostSourceLines)) {
      out << "<pre>" << XmlText(frame->source) << "</pre>";
    }
    if (!frame->instruction.empty())
      out << "<pre>=&gt; " << XmlText(frame->instruction) << "</pre>";
    out << "</li>";
  }
  out << "</ol>";
}

// `ids` may be empty.
void WriteSections(const std::vector<Section>& sections, const std::vector<std::string>& ids,
                   const char* style, llvm::raw_ostream& out) {
  out << "<div class=\"stacks " << style << "\">";
  for (size_t i = 0; i < std::min(sections.size(), kMostSections); ++i) {
    out << (i < ids.size() ? "<section id=\"" + ids[i] + "\" tabindex=\"-1\">" : "<section>");
    WriteStack(sections[i], out);
    out << "</section>";
  }
  out << "</div>";
  if (sections.size() > kMostSections) {
    out << "<p class=\"warning\">" << Counted(sections.size() - kMostSections, "more stack")
        << " did not fit on the page; the JSON report has them all</p>";
  }
}

void WriteFooter(const Finding& finding, const Explanation& explanation, llvm::raw_ostream& out) {
  const auto row = [&](const char* name, const std::string& text, bool code) {
    if (!text.empty())
      out << "<dt>" << name << "</dt><dd>" << (code ? Copyable(text) : XmlText(text)) << "</dd>";
  };
  const Occurrence& occurrence = finding.occurrences[0];
  const std::set<std::string> tests = TestsOf(finding);
  out << "<dl>";
  for (const std::string& advice : explanation.advice) row("to mend it", advice, false);
  row("test", Listed({tests.begin(), tests.end()}, kMostOpenFindings), false);
  row("rerun", Rerun(occurrence), true);
  if (finding.status == Status::kSuppressed) {
    row("suppressed by", occurrence.suppressed_by, true);
  } else {
    row("suppress", SuggestSuppression(finding), true);
  }
  row("fingerprint", finding.fingerprint, true);
  out << "</dl>";
}

void WriteHead(const Finding& finding, bool open, llvm::raw_ostream& out) {
  const std::string status = StatusName(finding.status);
  out << "<details class=\"finding\" id=\"" << finding.fingerprint << "\" data-kind=\""
      << KindName(finding.kind) << "\" data-status=\"" << status << "\" data-group=\""
      << GroupOf(finding) << "\" data-test=\"";
  for (const std::string& test : TestsOf(finding)) out << XmlText(test) << "&#10;";
  out << "\" data-file=\"";
  std::set<std::string_view> files;
  for (const Occurrence& occurrence : finding.occurrences) {
    for (const Frame* frame : occurrence.Places()) files.insert(frame->file);
  }
  for (const std::string_view file : files) out << XmlText(file) << "&#10;";
  std::vector<std::string> places;
  for (const Frame* frame : PlacesOf(finding)) places.push_back(Location(*frame));
  out << (open ? "\" open>" : "\">") << "<summary><span class=\"badge " << status << "\">"
      << (finding.status == Status::kFailing ? KindName(finding.kind) : status) << "</span> <b>"
      << XmlText(Title(finding)) << "</b> <span class=\"dim\">" << XmlText(Listed(places, 2))
      << (finding.count > 1 ? " (" + Counted(finding.count, "time") + ")" : "")
      << "</span> <a class=\"link\" href=\"#" << finding.fingerprint
      << R"(" title="link to this entry" aria-label="link to this entry">#</a></summary>)";
}

void WriteList(const std::vector<std::string>& items, llvm::raw_ostream& out) {
  out << "<ul>";
  for (const std::string& item : items) out << "<li>" << XmlText(item) << "</li>";
  out << "</ul>";
}

void WriteFinding(const Finding& finding, bool open, llvm::raw_ostream& out) {
  const Occurrence& occurrence = finding.occurrences[0];
  const Explanation explanation = Explain(finding);
  std::vector<std::string> ids;
  for (size_t i = 0; i < std::min(explanation.sections.size(), kMostSections); ++i)
    ids.push_back(finding.fingerprint + "-" + std::to_string(i + 1));
  WriteHead(finding, open, out);
  WriteList(explanation.facts, out);
  out << (occurrence.race ? MemoryPicture(*occurrence.race)
                          : CyclePicture(finding.kind, occurrence, ids));
  WriteSections(explanation.sections, ids, occurrence.race ? "race" : "", out);
  if (!explanation.other_statements.empty()) {
    out << "<h3>With the same cause</h3>";
    WriteList(explanation.other_statements, out);
  }
  if (occurrence.schedule && !explanation.steps.empty()) {
    out << ScheduleLanes(*occurrence.schedule)
        << "<details><summary class=\"dim\">The stacks of these steps</summary>";
    WriteSections(explanation.steps, {}, "", out);
    out << "</details>";
  }
  if (!explanation.background.empty()) {
    out << "<details><summary class=\"dim\">Where the memory, locks and threads came "
           "from</summary>";
    WriteSections(explanation.background, {}, "", out);
    out << "</details>";
  }
  WriteFooter(finding, explanation, out);
  out << "</details>\n";
}

// Several failed commands are an item of the summary.
void WriteCommands(const std::vector<Run>& runs, llvm::raw_ostream& out) {
  if (runs.size() != 1 || runs[0].command.empty()) return;
  out << "<li class=\"command\">the command"
      << (runs[0].status != 0 ? " failed with status " + std::to_string(runs[0].status) : "")
      << ": " << Copyable(CommandLine(runs[0])) << "</li>";
}

void WriteSummary(const Report& report, llvm::raw_ostream& out) {
  const std::string verdict = Verdict(report);
  const auto [outcome, rest] = llvm::StringRef(verdict).split("; ");
  const char* style = outcome.starts_with("PASSED")   ? "pass"
                      : outcome.starts_with("FAILED") ? "fail"
                                                      : "no-verdict";
  out << "<h1 class=\"" << style << "\">racegate <span>" << XmlText(outcome)
      << "</span></h1>\n<ul class=\"summary\"><li>" << XmlText(rest) << "</li>";
  WriteCommands(report.runs, out);
  for (const SummaryItem& item : Summarize(report, kMostFindings)) {
    out << (item.warning ? "<li class=\"warning\">" : "<li>");
    if (item.details.empty()) {
      out << XmlText(item.text);
    } else {
      out << (item.warning ? "<details open><summary>" : "<details><summary>") << XmlText(item.text)
          << " " << item.details.size() << "</summary>";
      WriteList(item.details, out);
      out << "</details>";
    }
    out << "</li>";
  }
  if (report.findings.size() > kMostFindings) {
    out << "<li class=\"warning\">this page has the first " << kMostFindings << " of "
        << report.findings.size() << " entries; the JSON report has them all</li>";
  }
  out << "</ul>\n<p class=\"missing warning\" role=\"alert\" hidden></p>\n";
}

// It is of no use without the script, which shows it.
void WriteFilters(const Report& report, llvm::raw_ostream& out) {
  out << R"(<form autocomplete="off" hidden>)"
      << R"(<input name="text" type="search" placeholder="search" aria-label="search">)";
  for (const char* filter : {"kind", "status", "test", "file"}) {
    out << "<label>" << filter << " <select name=\"" << filter
        << R"("><option value="">all</option></select></label>)";
  }
  out << R"(<button type="button" name="clear">clear filters</button>)"
      << R"(<button type="button" name="collapse">collapse all</button>)"
      << R"(<button type="button" name="expand">expand all</button>)";
  std::map<size_t, uint64_t> counts;
  for (const Finding& finding : report.findings) ++counts[GroupOf(finding)];
  for (const auto& [group, count] : counts) {
    out << "<data hidden data-group=\"" << group << "\" value=\"" << count << "\">"
        << CountedGroup(group, count) << "</data>";
  }
  out << "<output class=\"dim\"></output></form>\n";
}

// What tells tabs apart comes first: the outcome, and the words of the command that are no options.
std::string PageTitle(const Report& report) {
  constexpr size_t kMostWords = 4;
  std::string title = llvm::StringRef(Verdict(report)).split("; ").first.split(" (").first.str();
  std::set<std::string> commands;
  for (const Run& run : report.runs) {
    std::vector<llvm::StringRef> words;
    for (size_t i = 0; i < run.command.size() && words.size() < kMostWords; ++i) {
      const llvm::StringRef word = llvm::sys::path::filename(run.command[i]);
      if (word == "-L") ++i;
      if (!word.starts_with('-') && !word.starts_with("qemu-")) words.push_back(word);
    }
    if (!words.empty()) commands.insert(llvm::join(words, " "));
  }
  if (!commands.empty()) title += " - " + Listed({commands.begin(), commands.end()}, 2);
  return title + " - racegate";
}

}  // namespace

void WriteHtml(const Report& report, llvm::raw_ostream& out) {
  out << "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      << "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
         "'unsafe-inline'; script-src 'sha256-"
      << llvm::encodeBase64(llvm::SHA256::hash(llvm::arrayRefFromStringRef(kPageScript)))
      << "'\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      << "<title>" << XmlText(PageTitle(report)) << "</title><style>" << kPageStyle
      << "</style></head><body>\n";
  WriteSummary(report, out);
  if (!report.findings.empty()) WriteFilters(report, out);
  for (size_t i = 0; i < std::min(report.findings.size(), kMostFindings); ++i) {
    const Finding& finding = report.findings[i];
    WriteFinding(finding, i < kMostOpenFindings && finding.status <= Status::kNoVerdict, out);
  }
  WriteCoverageTables(report, out);
  out << "<script>" << kPageScript << "</script></body></html>\n";
}

}  // namespace racegate::reports
