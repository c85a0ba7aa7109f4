#include "reports/writers/text_writer.h"

#include <algorithm>
#include <map>

#include "reports/findings/cause_wording.h"
#include "reports/findings/causes.h"
#include "reports/findings/overlap_wording.h"
#include "reports/findings/wording.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "reports/writers/summary.h"

namespace racegate::reports {
namespace {

constexpr size_t kMostFrames = 24;
constexpr size_t kMostBackgroundFrames = 6;
constexpr size_t kMostStepFrames = 3;
constexpr size_t kMostSections = 128;
constexpr size_t kMostTests = 5;

// The parameters of ANSI's select-graphic-rendition sequence.
constexpr char kPlain[] = "";
constexpr char kBold[] = "1";
constexpr char kDim[] = "2";
constexpr char kRed[] = "1;31";
constexpr char kGreen[] = "1;32";
constexpr char kYellow[] = "1;33";
constexpr char kCyan[] = "36";

// Every line passes through here, so no text of the user's reaches the terminal unescaped.
class Page {
 public:
  explicit Page(bool color) : color_(color) {}

  void Line(size_t indent, const std::string& text, std::string_view style = kPlain) {
    const bool styled = color_ && !style.empty();
    text_.append(indent, ' ');
    if (styled) text_.append("\x1b[").append(style).append("m");
    text_ += Printable(text);
    text_ += styled ? "\x1b[0m\n" : "\n";
  }

  void Blank() { text_ += '\n'; }
  const std::string& text() const { return text_; }

