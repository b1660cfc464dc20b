// Exact top-k search.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels.h"

namespace scd {

using Hit = std::pair<int32_t, int64_t>;  // distance, index
constexpr size_t kSlice = 128, kGlance = 16, kHeadSlices = 128, kHeadQueries = 16;

// One query's k best hits so far, as a heap whose first is the worst.
struct Query {
  const Kernels& kernels;
  const uint8_t *codes, *query;
  size_t bytes, k;
  Hit* heap;

  int32_t least(size_t start, size_t end) const {
    return kernels.least(codes + start * bytes, query, end - start, bytes);
  }

  void take_slice(size_t start, size_t end) {
    int32_t measured[kSlice];
    kernels.to_query(codes + start * bytes, query, end - start, bytes, measured);
    std::fill(measured + (end - start), measured + kSlice, INT32_MAX);
    for (size_t glance = 0; glance < kSlice; glance += kGlance) {
      uint32_t nearer = 0;
      for (size_t i = 0; i < kGlance; ++i) nearer |= (measured[glance + i] < heap->first) << i;
      for (; nearer; nearer &= nearer - 1) {
        const size_t i = glance + __builtin_ctz(nearer);
        if (measured[i] >= heap->first) continue;
        std::pop_heap(heap, heap + k);
        heap[k - 1] = {measured[i], static_cast<int64_t>(start + i)};
        std::push_heap(heap, heap + k);
      }
    }
  }

  // Few chunks hold a new hit, and finding that out writes nothing.
  void take_chunk(size_t start, size_t end) {
    if (least(start, end) >= heap->first) return;
    for (; start < end; start += kSlice) {
      const size_t stop = std::min(start + kSlice, end);
      if (least(start, stop) < heap->first) take_slice(start, stop);
    }
  }

  // An empty heap would take nearly every early code. But if k slices each have a code within some
  // distance, no hit lies beyond it.
  void take_head(const size_t* ends, const int32_t* leasts, size_t slices) {
    int32_t low = 0, beyond = 8 * bytes + 1;
    while (low + 1 < beyond) {
      const int32_t middle = low + (beyond - low) / 2;
      uint32_t nearer = 0;
      for (size_t slice = 0; slice < slices; ++slice) nearer += leasts[slice] < middle;
      (nearer >= k ? beyond : low) = middle;
    }
    std::fill_n(heap, k, Hit{beyond, 0});
    for (size_t slice = 0; slice < slices; ++slice)
      if (leasts[slice] < heap->first) take_slice(ends[slice], ends[slice + 1]);
  }
};

// Writes each query's k nearest codes, nearest first; of equals, the lower index. k <= count.
inline void search(const Kernels& kernels, const uint8_t* codes, size_t count,
                   const uint8_t* queries, size_t query_count, size_t bytes, size_t k,
                   int32_t* distances, int64_t* indices) {
  if (k == 0) return;
  // A chunk stays in the L1 cache while every query visits it.
  const size_t chunk = std::max<size_t>(1, 16384 / bytes / kSlice) * kSlice;
  std::vector<Hit> heaps(query_count * k);
  const auto query = [&](size_t q) {
    return Query{kernels, codes, queries + q * bytes, bytes, k, heaps.data() + q * k};
  };

  // A short first slice puts the others on cache-line boundaries, where loads are twice as fast.
  size_t end = (64 - reinterpret_cast<uintptr_t>(codes) % 64) / bytes;
  size_t ends[kHeadSlices + 1] = {0}, slices = 0;
  for (; slices < kHeadSlices && ends[slices] < count; end += kSlice)
    ends[++slices] = std::min(end, count);
  for (size_t first = 0; first < query_count; first += kHeadQueries) {
    const size_t group = std::min(kHeadQueries, query_count - first);
    int32_t leasts[kHeadQueries][kHeadSlices];
    for (size_t slice = 0; slice < slices; ++slice)
      for (size_t q = 0; q < group; ++q)
        leasts[q][slice] = query(first + q).least(ends[slice], ends[slice + 1]);
    for (size_t q = 0; q < group; ++q) query(first + q).take_head(ends, leasts[q], slices);
  }
  for (size_t start = ends[slices]; start < count; start += chunk)
    for (size_t q = 0; q < query_count; ++q)
      query(q).take_chunk(start, std::min(start + chunk, count));

  for (auto heap = heaps.begin(); heap != heaps.end(); heap += k) std::sort_heap(heap, heap + k);
  for (const auto& [distance, index] : heaps) *distances++ = distance, *indices++ = index;
}

}  // namespace scd
