// WGSL expressions for the scalar operations and the element types. They call the functions of wgsl/library.cpp.
#pragma once

#include <span>
#include <string>

#include "base/dtype.h"
#include "base/scalar_op.h"

namespace gradlet::wgsl {

/// Replaces $0 to $9.
std::string filledIn(std::string_view pattern, std::span<const std::string> parts);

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