 private:
  bool color_;
  std::string text_;
};

void WriteStack(Page& page, const Section& section, size_t most_frames, size_t source_lines) {
  if (section.stack.empty()) page.Line(4, "(no stack)", kDim);
  for (const auto& [number, frame] : Abridge(section, most_frames)) {
    if (frame == nullptr) {
      page.Line(4, "... " + Counted(number, "more frame"), kDim);
      continue;
    }
    page.Line(4,
              "#" + std::to_string(number) + " " + FunctionAndOffset(*frame) + "  " +
                  Location(*frame) + (frame->inlined ? " (inlined)" : ""),
              frame->origin == Origin::kUser ? kPlain : kDim);
    if (!frame->source.empty() && source_lines > 0) {
      std::string source = frame->source;
      std::replace(source.begin(), source.end(), '\t', ' ');
      page.Line(7, std::to_string(frame->line) + " | " + source, kCyan);
      if (!frame->wrapper) --source_lines;
    }
    if (!frame->instruction.empty()) page.Line(7, "=> " + frame->instruction, kCyan);
  }
}

void WriteSections(Page& page, const std::vector<Section>& sections, bool main) {
  for (size_t i = 0; i < std::min(sections.size(), kMostSections); ++i) {
    if (main || i == 0) page.Blank();
    page.Line(2, sections[i].heading + ":", main ? kBold : kPlain);
    WriteStack(page, sections[i], main ? kMostFrames : kMostBackgroundFrames, main ? 2 : 0);
  }
  if (sections.size() > kMostSections) {
    page.Line(2, "... and " + std::to_string(sections.size() - kMostSections) +
                     " more stacks, which the JSON report has");
  }
}

void WriteFooter(Page& page, const Finding& finding) {
  const Occurrence& occurrence = finding.occurrences[0];
  if (const std::set<std::string> tests = TestsOf(finding); !tests.empty()) {
    page.Line(2, "test:        " + Listed({tests.begin(), tests.end()}, kMostTests));
  }
  if (!occurrence.command.empty()) {
    page.Line(2, "rerun:       " + Rerun(occurrence));
  }
  if (const std::string entry = SuggestSuppression(finding); !entry.empty()) {
    page.Line(2, "suppress:    " + entry);
  }
  if (finding.status == Status::kFailing) page.Line(2, "fingerprint: " + finding.fingerprint);
}

std::string Headline(const Finding& finding) {
  std::vector<std::string> places;
  for (const Frame* frame : PlacesOf(finding)) places.push_back(Location(*frame));
  return Title(finding) + (places.empty() ? "" : ", at " + Listed(places, 2));
}

void WriteOtherStatements(Page& page, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  page.Line(2, "with the same cause:", kBold);
  for (const std::string& line : lines) page.Line(4, line);
  page.Blank();
}

// For a finding of which fewer pairs were known when it was shown.
void WriteSequel(Page& page, const Finding& finding) {
  page.Line(0, "racegate: more on the " + Headline(finding), kRed);
  for (const std::string& fact : DescribeCause(finding)) page.Line(2, fact);
  for (const std::string& fact : WhatIsMissing(finding)) page.Line(2, fact);
  page.Blank();
  WriteOtherStatements(page, Explain(finding).other_statements);
  WriteFooter(page, finding);
  page.Blank();
}

void WriteOne(Page& page, const Finding& finding) {
  const bool failing = finding.status == Status::kFailing;
  const bool gap = finding.status == Status::kNoVerdict;
  std::string label = gap ? "no verdict: " : "note: ";
  if (failing) label = finding.kind == Kind::kAnnotation ? "annotation: " : "";
  const std::string times = finding.count > 1 ? " (" + Counted(finding.count, "time") + ")" : "";
  const bool sentence = finding.kind >= Kind::kLoss;
  page.Line(0, "racegate: " + label + (sentence ? Title(finding) : Headline(finding)) + times,
            failing ? kRed
            : gap   ? kYellow
                    : kBold);
  const Explanation explanation = Explain(finding);
  for (const std::string& fact : explanation.facts) page.Line(2, fact);
  if (const std::optional<Race>& race = finding.occurrences[0].race) {
    page.Blank();
    for (const std::string& line : DrawOverlap(*race)) page.Line(4, line);
  }
  WriteSections(page, explanation.sections, /*main=*/true);
  if (!explanation.steps.empty()) page.Blank();
  for (const Section& step : explanation.steps) {
    page.Line(2, step.heading);
    if (!step.stack.empty()) WriteStack(page, step, kMostStepFrames, 1);
  }
  if (finding.status != Status::kNote) WriteSections(page, explanation.background, /*main=*/false);
  if (!explanation.sections.empty() || !explanation.steps.empty()) page.Blank();
  WriteOtherStatements(page, explanation.other_statements);
  for (const std::string& advice : explanation.advice) page.Line(2, "to mend it:  " + advice);
  WriteFooter(page, finding);
  page.Blank();
}

}  // namespace

std::string FindingText(const Finding& finding) {
  Page page(/*color=*/false);
  WriteOne(page, finding);
  return page.text();
}

void TextWriter::WriteFinding(const Finding& finding) {
  bool is_new = !shown_.contains(finding.fingerprint);
  std::vector<uint64_t> links;
  for (const Occurrence& occurrence : finding.occurrences) {
    if (StatusOf(finding.kind, occurrence) != finding.status) continue;
    for (const uint64_t link : LinksOf(finding.kind, occurrence)) {
      is_new &= !earlier_links_.contains(link);
      links.push_back(link);
    }
  }
  earlier_links_.insert(links.begin(), links.end());
  if (is_new) Show(finding);
}

bool TextWriter::Show(const Finding& finding) {
  const Occurrence& first = finding.occurrences[0];
  const std::vector<const Occurrence*> pairs = PairsOf(finding);
  const auto shown = shown_.find(finding.fingerprint);
  if (shown != shown_.end() && shown->second >= pairs.size()) return true;
  Page page(options_.color);
  if (std::ranges::any_of(pairs, [&](auto* each) { return shown_pairs_.contains(each->pair); })) {
    WriteSequel(page, finding);
  } else if (shown_.size() < options_.most_findings) {
    WriteOne(page, finding);
  } else {
    return false;
  }
  shown_[finding.fingerprint] = pairs.size();
  if (HasPair(first)) shown_pairs_.insert(first.pair);
  out_ << page.text();  // In one write, so that the program's own output does not cut into it.
  out_.flush();
  return true;
}

void TextWriter::WriteReport(const Report& report) {
  Page page(options_.color);
  Page index(options_.color);
  std::map<Status, size_t> counts;
  size_t hidden = 0;
  for (const Finding& finding : report.findings) {
    if (finding.status > Status::kNote) continue;
    const bool allowed = counts[finding.status]++ < options_.most_findings;
    if (finding.status == Status::kFailing) {
      if (!Show(finding)) {
        ++hidden;
      } else {
        // Findings print when first seen, so only this list has all their tests and times.
        const std::set<std::string> tests = TestsOf(finding);
        const size_t pairs = PairsOf(finding).size();
        index.Line(2, Headline(finding) + (tests.empty() ? "" : ", in ") +
                          Listed({tests.begin(), tests.end()}, kMostTests) + " (" +
                          Counted(finding.count, "time") +
                          (pairs > 1 ? ", " + Counted(pairs, "pair") + " of statements)" : ")"));
      }
    } else if (allowed) {
      WriteOne(page, finding);
    } else {
      ++hidden;
    }
  }
  page.Line(0, "racegate: summary", kBold);
  out_ << page.text() << index.text();

  Page summary(options_.color);
  if (hidden > 0) {
    summary.Line(2, std::to_string(hidden) +
                        " more are not shown; racegate report DIR -o FILE writes them all");
  }
  for (const SummaryItem& item : Summarize(report, options_.most_findings)) {
    summary.Line(2, (item.warning ? "warning: " : "") + item.text, item.warning ? kYellow : kPlain);
    for (const std::string& detail : item.details) summary.Line(4, detail);
  }
  const int status = ExitStatus(report);
  summary.Line(0, "racegate: " + Verdict(report),
               status == 0                ? kGreen
               : status == kExitNoVerdict ? kYellow
                                          : kRed);
  out_ << summary.text();
  out_.flush();
}

}  // namespace racegate::reports
