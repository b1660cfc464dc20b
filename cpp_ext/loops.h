// The loops behind `Kernels`, written once over an instruction set `Isa`:
//   Vec, kLanes       a vector of kLanes 64-bit counts
//   differing(a, b)   the differing bits in each 64-bit word of the next kLanes words
//   add_pairs(x, y)   the sums of neighbouring lanes: x's, then y's
//   fill, add, min, store
//
// Each file that includes this is compiled with its own CPU flags. Everything here has internal
// linkage and calls no library template, or the linker could hand AVX code to a CPU without it.
#pragma once

#include <cstring>

#include "kernels.h"

namespace scd {
namespace {

template <class Word>
int32_t differing_in(const uint8_t* a, const uint8_t* b) {
  Word x, y;
  std::memcpy(&x, a, sizeof x);
  std::memcpy(&y, b, sizeof y);
  return __builtin_popcountll(x ^ y);
}

template <class Isa>
struct Loops {
  using Vec = typename Isa::Vec;
  static constexpr size_t kLanes = Isa::kLanes;
  static constexpr size_t kVecBytes = 8 * kLanes;

  struct WriteEach {
    int32_t* out;
    void take_block(size_t i, Vec distances) { Isa::store(out + i, distances); }
    void take_four(size_t i, Vec a, Vec b, Vec c, Vec d) {
      take_block(i, a), take_block(i + kLanes, b);
      take_block(i + 2 * kLanes, c), take_block(i + 3 * kLanes, d);
    }
    void take(size_t i, int32_t distance) { out[i] = distance; }
  };

  struct KeepLeast {
    Vec lanes = Isa::fill(INT32_MAX);
    int32_t least = INT32_MAX;
    void take_block(size_t, Vec distances) { lanes = Isa::min(lanes, distances); }
    // As a tree, so that each step does not wait for the one before.
    void take_four(size_t i, Vec a, Vec b, Vec c, Vec d) {
      take_block(i, Isa::min(Isa::min(a, b), Isa::min(c, d)));
    }
    void take(size_t, int32_t distance) { least = distance < least ? distance : least; }
  };

  // The distance between two codes of any length.
  static int32_t one(const uint8_t* a, const uint8_t* b, size_t bytes) {
    int32_t total = 0;
    size_t at = 0;
    if (bytes >= 2 * kVecBytes) {
      Vec sum = Isa::fill(0);
      for (; at + kVecBytes <= bytes; at += kVecBytes)
        sum = Isa::add(sum, Isa::differing(a + at, b + at));
      int32_t lanes[kLanes];
      Isa::store(lanes, sum);
      for (int32_t lane : lanes) total += lane;
    }
    for (; at + 8 <= bytes; at += 8) total += differing_in<uint64_t>(a + at, b + at);
    if (bytes & 4) total += differing_in<uint32_t>(a + at, b + at), at += 4;
    if (bytes & 2) total += differing_in<uint16_t>(a + at, b + at), at += 2;
    if (bytes & 1) total += differing_in<uint8_t>(a + at, b + at);
    return total;
  }

  // The distances of kLanes codes of kWords words each, in order.
  template <size_t kWords>
  static Vec block(const uint8_t* a, const uint8_t* b) {
    if constexpr (kWords == 1) {
      return Isa::differing(a, b);
    } else {
      constexpr size_t half = kWords / 2 * kVecBytes;
      return Isa::add_pairs(block<kWords / 2>(a, b), block<kWords / 2>(a + half, b + half));
    }
  }

  // Feeds `sink` every whole block, and returns how many codes that was.
  template <size_t kWords, bool kOneQuery, class Sink>
  static size_t blocks(const uint8_t* a, const uint8_t* b, size_t count, Sink& sink) {
    constexpr size_t bytes = 8 * kWords;
    uint64_t repeated[kLanes * kWords];
    if constexpr (kOneQuery) {
      for (size_t lane = 0; lane < kLanes; ++lane) std::memcpy(repeated + lane * kWords, b, bytes);
      b = reinterpret_cast<const uint8_t*>(repeated);
    }
    const size_t whole = count - count % kLanes;
    Sink local = sink;  // byte loads may alias `sink`, which would keep it out of registers
    const auto at = [&](size_t i) {
      return block<kWords>(a + i * bytes, kOneQuery ? b : b + i * bytes);
    };
    size_t i = 0;
    for (; i + 4 * kLanes <= whole; i += 4 * kLanes)
      local.take_four(i, at(i), at(i + kLanes), at(i + 2 * kLanes), at(i + 3 * kLanes));
    for (; i < whole; i += kLanes) local.take_block(i, at(i));
    sink = local;
    return whole;
  }

  template <bool kOneQuery, class Sink>
  static Sink scan(const uint8_t* a, const uint8_t* b, size_t count, size_t bytes, Sink sink) {
    size_t i = 0;
    switch (bytes) {
      case 8: i = blocks<1, kOneQuery>(a, b, count, sink); break;
      case 16: i = blocks<2, kOneQuery>(a, b, count, sink); break;
      case 32: i = blocks<4, kOneQuery>(a, b, count, sink); break;
      case 64: i = blocks<8, kOneQuery>(a, b, count, sink); break;
    }
    for (; i < count; ++i) sink.take(i, one(a + i * bytes, kOneQuery ? b : b + i * bytes, bytes));
    return sink;
  }

  template <bool kOneQuery>
  static void write(const uint8_t* a, const uint8_t* b, size_t count, size_t bytes, int32_t* out) {
    scan<kOneQuery>(a, b, count, bytes, WriteEach{out});
  }

  static int32_t least(const uint8_t* codes, const uint8_t* query, size_t count, size_t bytes) {
    KeepLeast kept = scan<true>(codes, query, count, bytes, KeepLeast{});
    int32_t lanes[kLanes];
    Isa::store(lanes, kept.lanes);
    for (int32_t lane : lanes) kept.take(0, lane);
    return kept.least;
  }

  static constexpr Kernels named(const char* name) {
    return {name, write<false>, write<true>, least};
  }
};

}  // namespace
}  // namespace scd
