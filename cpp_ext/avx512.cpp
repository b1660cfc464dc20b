// AVX-512 with VPOPCNTDQ: Ice Lake, Zen 4 and later.
#ifdef __x86_64__
#include <immintrin.h>

#include "loops.h"

namespace scd {
namespace {

struct Avx512 {
  using Vec = __m512i;
  static constexpr size_t kLanes = 8;

  static Vec differing(const uint8_t* a, const uint8_t* b) {
    return _mm512_popcnt_epi64(_mm512_xor_si512(_mm512_loadu_si512(a), _mm512_loadu_si512(b)));
  }
  static Vec add_pairs(Vec x, Vec y) {
    const Vec even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
    const Vec odd = _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15);
    return add(_mm512_permutex2var_epi64(x, even, y), _mm512_permutex2var_epi64(x, odd, y));
  }
  static Vec fill(int32_t value) { return _mm512_set1_epi64(value); }
  static Vec add(Vec x, Vec y) { return _mm512_add_epi64(x, y); }
  static Vec min(Vec x, Vec y) { return _mm512_min_epi64(x, y); }
  static void store(int32_t* out, Vec x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm512_cvtepi64_epi32(x));
  }
};

}  // namespace

const Kernels kAvx512 = Loops<Avx512>::named("avx512");

}  // namespace scd
#endif
