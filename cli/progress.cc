#include "query/progress.h"

#include <fmt/format.h>

#include "base/moments.h"
#include "base/text.h"
#include "commands.h"

namespace statekeep::cli {
namespace {

std::string offsets_text(const QueryProgress& progress) {
  std::string text = fmt::format("After batch {}:\n", progress.batch_id);
  for (const SourcePosition& each : progress.sources) {
    text += printable(fmt::format("  source {} ({}): {}", each.source, each.kind,
                                  each.offset.value_or("nothing is read yet"))) +
            '\n';
    if (each.uncommitted_offset == each.offset || !each.uncommitted_offset) continue;
    text += fmt::format("    the uncommitted batch {} ends at {}\n", *progress.uncommitted_batch,
                        printable(*each.uncommitted_offset));
  }
  return text;
}

std::string watermark_line(const QueryProgress& progress) {
  if (progress.watermark_ms == 0) return "The query has no watermark yet.\n";
  return fmt::format("The watermark is {}. Batch {} ran at {}.\n",
                     instant_text(progress.watermark_ms), progress.batch_id,
                     instant_text(progress.batch_timestamp_ms.value_or(0)));
}

}  // namespace

int run_progress(const ChangeArguments& arguments) {
  const bool of_offsets = arguments.command == ChangeArguments::Command::offsets;
  if (arguments.apply) {
    throw request_error(condition::usage, "there is no edit to apply",
                        of_offsets ? "add --source with --set or --reset, --add-source or "
                                     "--remove-source"
                                   : "add --set");
  }
  const QueryProgress progress = query_progress(arguments.checkpoint.open());
  if (arguments.json) {
    print_result(to_json(progress) + '\n');
  } else {
    print_result(of_offsets ? offsets_text(progress) : watermark_line(progress));
  }
  return 0;
}

}  // namespace statekeep::cli
