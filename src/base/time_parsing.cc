#include <algorithm>
#include <chrono>
#include <utility>

#include "base/time_text.h"

namespace statekeep {
namespace {

constexpr std::int64_t nanos_per_second = 1'000'000'000;

// Reads from the front of some text. After any mismatch, result() is nothing.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view characters) {
    const bool found = !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
    if (found) rest_.remove_prefix(1);
    return found;
  }
  void expect(std::string_view characters) { require(accept(characters)); }
  void require(bool holds) { is_valid_ = is_valid_ && holds; }
  bool at_end() const { return rest_.empty(); }

  std::int64_t digits(std::size_t least, std::size_t most) {
    const std::size_t count = std::min({rest_.find_first_not_of("0123456789"), rest_.size(), most});
    require(count >= least);
    std::int64_t value = 0;
    for (const char digit : rest_.substr(0, count)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(count);
    return value;
  }

  std::int64_t date() {
    const bool negative = accept("-");
    if (!negative) accept("+");
    const std::int64_t year = digits(4, 7) * (negative ? -1 : 1);
    expect("-");
    const std::chrono::month month(static_cast<unsigned>(digits(1, 2)));
    expect("-");
    const std::chrono::day day(static_cast<unsigned>(digits(1, 2)));
    // The calendar repeats every 400 years, and the standard one stops at the year 32767.
    const std::chrono::year_month_day date(std::chrono::year(static_cast<int>(year % 400)), month,
                                           day);
    require(date.ok());
    return date.ok() ? std::chrono::sys_days(date).time_since_epoch().count() + year / 400 * 146'097
                     : 0;
  }

  std::int64_t fraction_in_nanos() {
    if (!accept(".")) return 0;
    const std::size_t before = rest_.size();
    std::int64_t nanos = digits(1, 9);
    for (std::size_t count = before - rest_.size(); count < 9; ++count) nanos *= 10;
    return nanos;
  }

  std::int64_t time_in_nanos() {
    const std::int64_t hours = digits(1, 2);
    expect(":");
    const std::int64_t minutes = digits(2, 2);
    const std::int64_t seconds = accept(":") ? digits(2, 2) : 0;
    require(hours < 24 && minutes < 60 && seconds < 60);
    return (hours * 3600 + minutes * 60 + seconds) * nanos_per_second + fraction_in_nanos();
  }

  std::int64_t zone_in_seconds() {
    accept(" ");
    if (at_end() || accept("Zz")) return 0;
    const bool behind = accept("-");
    if (!behind) expect("+");
    const std::int64_t hours = digits(2, 2);
    const std::int64_t minutes = accept(":") || !at_end() ? digits(2, 2) : 0;
    require(hours <= 18 && minutes < 60);
    return (hours * 3600 + minutes * 60) * (behind ? -1 : 1);
  }

  std::optional<std::int64_t> result(__int128 value) const {
    const auto narrow = static_cast<std::int64_t>(value);
    return is_valid_ && at_end() && narrow == value ? std::optional(narrow) : std::nullopt;
  }

 private:
  std::string_view rest_;
  bool is_valid_ = true;
};

}  // namespace

std::optional<std::int64_t> parse_time_of_day(std::string_view text) {
  Scanner in(text);
  const std::int64_t nanos = in.time_in_nanos();
  return in.result(nanos);
}

std::optional<__int128> parse_timestamp_in_nanos(std::string_view text, bool has_zone) {
  Scanner in(text);
  __int128 nanos = __int128{in.date()} * 86'400 * nanos_per_second;
  if (in.accept("Tt ")) {
    nanos += in.time_in_nanos();
    if (has_zone) nanos -= in.zone_in_seconds() * nanos_per_second;
  }
  return in.result(0) ? std::optional(nanos) : std::nullopt;
}

std::optional<std::int64_t> parse_duration(std::string_view text) {
  Scanner in(text);
  const bool negative = in.accept("-");
  in.expect("P");
  in.expect("T");
  __int128 nanos = __int128{in.digits(1, 15)} * nanos_per_second;
  nanos += in.fraction_in_nanos();
  in.expect("S");
  in.require(nanos % 1000 == 0);
  return in.result((negative ? -nanos : nanos) / 1000);
}

}  // namespace statekeep
