// Counter-based random numbers: each is a hash of a key and a position, so threads and fusion cannot change it.
#pragma once

#include <cstdint>

namespace gradlet {

/// Turns related numbers (a seed plus a counter) into unrelated keys. The constants are SplitMix64's.
constexpr uint64_t scrambleKey(uint64_t key) {
  key += 0x9e3779b97f4a7c15U;
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9U;
  key = (key ^ (key >> 27)) * 0x94d049bb133111ebU;
  return key ^ (key >> 31);
}

}  // namespace gradlet
