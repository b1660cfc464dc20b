// NEON, which every 64-bit Arm CPU has.
#ifdef __aarch64__
#include <arm_neon.h>

#include "loops.h"

namespace scd {
namespace {

// Four 32-bit lanes, each counting one 64-bit word, so a step reads two registers.
struct Neon {
  using Vec = uint32x4_t;
  static constexpr size_t kLanes = 4;

  static Vec differing(const uint8_t* a, const uint8_t* b) {
    const uint8x16_t first = vcntq_u8(veorq_u8(vld1q_u8(a), vld1q_u8(b)));
    const uint8x16_t second = vcntq_u8(veorq_u8(vld1q_u8(a + 16), vld1q_u8(b + 16)));
    return vpaddlq_u16(vpaddlq_u8(vpaddq_u8(first, second)));
  }
  static Vec add_pairs(Vec x, Vec y) { return vpaddq_u32(x, y); }
  static Vec fill(int32_t value) { return vdupq_n_u32(value); }
  static Vec add(Vec x, Vec y) { return vaddq_u32(x, y); }
  static Vec min(Vec x, Vec y) { return vminq_u32(x, y); }
  static void store(int32_t* out, Vec x) { vst1q_s32(out, vreinterpretq_s32_u32(x)); }
};

}  // namespace

const Kernels kNeon = Loops<Neon>::named("neon");

}  // namespace scd
#endif
