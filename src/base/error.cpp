#include "base/error.h"

namespace gradlet {

void throwError(ErrorCode code, std::initializer_list<TextPart> message) { throw Error(code, concatenate(message)); }

}  // namespace gradlet
