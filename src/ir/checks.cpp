#include "base/error.h"
#include "ir/ops.h"

namespace gradlet::ir {
namespace {

Value addCheck(Value x, std::string message, Bounds bounds) {
  return x.builder().add({.op = Op::Check,
                          .type = x.type(),
                          .shape = x.shape(),
                          .inputs = {x.id()},
                          .bounds = bounds,
                          .message = std::move(message)});
}

}  // namespace

Value checkedRange(Value indices, int64_t low, int64_t high, int64_t exempt, std::string message) {
  require(!isFloat(indices.type()) && indices.type() != DType::Bool, message, ", but their type is ", indices.type());
  return addCheck(cast(indices, DType::Int64), std::move(message), {low, high, exempt});
}

Value checkedIndices(Value indices, int64_t size, std::string_view what) {
  indices = checkedRange(indices, -size, size, -size, text(what, " must be integers from ", -size, " to ", size - 1));
  return select(less(indices, 0), indices + static_cast<double>(size), indices);
}

void requireFinite(Value x, std::string message) {
  x.builder().requireCheck(addCheck(cast(x, DType::Float32), std::move(message), {}));
}

}  // namespace gradlet::ir
