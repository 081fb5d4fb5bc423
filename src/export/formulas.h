// A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
#pragma once

#include <string_view>

#include "base/text.h"

namespace statekeep {

/// Text that starts with an apostrophe gets one too, so that the escape can always be undone.
inline bool needs_apostrophe(std::string_view text) {
  const auto starts_with_any = [](std::string_view part, std::string_view characters) {
    return !part.empty() && characters.find(part.front()) != std::string_view::npos;
  };
  return starts_with_any(text, "'\t\r\n") || starts_with_any(trim(text), "=+-@");
}

/// An apostrophe that no export would have added is the text's own.
inline std::string_view without_apostrophe(std::string_view text) {
  return text.starts_with('\'') && needs_apostrophe(text.substr(1)) ? text.substr(1) : text;
}

}  // namespace statekeep
