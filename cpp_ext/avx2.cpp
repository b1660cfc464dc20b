// AVX2 has no vector popcount, so each half-byte is looked up in a table.
#ifdef __x86_64__
#include <immintrin.h>

#include "loops.h"

namespace scd {
namespace {

struct Avx2 {
  using Vec = __m256i;
  static constexpr size_t kLanes = 4;

  static Vec differing(const uint8_t* a, const uint8_t* b) {
    const Vec bits = _mm256_xor_si256(_mm256_loadu_si256(reinterpret_cast<const Vec*>(a)),
                                      _mm256_loadu_si256(reinterpret_cast<const Vec*>(b)));
    const Vec table =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    // With 4 + count for one half and 4 - count for the other, their difference is the sum.
    const Vec four = _mm256_set1_epi8(4);
    const Vec plus = _mm256_add_epi8(four, table), minus = _mm256_sub_epi8(four, table);
    const Vec nibble = _mm256_set1_epi8(0x0f);
    const Vec low = _mm256_shuffle_epi8(plus, _mm256_and_si256(bits, nibble));
    const Vec high = _mm256_shuffle_epi8(minus, _mm256_and_si256(_mm256_srli_epi16(bits, 4), nibble));
    return _mm256_sad_epu8(low, high);
  }
  static Vec add_pairs(Vec x, Vec y) {
    const Vec interleaved = add(_mm256_blend_epi32(x, y, 0xcc), _mm256_alignr_epi8(y, x, 8));
    return _mm256_permute4x64_epi64(interleaved, _MM_SHUFFLE(3, 1, 2, 0));
  }
  static Vec fill(int32_t value) { return _mm256_set1_epi64x(value); }
  static Vec add(Vec x, Vec y) { return _mm256_add_epi64(x, y); }
  // Counts fit the low 32 bits of their lanes.
  static Vec min(Vec x, Vec y) { return _mm256_min_epi32(x, y); }
  static void store(int32_t* out, Vec x) {
    const Vec packed = _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm256_castsi256_si128(packed));
  }
};

}  // namespace

const Kernels kAvx2 = Loops<Avx2>::named("avx2");

}  // namespace scd
#endif
