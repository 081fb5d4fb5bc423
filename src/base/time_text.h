#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// ISO 8601 on the proleptic Gregorian calendar, for every value that the integers can hold.
namespace statekeep {

void append_date(std::string& out, std::int64_t days_since_epoch);
/// "2024-06-01T12:00:00.123456", with no zone, and no fraction when that is zero.
void append_timestamp(std::string& out, std::int64_t micros_since_epoch);
void append_timestamp_in_nanos(std::string& out, std::int64_t nanos_since_epoch);
/// "PT93784.000005S".
void append_duration(std::string& out, std::int64_t micros);

void append_time_of_day(std::string& out, std::int64_t nanos);

// These read the same back. A timestamp may have a blank for its T and lack its time or seconds;
// with `has_zone` it may end in an offset, and is otherwise in UTC.

std::optional<__int128> parse_timestamp_in_nanos(std::string_view text, bool has_zone);
std::optional<std::int64_t> parse_duration(std::string_view text);
std::optional<std::int64_t> parse_time_of_day(std::string_view text);

}  // namespace statekeep
