// Prints docs/operators.md from the operator tables.
#include <iostream>

#include "lower/operator.h"

int main() {
  using namespace gradlet::lower;
  std::cout
      << "# Operators\n\n"
      << "`./dev format` writes this page from the tables in `src/lower`. The default domain is supported from opset "
      << kOldestOpset << " to " << kNewestOpset << ".\n"
      << "[Guarantees](guarantees.md#what-is-not-supported) lists the forms of them that are refused.\n\n"
      << "| Family | Domain | With a gradient | Without |\n|---|---|---|---|\n";
  for (const OperatorFamily& family : operatorFamilies()) {
    std::cout << "| " << family.title << " | " << (family.domain.empty() ? "default" : family.domain) << " |";
    for (const bool hasGradient : {true, false}) {
      for (const char* separator = " "; const Operator& entry : family.operators()) {
        if (entry.signature.hasGradient() != hasGradient) continue;
        std::cout << separator << entry.name;
        separator = ", ";
      }
      std::cout << " |";
    }
    std::cout << "\n";
  }
}
