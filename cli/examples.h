#pragma once

#include <string>

namespace statekeep::cli {

/// The end of a command's `--help`. Throws for a command that has no example.
std::string example_of(const std::string& command);

}  // namespace statekeep::cli
