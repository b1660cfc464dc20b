// scd_edge._hamming: picks the CPU's kernels, checks sizes and releases the GIL.
// scd_edge/hamming.py is the public face, and allocates the outputs.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <atomic>
#include <stdexcept>

#include "grids.h"
#include "search.h"

namespace nb = nanobind;

namespace {

template <class T, size_t kDims>
using Array = nb::ndarray<T, nb::ndim<kDims>, nb::c_contig, nb::device::cpu>;
template <size_t kDims>
using Codes = Array<const uint8_t, kDims>;

// Slowest first.
std::vector<const scd::Kernels*> supported() {
  std::vector<const scd::Kernels*> found{&scd::kPortable};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt"))
    found.push_back(&scd::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vpopcntdq"))
    found.push_back(&scd::kAvx512);
#elif defined(__aarch64__)
  found.push_back(&scd::kNeon);
#endif
  return found;
}

std::atomic<const scd::Kernels*> active;

void require(bool sizes_fit) {
  if (!sizes_fit) throw std::invalid_argument("the arrays' sizes do not fit together");
}

// Longer codes could overflow a 32-bit distance.
void require_code_length(size_t bytes) {
  if (bytes == 0 || bytes >= (size_t{1} << 28))
    throw std::invalid_argument("a code must be at least 1 byte and under 256 MiB long");
}

void distance(Codes<2> a, Codes<2> b, Array<int32_t, 1> out) {
  const size_t count = a.shape(0), bytes = a.shape(1);
  require_code_length(bytes);
  require(b.shape(1) == bytes && (b.shape(0) == count || b.shape(0) == 1) && out.size() == count);
  nb::gil_scoped_release unlocked;
  const scd::Kernels& kernels = *active;
  (b.shape(0) == 1 ? kernels.to_query : kernels.pairwise)(a.data(), b.data(), count, bytes,
                                                          out.data());
}

void search(Codes<2> codes, Codes<2> queries, Array<int32_t, 2> distances,
            Array<int64_t, 2> indices) {
  const size_t bytes = codes.shape(1), k = distances.shape(1);
  require_code_length(bytes);
  require(queries.shape(1) == bytes && k <= codes.shape(0) &&
          distances.shape(0) == queries.shape(0) && indices.size() == distances.size());
  nb::gil_scoped_release unlocked;
  scd::search(*active, codes.data(), codes.shape(0), queries.data(), queries.shape(0), bytes, k,
              distances.data(), indices.data());
}

scd::Grids grids(const Codes<3>& codes, const Codes<4>& references, ptrdiff_t radius) {
  require_code_length(codes.shape(2));
  require(radius >= 0 && references.shape(0) > 0);
  for (size_t axis = 0; axis < 3; ++axis) require(codes.shape(axis) == references.shape(axis + 1));
  const int64_t* shape = references.shape_ptr();
  return {codes.data(), references.data(), shape[0], shape[1], shape[2], shape[3], radius};
}

void nearest(Codes<3> codes, Codes<4> references, ptrdiff_t radius, Array<int32_t, 2> least,
             Array<int32_t, 2> which) {
  const scd::Grids g = grids(codes, references, radius);
  require(least.size() == codes.shape(0) * codes.shape(1) && which.size() == least.size());
  nb::gil_scoped_release unlocked;
  scd::nearest(*active, g, least.data(), which.data());
}

void shift_totals(Codes<3> codes, Codes<4> references, Array<int64_t, 3> totals) {
  const size_t side = totals.shape(1);
  const scd::Grids g = grids(codes, references, side / 2);
  require(totals.shape(0) == references.shape(0) && side % 2 == 1 && totals.shape(2) == side);
  nb::gil_scoped_release unlocked;
  scd::shift_totals(*active, g, totals.data());
}

nb::list kernel_names() {
  nb::list names;
  for (const scd::Kernels* kernels : supported()) names.append(kernels->name);
  return names;
}

bool use_kernel(const std::string& name) {
  for (const scd::Kernels* kernels : supported()) {
    if (name != kernels->name) continue;
    active = kernels;
    return true;
  }
  return false;
}

}  // namespace

NB_MODULE(_hamming, m) {
  active = supported().back();
  // Without noconvert, an output of another type would be copied and the result lost.
  const auto exact = nb::arg().noconvert();
  m.def("distance", distance, exact, exact, exact);
  m.def("search", search, exact, exact, exact, exact);
  m.def("nearest", nearest, exact, exact, nb::arg(), exact, exact);
  m.def("shift_totals", shift_totals, exact, exact, exact);
  m.def("kernel_names", kernel_names);
  m.def("use_kernel", use_kernel);
  m.def("active_kernel", [] { return active.load()->name; });
}
