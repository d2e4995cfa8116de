// Prints docs/operators.md from the operator tables.
#include <iostream>

#include "lower/operator.h"

int main() {
  using namespace gradlet::lower;
  std::cout
      << "# Operators\n\n"
      << "`./dev format` writes this page from the tables in `src/lower`. The default domain is supported from opset "
      << kOldestOpset << " to " << kNewestOpset << ".\n"
      << "A gradient flows through whatever is differentiable. The [API reference](api.md#limits) lists the "
         "attributes that are refused.\n\n"
      << "| Family | Domain | Operators |\n|---|---|---|\n";
  for (const OperatorFamily& family : operatorFamilies()) {
    std::cout << "| " << family.title << " | " << (family.domain.empty() ? "default" : family.domain) << " |";
    for (const char* separator = " "; const Operator& entry : family.operators()) {
      std::cout << separator << entry.name;
      separator = ", ";
    }
    std::cout << " |\n";
  }
}
