#pragma once

#include "erase/search.h"
#include "repair/staging.h"

namespace statekeep::erasing {

/// Stages the partition's files anew, without what matches. Returns the paths of the SSTs that no
/// zip names any more. The rows of its partial groups are held in memory.
std::vector<std::string> stage_erased_files(const Staging& staging, const PartitionFindings& found,
                                            Codec codec);

}  // namespace statekeep::erasing
