// The second half of a rewrite: one partition's rows come out of the sort, and are written.
#pragma once

#include "rewrite/partition_writer.h"
#include "rewrite/sorted_rows.h"

namespace statekeep::rewriting {

/// Imported rows are checked for duplicates here, and get their counts and indexes.
void gather(const OperatorPlan& plan, SortedRows& rows, PartitionWriter& out,
            const RewriteOptions& options);

}  // namespace statekeep::rewriting
