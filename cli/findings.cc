#include "findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "checkpoint/batches.h"
#include "verify/verdict.h"

namespace statekeep::cli {

VerifyOptions with_progress(VerifyOptions options, Console& console) {
  options.on_progress = [&console](int done, int total) { console.progress(done, total); };
  return options;
}

std::string findings_text(const std::vector<Finding>& findings) {
  constexpr std::size_t shown_max = 20;
  std::string text;
  for (std::size_t i = 0; i < std::min(shown_max, findings.size()); ++i) {
    const Finding& found = findings[i];
    text += fmt::format("\n{}: {}{}\n", found.is_damage ? "damage" : "warning", found.kind,
                        found.condition.empty() ? "" : " [" + found.condition + "]");
    text += fmt::format("  file:    {}\n  cause:   {}\n", printable(found.file),
                        printable(found.cause));
    if (!found.batches.empty()) {
      text += fmt::format("  batches: {}{}\n", describe(found.batches),
                          found.restart == Restart::yes ? "" : ", and the restart");
    }
    text += fmt::format("  fix:     {}\n", printable(found.fix));
  }
  if (findings.size() > shown_max) {
    text += fmt::format(
        "\n... and {}, which --json lists.\n",
        counted(static_cast<std::int64_t>(findings.size() - shown_max), "more finding"));
  }
  return text;
}

std::string verdict_text(const VerifyReport& report) {
  std::vector<std::string> lines = restart_verdict(report);
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

std::string report_text(const VerifyReport& report) {
  const std::int64_t damaged = std::ranges::count_if(report.findings, &Finding::is_damage);
  std::string text = fmt::format(
      "{}\n{}\n{}\nChecked {}{}, {}: {}, {}.\n", verdict_text(report), loading_verdict(report),
      findings_text(report.findings), report.depth == Depth::quick ? "the sizes of " : "",
      counted(report.files_checked, "file"), size_text(report.bytes_checked),
      damaged == 0 ? "no damage" : counted(damaged, "fault"),
      counted(std::ssize(report.findings) - damaged, "warning"));
  if (!report.unprotected_files.empty()) {
    text += fmt::format("No checksum covers {}, such as {}; --json lists them.\n",
                        counted(std::ssize(report.unprotected_files), "file"),
                        printable(report.unprotected_files.back()));
  }
  return text;
}

}  // namespace statekeep::cli
