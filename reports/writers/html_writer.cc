// One page that loads nothing. Users' text is only ever element content or a quoted attribute,
// never part of the script, and the page's policy allows no script but its own.

#include <algorithm>
#include <set>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/SHA256.h"
#include "reports/findings/wording.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "reports/writers/pictures.h"
#include "reports/writers/summary.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

// A browser slows down past these.
constexpr size_t kMostFindings = 2000;
constexpr size_t kMostOpenFindings = 20;
constexpr size_t kMostSections = 128;
constexpr size_t kMostFrames = 40;
constexpr size_t kMostSourceLines = 3;

constexpr char kStyle[] = R"css(
:root { color-scheme: light dark; --line: #8884; --dim: #6b7280; --card: #8881; --red: #d1242f;
  --green: #1a7f37; --amber: #b26a00; --later: #3b82f6; --earlier: #f0a830; }
@media (prefers-color-scheme: dark) { :root { --dim: #9ca3af; --red: #f85149; --green: #3fb950; } }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1200px; margin: 0 auto; padding: 20px;
  overflow-wrap: anywhere; }
h1 { font-size: 20px; margin: 0 0 6px; } h3 { font-size: 14px; margin: 0 0 6px; }
h1.pass span { color: var(--green); } h1.fail span { color: var(--red); }
.warning { color: var(--amber); } .dim, .library, .runtime { color: var(--dim); }
ul { margin: 4px 0; padding-left: 20px; } ul.summary { list-style: none; padding: 0; }
code, pre, ol { font: 12px/1.5 ui-monospace, monospace; }
ol { list-style: none; margin: 0; padding: 0; }
pre { margin: 2px 0 4px; padding: 3px 8px; background: var(--card); white-space: pre-wrap; }
form { display: flex; flex-wrap: wrap; gap: 16px; align-items: center; margin: 14px 0; }
select { max-width: 280px; font: inherit; }
.finding { border: 1px solid var(--line); border-radius: 6px; margin: 10px 0; padding: 10px 14px; }
summary { cursor: pointer; }
.badge { border-radius: 10px; padding: 1px 9px; color: #fff; background: #6b7280; font-size: 12px; }
.badge.failing { background: #d1242f; } .badge.no-verdict { background: #b26a00; }
.stacks { display: grid; grid-template-columns: 1fr 1fr; gap: 12px; margin: 10px 0; }
@media (max-width: 700px) { .stacks { grid-template-columns: 1fr; } }
section { border-left: 3px solid var(--line); padding-left: 10px; min-width: 0; }
.race > section:first-child { border-color: var(--later); }
.race > section:last-child { border-color: var(--earlier); }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 12px; margin: 8px 0 0; }
dt { color: var(--dim); } dd { margin: 0; } dd code { user-select: all; }
svg[role] { width: 100%; max-width: 900px; display: block; margin: 6px 0; }
text { fill: currentColor; font-size: 12px; } text.axis { fill: var(--dim); }
text.name { font-weight: 600; } .end { text-anchor: end; } .middle { text-anchor: middle; }
rect.memory { fill: #8882; } rect.padding { fill: #8886; } rect.overlap { fill: var(--red); }
rect.later { fill: var(--later); opacity: .75; } rect.earlier { fill: var(--earlier); opacity: .75; }
.arrow { fill: none; stroke: var(--red); stroke-width: 2; } #head { fill: var(--red); }
.node { fill: var(--later); }
)css";

// Each filter's choices come from the findings' own attributes, which hold one value on each line.
constexpr char kScript[] = R"js(
const findings = [...document.querySelectorAll(".finding")];
const filters = [...document.querySelectorAll("select")];
const values = (finding, filter) => finding.dataset[filter.name].split("\n").filter(Boolean);
function show() {
  for (const finding of findings) {
    finding.hidden = filters.some(f => f.value && !values(finding, f).includes(f.value));
  }
  const shown = findings.filter(finding => !finding.hidden).length;
  document.querySelector("output").textContent = `${shown} of ${findings.length} shown`;
}
for (const filter of filters) {
  const choices = new Set(findings.flatMap(finding => values(finding, filter)));
  for (const choice of [...choices].sort()) filter.add(new Option(choice, choice));
  filter.addEventListener("change", show);
}
show();
)js";

void WriteSections(const std::vector<Section>& sections, const char* style,
                   llvm::raw_ostream& out) {
  out << "<div class=\"stacks " << style << "\">";
  for (size_t i = 0; i < std::min(sections.size(), kMostSections); ++i) {
    out << "<section><h3>" << XmlText(sections[i].heading) << "</h3><ol>";
    size_t source_lines = 0;
    for (const auto& [number, frame] : Abridge(sections[i], kMostFrames)) {
      if (frame == nullptr) {
        out << "<li class=\"dim\">... " << Counted(number, "more frame") << "</li>";
        continue;
      }
      out << (frame->origin == Origin::kUser ? "<li>#" : "<li class=\"library\">#") << number << " "
          << XmlText(ShortFunction(*frame)) << " <span class=\"dim\">" << XmlText(Location(*frame))
          << (frame->inlined ? " (inlined)" : "") << "</span>";
      if (!frame->source.empty() && (frame->wrapper || source_lines++ < kMostSourceLines)) {
        out << "<pre>" << XmlText(frame->source) << "</pre>";
      }
      out << "</li>";
    }
    out << "</ol></section>";
  }
  out << "</div>";
}

void WriteFooter(const Finding& finding, const Explanation& explanation, llvm::raw_ostream& out) {
  const auto row = [&](const char* name, const std::string& text, bool code) {
    if (text.empty()) return;
    out << "<dt>" << name << "</dt><dd>" << (code ? "<code>" : "") << XmlText(text)
        << (code ? "</code>" : "") << "</dd>";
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

void WriteFinding(const Finding& finding, bool open, llvm::raw_ostream& out) {
  const Occurrence& occurrence = finding.occurrences[0];
  const std::string status = StatusName(finding.status);
  out << "<details class=\"finding\" id=\"" << finding.fingerprint << "\" data-kind=\""
      << KindName(finding.kind) << "\" data-status=\"" << status << "\" data-test=\"";
  for (const std::string& test : TestsOf(finding)) out << XmlText(test) << "&#10;";
  out << "\" data-file=\"";
  std::vector<std::string> places;
  for (const Frame* frame : PlacesOf(finding)) {
    out << XmlText(frame->file) << "&#10;";
    places.push_back(Location(*frame));
  }
  out << (open ? "\" open>" : "\">") << "<summary><span class=\"badge " << status << "\">"
      << (finding.status == Status::kFailing ? KindName(finding.kind) : status) << "</span> <b>"
      << XmlText(Title(finding)) << "</b> <span class=\"dim\">" << XmlText(Listed(places, 2))
      << (finding.count > 1 ? " (" + Counted(finding.count, "time") + ")" : "")
      << "</span></summary><ul>";
  const Explanation explanation = Explain(finding);
  for (const std::string& fact : explanation.facts) out << "<li>" << XmlText(fact) << "</li>";
  out << "</ul>"
      << (occurrence.race ? MemoryPicture(*occurrence.race)
                          : CyclePicture(finding.kind, occurrence));
  WriteSections(explanation.sections, occurrence.race ? "race" : "", out);
  if (!explanation.other_statements.empty()) {
    out << "<h3>With the same cause</h3><ul>";
    for (const std::string& pair : explanation.other_statements)
      out << "<li>" << XmlText(pair) << "</li>";
    out << "</ul>";
  }
  if (!explanation.background.empty()) {
    out << "<details><summary class=\"dim\">Where the memory, locks and threads came "
           "from</summary>";
    WriteSections(explanation.background, "", out);
    out << "</details>";
  }
  WriteFooter(finding, explanation, out);
  out << "</details>\n";
}

void WriteSummary(const Report& report, llvm::raw_ostream& out) {
  const std::string verdict = Verdict(report);
  const auto [outcome, rest] = llvm::StringRef(verdict).split("; ");
  out << "<h1 class=\"" << (ExitStatus(report) == 0 ? "pass" : "fail") << "\">racegate <span>"
      << XmlText(outcome) << "</span></h1>\n<ul class=\"summary\"><li>" << XmlText(rest) << "</li>";
  for (const SummaryItem& item : Summarize(report, kMostFindings)) {
    out << (item.warning ? "<li class=\"warning\">" : "<li>");
    if (item.details.empty()) {
      out << XmlText(item.text);
    } else {
      out << "<details><summary>" << XmlText(item.text) << " " << item.details.size()
          << "</summary><ul>";
      for (const std::string& detail : item.details) out << "<li>" << XmlText(detail) << "</li>";
      out << "</ul></details>";
    }
    out << "</li>";
  }
  if (report.findings.size() > kMostFindings) {
    out << "<li class=\"warning\">this page has the first " << kMostFindings << " of "
        << report.findings.size() << " entries; the JSON report has them all</li>";
  }
  out << "</ul>\n";
}

}  // namespace

void WriteHtml(const Report& report, llvm::raw_ostream& out) {
  out << "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      << "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
         "'unsafe-inline'; script-src 'sha256-"
      << llvm::encodeBase64(llvm::SHA256::hash(llvm::arrayRefFromStringRef(kScript))) << "'\">\n"
      << "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      << "<title>racegate report</title><style>" << kStyle << "</style></head><body>\n"
      << R"(<svg width="0" height="0" style="position:absolute"><marker id="head" markerWidth="6" )"
      << R"(markerHeight="6" refX="4" refY="3" orient="auto"><path d="M0,0 L6,3 L0,6"/></marker></svg>)";
  WriteSummary(report, out);
  out << "<form>";
  for (const char* filter : {"kind", "status", "test", "file"}) {
    out << "<label>" << filter << " <select name=\"" << filter
        << R"("><option value="">all</option></select></label>)";
  }
  out << "<output class=\"dim\"></output></form>\n";
  for (size_t i = 0; i < std::min(report.findings.size(), kMostFindings); ++i) {
    const Finding& finding = report.findings[i];
    WriteFinding(finding, i < kMostOpenFindings && finding.status <= Status::kNoVerdict, out);
  }
  out << "<script>" << kScript << "</script></body></html>\n";
}

}  // namespace racegate::reports
