#pragma once

#include "base/errors.h"
#include "base/moments.h"
#include "base/text.h"

namespace statekeep {

/// The value of an option that takes a time. Throws Error.
inline Moment given_time(const std::string& text) {
  try {
    return parse_moment(text, now_ms());
  } catch (const Malformed& fault) {
    throw request_error(condition::option_invalid,
                        "cannot take " + excerpt(text) + " for a time: " + fault.what(),
                        "write it as 2024-06-01 03:10, 03:10 UTC or 2 hours ago");
  }
}

}  // namespace statekeep
