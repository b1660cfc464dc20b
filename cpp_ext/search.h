// Exact top-k search.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels.h"

namespace scd {

// Writes each query's k nearest codes, nearest first; of equals, the lower index. k <= count.
inline void search(const Kernels& kernels, const uint8_t* codes, size_t count,
                   const uint8_t* queries, size_t query_count, size_t bytes, size_t k,
                   int32_t* distances, int64_t* indices) {
  if (k == 0) return;
  // A chunk stays in the L1 cache while every query visits it.
  const size_t chunk = std::max<size_t>(8, 8192 / bytes / 8 * 8);
  using Hit = std::pair<int32_t, int64_t>;
  std::vector<Hit> heaps(query_count * k, Hit{INT32_MAX, 0});  // each with its worst hit first
  std::vector<int32_t> measured(chunk);

  for (size_t start = 0; start < count; start += chunk) {
    const size_t size = std::min(chunk, count - start);
    const uint8_t* some = codes + start * bytes;
    for (size_t q = 0; q < query_count; ++q) {
      Hit* heap = heaps.data() + q * k;
      const uint8_t* query = queries + q * bytes;
      // Few chunks hold a new hit, and finding that out writes nothing.
      if (kernels.least(some, query, size, bytes) >= heap->first) continue;
      kernels.to_query(some, query, size, bytes, measured.data());
      for (size_t i = 0; i < size; ++i) {
        if (measured[i] >= heap->first) continue;
        std::pop_heap(heap, heap + k);
        heap[k - 1] = {measured[i], static_cast<int64_t>(start + i)};
        std::push_heap(heap, heap + k);
      }
    }
  }

  for (auto heap = heaps.begin(); heap != heaps.end(); heap += k) std::sort_heap(heap, heap + k);
  for (const auto& [distance, index] : heaps) *distances++ = distance, *indices++ = index;
}

}  // namespace scd
