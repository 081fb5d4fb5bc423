// Finds the files that hold what is to be erased. It writes nothing.
#pragma once

#include <set>
#include <unordered_set>

#include "erase/matcher.h"
#include "verify/survey.h"

namespace statekeep::erasing {

struct StoreFindings {
  std::size_t index = 0;  ///< Among the operator's stores.
  StoreFolder folder;
  Listing files;    ///< Those that can be read, of every version and attempt.
  Listing holding;  ///< Those of them that have to be written anew.
  /// In checkpoint format 2, the attempts that retained batches load.
  std::set<std::string> accepted_ids;
  std::map<StateFile, ZipMetadata> zips;
  /// Each is for the versions from its own on, since a repartition numbers the families anew.
  std::map<Version, FamilyMap> families;

  std::set<std::string> ssts;  ///< By their stored names.
  std::set<std::string> holding_ssts;
  std::vector<std::string> temporary;   ///< Paths, here and below.
  std::vector<std::string> unreadable;  ///< No retained batch needs these.
  std::int64_t records = 0;             ///< Those that match.
  std::int64_t mentions = 0;            ///< Others that have a value's text among their bytes.
  const Probe* unnamed = nullptr;       ///< One of `of_unnamed` that matches a record.

  const FamilyMap& families_at(Version version) const;
};

struct PartitionFindings {
  const OperatorSelection* op = nullptr;
  int partition = 0;
  std::vector<StoreFindings> stores;
  /// The groups that lose only some of their rows, in some version.
  std::unordered_set<std::string> partial_groups;
};

PartitionFindings search_partition(const Survey& survey, const Selection& selection,
                                   const OperatorSelection& op, int partition,
                                   const std::stop_token& stop);

/// For a temp file or a kept copy of one of the store's files. Nothing if it cannot be read to its
/// end, and has no match before that.
std::optional<bool> leftover_matches(const OperatorSelection& op, const StoreFindings& store,
                                     const std::string& path);

}  // namespace statekeep::erasing
