#pragma once

#include <string>
#include <vector>

#include "console.h"
#include "statekeep/verify.h"

namespace statekeep::cli {

/// The same options, with a progress bar.
VerifyOptions with_progress(VerifyOptions options, Console& console);

/// Each after a blank line; the first twenty, if there are more.
std::string findings_text(const std::vector<Finding>& findings);

std::string verdict_text(const VerifyReport& report);
std::string report_text(const VerifyReport& report);

}  // namespace statekeep::cli
