// The XOR/popcount kernels that each instruction set provides. They never allocate.
#pragma once

#include <cstddef>
#include <cstdint>

namespace scd {

// Codes lie one after another, `bytes` long each, at any alignment.
struct Kernels {
  const char* name;
  // out[i] = distance(a[i], b[i])
  void (*pairwise)(const uint8_t* a, const uint8_t* b, size_t count, size_t bytes, int32_t* out);
  // out[i] = distance(codes[i], query)
  void (*to_query)(const uint8_t* codes, const uint8_t* query, size_t count, size_t bytes,
                   int32_t* out);
  // The least distance(codes[i], query), or INT32_MAX if there are no codes.
  int32_t (*least)(const uint8_t* codes, const uint8_t* query, size_t count, size_t bytes);
};

// Each is defined only on its own architecture.
extern const Kernels kPortable, kAvx2, kAvx512, kNeon;

}  // namespace scd
