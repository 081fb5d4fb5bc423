// A group that loses only some rows needs new counts, indexes and row numbers, in every version.
#pragma once

#include "erase/matcher.h"
#include "rewrite/table_writer.h"

namespace statekeep::erasing {

/// Stored keys with their stored values.
using Rows = std::map<std::string, std::string, std::less<>>;

/// A key that has lost rows or items.
struct Shrinkage {
  std::string table;
  rewriting::KeySummary before;
  rewriting::KeySummary after;
};

// These throw Malformed.

/// Takes the matching rows and list items out, and closes the gaps among a join key's rows.
std::vector<Shrinkage> remove_matches(const OperatorPlan& plan, Matcher& matcher, Rows& rows);

/// Brings the counts and indexes among `rows` in step.
void follow_shrinkage(const OperatorPlan& plan, const Matcher& matcher,
                      const std::vector<Shrinkage>& shrunk, Rows& rows);

}  // namespace statekeep::erasing
