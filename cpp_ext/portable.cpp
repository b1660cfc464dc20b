// One 64-bit word at a time, for any CPU.
#include "loops.h"

namespace scd {
namespace {

struct Portable {
  using Vec = int32_t;
  static constexpr size_t kLanes = 1;

  static Vec differing(const uint8_t* a, const uint8_t* b) { return differing_in<uint64_t>(a, b); }
  static Vec add_pairs(Vec x, Vec y) { return x + y; }
  static Vec fill(int32_t value) { return value; }
  static Vec add(Vec x, Vec y) { return x + y; }
  static Vec min(Vec x, Vec y) { return x < y ? x : y; }
  static void store(int32_t* out, Vec x) { *out = x; }
};

}  // namespace

const Kernels kPortable = Loops<Portable>::named("portable");

}  // namespace scd
