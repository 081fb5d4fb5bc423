#pragma once

#include <string>
#include <utility>
#include <vector>

#include "statekeep/repair.h"
#include "statekeep/rewrite.h"

namespace statekeep {

/// Give `where` or `keys`. With neither, the plan finishes an erasure that was interrupted.
struct EraseOptions {
  VerifyOptions verify;
  /// Columns with their values, spelled as a read spells them. A row must have them all.
  std::vector<std::pair<std::string, std::string>> where;
  RowInput keys;           ///< Each of its rows is such a list.
  StorageOptions storage;  ///< For the file of `keys`.
};

/// Removes the matching rows from every operator and every version, and then deletes all that
/// earlier changes have kept, so it cannot be undone once it has finished. Neither the plan nor its
/// journal holds a value. Throws STATEKEEP_NOTHING_MATCHES if no file has such a row.
Plan plan_erase(const Checkpoint& checkpoint, const EraseOptions& options);

}  // namespace statekeep
