// JSON, with the members of an object in the order in which they were given.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace keel {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD.
inline std::string ToText(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace keel
