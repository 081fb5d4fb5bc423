// The target's offset log and `sources/`.
#pragma once

#include <map>
#include <set>

#include "rewrite/rewrite_plan.h"

namespace statekeep::rewriting {

struct LogPlan {
  bool goes_back = false;  ///< The target does not go on from where the source is.
  Numbering numbering;
  std::map<BatchId, std::string> offsets;

  // Paths under the source's `sources/`.
  std::set<std::string> left_out;
  std::set<std::string> respelled;
  /// If set, only these of its folders are kept, under their new names.
  std::optional<std::map<std::string, std::string>> source_folders;
};

/// Adds notes. Throws if the query could not go on from the batch, or if its sink would get output
/// twice and that is not accepted.
LogPlan plan_logs(const Checkpoint& source, const RewritePlan& rewrite,
                  const RewriteOptions& options, std::vector<std::string>& notes);

/// Adds a note for each thing in the source's folder that it leaves.
void write_logs(const Checkpoint& source, const LogPlan& plan, const Location& target,
                std::vector<std::string>& notes);

}  // namespace statekeep::rewriting
