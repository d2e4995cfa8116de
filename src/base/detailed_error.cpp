#include "base/detailed_error.h"

namespace gradlet {

void throwOptionError(std::string_view key, std::initializer_list<TextPart> message) {
  throw DetailedError(ErrorCode::InvalidArgument, concatenate(message), Json::object({{"option", key}}));
}

}  // namespace gradlet
