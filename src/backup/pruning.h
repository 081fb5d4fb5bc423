#pragma once

#include "backup/destination.h"

namespace statekeep::backups {

/// Deletes all but the newest `keep` backups, and the objects that no backup needs. It keeps any
/// whose batch is later than the newest's. The caller holds the lease.
void prune(const Destination& destination, std::optional<std::int64_t> keep, BackupReport& report);

}  // namespace statekeep::backups
