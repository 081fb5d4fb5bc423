#pragma once

#include "statekeep/monitor.h"

namespace statekeep {

CheckpointHealth health_of(VerifyReport report);
CheckpointHealth health_of(std::string path, const Error& error);

/// Equal ones keep their order.
void sort_worst_first(std::vector<CheckpointHealth>& checkpoints);

}  // namespace statekeep
