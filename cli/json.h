// JSON from the engine and from files. This header is slow to compile, so other headers do without it.
#pragma once

#include <nlohmann/json.hpp>

#include "text.h"

namespace gradlet::cli {

using Json = nlohmann::ordered_json;

/// Names in a model need not be UTF-8, which JSON must be, so bytes that are not get replaced.
inline Json parseJson(const std::string& source) {
  constexpr int kDeepest = 32;
  const Json valid = Json::parse(Json(source).dump(-1, ' ', false, Json::error_handler_t::replace));
  return Json::parse(valid.get_ref<const std::string&>(), [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepest) fail("it is nested too deeply");
    return true;
  });
}

/// In ASCII, like the control characters in it.
inline void printJson(const Json& value) { std::puts(value.dump(2, ' ', true).c_str()); }

}  // namespace gradlet::cli
