// A grid of codes against several references, each tried at every shift within a radius.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "kernels.h"

namespace scd {

struct Grids {
  const uint8_t* codes;       // rows x columns x bytes
  const uint8_t* references;  // count x rows x columns x bytes
  ptrdiff_t count, rows, columns, bytes, radius;
};

// Holds cell (y, x) against cell (y + dy, x + dx) of each reference, a row of the overlap at a
// time, and calls visit(reference, dy, dx, first cell, distances, number of cells).
template <class Visit>
void each_overlap(const Kernels& kernels, const Grids& g, Visit visit) {
  std::vector<int32_t> distances(g.columns);
  const ptrdiff_t reach_y = std::min(g.radius, g.rows - 1);
  const ptrdiff_t reach_x = std::min(g.radius, g.columns - 1);
  for (ptrdiff_t r = 0; r < g.count; ++r)
    for (ptrdiff_t dy = -reach_y; dy <= reach_y; ++dy)
      for (ptrdiff_t dx = -reach_x; dx <= reach_x; ++dx) {
        const ptrdiff_t width = g.columns - std::abs(dx), height = g.rows - std::abs(dy);
        const ptrdiff_t top = std::max<ptrdiff_t>(0, -dy), left = std::max<ptrdiff_t>(0, -dx);
        for (ptrdiff_t y = top; y < top + height; ++y) {
          const ptrdiff_t cell = y * g.columns + left;
          const ptrdiff_t other = cell + (r * g.rows + dy) * g.columns + dx;
          kernels.pairwise(g.codes + cell * g.bytes, g.references + other * g.bytes, width, g.bytes,
                           distances.data());
          visit(r, dy, dx, cell, distances.data(), width);
        }
      }
}

// For each cell, its least distance and the first reference that gives it.
inline void nearest(const Kernels& kernels, const Grids& g, int32_t* least, int32_t* which) {
  std::fill_n(least, g.rows * g.columns, INT32_MAX);
  each_overlap(kernels, g, [&](auto r, auto, auto, auto cell, const int32_t* found, auto width) {
    for (ptrdiff_t x = 0; x < width; ++x) {
      const bool closer = found[x] < least[cell + x];
      which[cell + x] = closer ? static_cast<int32_t>(r) : which[cell + x];
      least[cell + x] = closer ? found[x] : least[cell + x];
    }
  });
}

// For each reference and shift, the sum of the distances over the overlap.
inline void shift_totals(const Kernels& kernels, const Grids& g, int64_t* totals) {
  const ptrdiff_t side = 2 * g.radius + 1;
  std::fill_n(totals, g.count * side * side, 0);
  each_overlap(kernels, g, [&](auto r, auto dy, auto dx, auto, const int32_t* found, auto width) {
    totals[(r * side + dy + g.radius) * side + dx + g.radius] +=
        std::accumulate(found, found + width, int64_t{0});
  });
}

}  // namespace scd
