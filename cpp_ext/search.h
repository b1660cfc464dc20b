// Exact top-k search.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels.h"

namespace scd {

using Hit = std::pair<int32_t, int64_t>;  // distance, index
constexpr size_t kSlice = 128;

// Puts the codes in [start, end) that beat the heap's worst hit, its first, into the heap.
inline void keep_hits(const Kernels& kernels, const uint8_t* codes, size_t start, size_t end,
                      const uint8_t* query, size_t bytes, Hit* heap, size_t k) {
  int32_t measured[kSlice];
  for (; start < end; start += kSlice) {
    const size_t size = std::min(kSlice, end - start);
    if (kernels.least(codes + start * bytes, query, size, bytes) >= heap->first) continue;
    kernels.to_query(codes + start * bytes, query, size, bytes, measured);
    for (size_t i = 0; i < size; ++i) {
      if (measured[i] >= heap->first) continue;
      std::pop_heap(heap, heap + k);
      heap[k - 1] = {measured[i], static_cast<int64_t>(start + i)};
      std::push_heap(heap, heap + k);
    }
  }
}

// Writes each query's k nearest codes, nearest first; of equals, the lower index. k <= count.
inline void search(const Kernels& kernels, const uint8_t* codes, size_t count,
                   const uint8_t* queries, size_t query_count, size_t bytes, size_t k,
                   int32_t* distances, int64_t* indices) {
  if (k == 0) return;
  // A chunk stays in the L1 cache while every query visits it.
  const size_t chunk = std::max<size_t>(1, 16384 / bytes / kSlice) * kSlice;
  std::vector<Hit> heaps(query_count * k, Hit{INT32_MAX, 0});
  // A short first chunk puts the others on cache-line boundaries, where loads are twice as fast.
  size_t end = (64 - reinterpret_cast<uintptr_t>(codes) % 64) / bytes;

  for (size_t start = 0; start < count; start = end, end += chunk) {
    end = std::min(end, count);
    for (size_t q = 0; q < query_count; ++q) {
      Hit* heap = heaps.data() + q * k;
      const uint8_t* query = queries + q * bytes;
      // Few chunks hold a new hit, and finding that out writes nothing.
      if (kernels.least(codes + start * bytes, query, end - start, bytes) < heap->first)
        keep_hits(kernels, codes, start, end, query, bytes, heap, k);
    }
  }

  for (auto heap = heaps.begin(); heap != heaps.end(); heap += k) std::sort_heap(heap, heap + k);
  for (const auto& [distance, index] : heaps) *distances++ = distance, *indices++ = index;
}

}  // namespace scd
