#pragma once

#include "base/wording.h"
#include "repair/plan.h"

namespace statekeep {

/// Adds the steps that repair what a survey found, and lists what they leave.
void add_repairs(PlanBuilder& plan, const Survey& survey, const RepairOptions& options = {});

/// Checks the options, and names those that shape the plan.
NamedOptions named_options(const RepairOptions& options);

/// Adds the options of the check, since they shape a plan too.
NamedOptions with_checks(NamedOptions named, const VerifyOptions& options);

}  // namespace statekeep
