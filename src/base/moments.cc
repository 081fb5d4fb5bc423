#include "base/moments.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <map>
#include <optional>
#include <regex>

#include "base/errors.h"
#include "base/text.h"
#include "base/time_text.h"

namespace statekeep {
namespace {

constexpr std::size_t size_max = 100;

struct Unit {
  std::string_view name;
  std::int64_t millis = 0;
};
constexpr auto units = std::to_array<Unit>({{"weeks", 604'800'000},
                                            {"days", 86'400'000},
                                            {"hours", 3'600'000},
                                            {"minutes", 60'000},
                                            {"seconds", 1000},
                                            {"hrs", 3'600'000},
                                            {"mins", 60'000},
                                            {"secs", 1000}});

bool matches(const std::string& text, const char* pattern, std::smatch& parts) {
  thread_local std::map<std::string_view, std::regex> compiled;
  return std::regex_match(text, parts,
                          compiled.try_emplace(pattern, pattern, std::regex::icase).first->second);
}

// Puts the day first, the time of day next, and the zone last.
std::string in_usual_order(const std::string& text) {
  std::smatch parts;
  if (matches(text, R"([a-z]{3} ([a-z]{3} \d\d?) (\d\d?:.*) (\d{4}))", parts))  // As `date` prints.
    return parts.format("$1 $3 $2");
  if (matches(text, R"((\d.*) (today|yesterday))", parts)) return parts.format("$2 $1");
  if (matches(text, "an? (.* ago)", parts)) return parts.format("1 $1");
  return text;
}

struct Zone {
  absl::TimeZone rules = absl::LocalTimeZone();
  bool is_assumed = true;
};

// Takes it off the end of the text.
Zone take_zone(std::string& text) {
  std::smatch parts;
  Zone zone{absl::UTCTimeZone(), false};
  if (matches(text, R"((.*(?::\d\d(?:\.\d+)?|[ap]m)) ?(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?)",
              parts)) {
    const int minutes = parts[4].matched ? std::stoi(parts[4]) : 0;
    const int hours = std::stoi(parts[3]);
    if (hours > 18 || minutes > 59) throw Malformed("no zone has that offset");
    zone.rules = absl::FixedTimeZone((parts[2] == "-" ? -60 : 60) * (hours * 60 + minutes));
  } else if (matches(text, R"((.*) ([a-z]+(?:/[a-z][a-z\d_+-]*){1,2}))", parts)) {
    if (!absl::LoadTimeZone(parts[2].str(), &zone.rules))
      throw Malformed("this machine knows no zone " + excerpt(parts[2].str()));
  } else if (!matches(text, R"((.*[\dmy]) ?(?:z|utc|gmt))", parts)) {
    if (matches(text, R"(.*(?::\d\d|[ap]m) ([a-z]{2,3}t))", parts)) {
      throw Malformed(parts[1].str() +
                      " may stand for several zones, unlike +01:00 or Europe/Oslo");
    }
    return {};
  }
  text = parts[1].str();
  return zone;
}

// Takes it off the end of the text.
std::optional<absl::Duration> take_time_of_day(std::string& text) {
  std::smatch parts;
  if (!matches(text, R"((|.*?[ t])(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)? ?([ap]m)?)",
               parts) ||
      (!parts[3].matched && !parts[6].matched))
    return std::nullopt;
  const auto number = [&](std::size_t i) { return parts[i].matched ? std::stoi(parts[i]) : 0; };
  int hours = number(2);
  if (hours > (parts[6].matched ? 12 : 23) || number(3) > 59 || number(4) > 59)
    throw Malformed("there is no such time of day");
  if (parts[6].matched) hours = hours % 12 + (to_lower(parts[6].str()) == "pm" ? 12 : 0);
  const absl::Duration time = absl::Seconds((hours * 60 + number(3)) * 60 + number(4)) +
                              absl::Milliseconds(std::stoi((parts[5].str() + "000").substr(0, 3)));
  text = std::regex_replace(parts[1].str(), std::regex(",?(?: at)?[ tT]$"), "");
  return time;
}

absl::CivilDay parse_day(const std::string& text, absl::CivilDay today) {
  const std::string word = to_lower(text);
  if (word == "today") return today;
  if (word == "yesterday") return today - 1;
  std::smatch parts;
  if (matches(text, R"(\d\d?[/.-]\d\d?[/.-]\d\d)", parts))
    throw Malformed("a year of two digits could be the day or the month");
  if (matches(text, R"([a-z]{3,9} \d\d?|\d\d? [a-z]{3,9})", parts)) {
    const absl::CivilDay day = parse_day(fmt::format("{} {}", text, today.year()), today);
    return day <= today ? day : parse_day(fmt::format("{} {}", text, today.year() - 1), today);
  }
  std::optional<absl::CivilDay> found;
  for (const char* format : {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y",
                             "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d %Y",
                             "%b %d, %Y", "%a, %d %b %Y", "%a %d %b %Y"}) {
    absl::Time time;
    if (!absl::ParseTime(format, text, &time, nullptr)) continue;
    const absl::CivilDay day = absl::ToCivilDay(time, absl::UTCTimeZone());
    if (day.year() < 1970 || day.year() > 9999) continue;
    if (found && *found != day) throw Malformed("either the day or the month could come first");
    found = day;
  }
  if (!found) throw Malformed("it is no date or time");
  return *found;
}

absl::Time in_zone(absl::CivilDay day, absl::Duration time, const Zone& zone) {
  const auto found = zone.rules.At(absl::CivilSecond(day) + absl::ToInt64Seconds(time));
  if (found.kind == absl::TimeZone::TimeInfo::UNIQUE) return found.pre + time % absl::Seconds(1);
  throw Malformed("the clocks were changed then, so it needs an offset such as +01:00");
}

}  // namespace

std::int64_t now_ms() {
  return absl::ToUnixMillis(absl::FromChrono(std::chrono::system_clock::now()));
}

Moment parse_moment(std::string_view text, std::int64_t now) {
  if (text.size() > size_max) throw Malformed("it is too long for a time");
  std::string rest =
      in_usual_order(std::regex_replace(std::string(trim(text)), std::regex(R"(\s+)"), " "));
  const auto exactly = [](std::int64_t millis) { return Moment{millis, instant_text(millis)}; };
  std::smatch parts;
  if (to_lower(rest) == "now") return exactly(now);
  if (matches(rest, "(.*) ago", parts)) return exactly(now - parse_span(parts[1].str()));
  if (matches(rest, R"(@?(\d{10})(\d{3})?)", parts))
    return exactly(std::stoll(parts[1]) * 1000 + (parts[2].matched ? std::stoi(parts[2]) : 0));

  const Zone zone = take_zone(rest);
  const std::optional<absl::Duration> time = take_time_of_day(rest);
  const absl::CivilSecond clock = absl::ToCivilSecond(absl::FromUnixMillis(now), zone.rules);
  absl::CivilDay day(clock);
  if (!rest.empty() || !time) {
    day = parse_day(rest, day);
  } else if (absl::CivilSecond(day) + absl::ToInt64Seconds(*time) > clock) {
    --day;
  }
  const absl::Time found = in_zone(day, time.value_or(absl::ZeroDuration()), zone);
  return {absl::ToUnixMillis(found),
          absl::FormatTime("%Y-%m-%dT%H:%M:%E*S%Ez", found, zone.rules) +
              (zone.is_assumed ? absl::FormatTime(" (%Z, this machine's zone)", found, zone.rules)
                               : "")};
}

std::int64_t parse_span(std::string_view text) {
  constexpr const char* no_span = "it is no length of time such as 90s, 15m or 2 days";
  if (text.size() > size_max) throw Malformed(no_span);
  std::int64_t millis = 0;
  std::smatch parts;
  std::string rest = to_lower(trim(text));
  do {
    if (!matches(rest, R"((\d{1,6}(?:\.\d{1,3})?) *([a-z]+) *(.*))", parts))
      throw Malformed(no_span);
    const auto* const unit = std::ranges::find_if(
        units, [&](const Unit& each) { return each.name.starts_with(parts[2].str()); });
    if (unit == units.end()) throw Malformed(no_span);
    const std::string count = parts[1].str();
    const std::size_t point = std::min(count.find('.'), count.size());
    const std::string thousandths =
        (count + (point == count.size() ? ".000" : "00")).substr(point + 1, 3);
    millis += std::stoll(count.substr(0, point) + thousandths) * (unit->millis / 1000);
    rest = parts[3].str();
  } while (!rest.empty());
  return millis;
}

std::string span_text(std::int64_t millis) {
  const std::int64_t seconds = std::abs(millis / 1000);
  const char* sign = millis <= -1000 ? "-" : "";
  if (seconds < 60) return fmt::format("{}{}s", sign, seconds);
  if (seconds < 3600) return fmt::format("{}{}m {}s", sign, seconds / 60, seconds % 60);
  if (seconds < 86'400) return fmt::format("{}{}h {}m", sign, seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}{}d {}h", sign, seconds / 86'400, seconds / 3600 % 24);
}

std::string instant_text(std::int64_t millis) {
  constexpr std::int64_t millis_max = 253'402'300'799'000;  // The end of the year 9999.
  std::string text;
  append_timestamp(text, std::clamp<std::int64_t>(millis, 0, millis_max) * 1000);
  return text + 'Z';
}

}  // namespace statekeep
