#pragma once

#include "tables/join_side.h"
#include "tables/state_table.h"
#include "tables/stored_records.h"

namespace statekeep {

/// The table that `options` name, with the schemas that it has at `batch`. Without a handler, a
/// join's counts that disagree with its rows are a warning.
std::unique_ptr<StateTable> select_table(const Checkpoint& checkpoint, const Batch& batch,
                                         const ReadSpan& span, const ReadOptions& options,
                                         DisagreementHandler on_disagreement = {});

}  // namespace statekeep
