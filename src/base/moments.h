// Points and spans of time as people type them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace statekeep {

std::int64_t now_ms();

struct Moment {
  std::int64_t millis = 0;
  std::string reading;  ///< What the text was taken for, with the zone that was assumed.
};

/// "2024-06-01 03:10", "1 Jun 2024 3:10 pm Europe/Oslo", "yesterday 03:10", "2 hours ago". A time
/// of day alone is its latest occurrence up to `now`. Without a zone, it is in the local one.
/// Throws Malformed, also for a text that could mean two moments.
Moment parse_moment(std::string_view text, std::int64_t now);

/// The milliseconds in "90s", "1h30m" or "2 days". Throws Malformed.
std::int64_t parse_span(std::string_view text);

/// "45s", "3h 20m".
std::string span_text(std::int64_t millis);

/// "2024-01-02T00:00:00Z".
std::string instant_text(std::int64_t millis);

}  // namespace statekeep
