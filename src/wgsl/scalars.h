// WGSL expressions for the scalar operations and the element types. They call the functions of wgsl/library.cpp.
#pragma once

#include <span>
#include <string>

#include "base/dtype.h"
#include "base/scalar_op.h"

namespace gradlet::wgsl {

struct Filling {
  std::string_view name;
  std::string_view text;
};

/// Replaces each `$name`. What follows the name stays, so `$nameBlock` makes a longer identifier.
std::string filledIn(std::string_view pattern, std::initializer_list<Filling> fillings);

inline std::string_view heldAs(DType type) { return isFloat(type) ? "f32" : "vec2u"; }

std::string fromBits(DType type, std::string_view bits);
std::string toBits(DType type, std::string_view value);

/// `type` is that of the last operand. `position` is the element's, which Random needs.
std::string apply(ScalarOp op, DType type, DType resultType, std::span<const std::string> operands,
                  std::string_view position = "");

/// For a reduction. Its results are not rounded or wrapped on the way.
std::string combine(ScalarOp op, DType type, const std::string& a, const std::string& b);
std::string identityOf(ScalarOp op, DType type);

}  // namespace gradlet::wgsl
