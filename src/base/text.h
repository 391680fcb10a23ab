// Users' names and paths, which may hold any bytes, as part of other formats.
#pragma once

#include <string>
#include <string_view>

namespace keel {

// With U+FFFD for each byte that is not UTF-8, and for control characters.
std::string Printable(std::string_view text);
// For an element's text or a quoted attribute.
std::string HtmlText(std::string_view text);

}  // namespace keel
