// The two hashes share their padding and differ in how they mix a block.
#include "models/hub_digest.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <initializer_list>

namespace wick::hub {
namespace {

constexpr size_t kBlockBytes = 64;

template <size_t kCount>
using Words = std::array<uint32_t, kCount>;

// The block as 16 big-endian words, with room for those that are derived from them.
template <size_t kCount>
Words<kCount> load(const char* block) {
  Words<kCount> words;
  const auto* bytes = reinterpret_cast<const uint8_t*>(block);
  for (size_t i = 0; i < 16; ++i, bytes += 4) {
    words[i] = uint32_t{bytes[0]} << 24 | uint32_t{bytes[1]} << 16 | uint32_t{bytes[2]} << 8 | bytes[3];
  }
  return words;
}

// The first 32 bits of the fractions of a root of the first primes.
template <size_t kCount>
Words<kCount> prime_roots(double exponent) {
  Words<kCount> words{};
  size_t found = 0;
  for (int number = 2; found < kCount; ++number) {
    int divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor == number) words[found++] = static_cast<uint32_t>(std::fmod(std::pow(number, exponent), 1) * 0x1p32);
  }
  return words;
}

Words<5> mix_sha1(const Words<5>& state, const char* block) {
  Words<80> w = load<80>(block);
  auto [a, b, c, d, e] = state;
  for (size_t i = 0; i < w.size(); ++i) {
    if (i >= 16) w[i] = std::rotl(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
    const uint32_t stirred = i < 20   ? ((b & c) | (~b & d)) + 0x5A827999
                             : i < 40 ? (b ^ c ^ d) + 0x6ED9EBA1
                             : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC
                                      : (b ^ c ^ d) + 0xCA62C1D6;
    const uint32_t next = std::rotl(a, 5) + stirred + e + w[i];
    e = d, d = c, c = std::rotl(b, 30), b = a, a = next;
  }
  return {a, b, c, d, e};
}

Words<8> mix_sha256(const Words<8>& state, const char* block) {
  using std::rotr;
  static const Words<64> kRounds = prime_roots<64>(1.0 / 3);
  Words<64> w = load<64>(block);
  auto [a, b, c, d, e, f, g, h] = state;
#pragma GCC unroll 8  // so that the eight words change their names instead of moving
  for (size_t i = 0; i < 64; ++i) {
    if (i >= 16) {
      const uint32_t old = w[i - 15];
      const uint32_t recent = w[i - 2];
      w[i] = w[i - 16] + (rotr(old, 7) ^ rotr(old, 18) ^ old >> 3) + w[i - 7] +
             (rotr(recent, 17) ^ rotr(recent, 19) ^ recent >> 10);
    }
    const uint32_t low = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + kRounds[i] + w[i];
    const uint32_t high = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + low, d = c, c = b, b = a, a = low + high;
  }
  return {a, b, c, d, e, f, g, h};
}

// The message is followed by a 1 bit, zeros, and its length in bits at the very end of a block.
template <size_t kCount, class Mix>
std::string digest(Words<kCount> state, Mix mix, std::string_view first, std::string_view second) {
  const uint64_t size = first.size() + second.size();
  std::string padding = "\x80" + std::string((2 * kBlockBytes - 9 - size % kBlockBytes) % kBlockBytes, '\0');
  for (int shift = 56; shift >= 0; shift -= 8) padding += static_cast<char>(size * 8 >> shift);

  char block[kBlockBytes];
  size_t filled = 0;
  for (std::string_view rest : {first, second, std::string_view(padding)}) {
    while (!rest.empty()) {
      const size_t taken = rest.copy(block + filled, kBlockBytes - filled);
      rest.remove_prefix(taken);
      filled = (filled + taken) % kBlockBytes;
      if (filled != 0) continue;
      const Words<kCount> mixed = mix(state, block);
      for (size_t i = 0; i < kCount; ++i) state[i] += mixed[i];
    }
  }
  std::string hex;
  for (const uint32_t word : state) {
    for (int shift = 28; shift >= 0; shift -= 4) hex += "0123456789abcdef"[word >> shift & 15];
  }
  return hex;
}

}  // namespace

std::string sha1(std::string_view first, std::string_view second) {
  return digest(Words<5>{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0}, mix_sha1, first, second);
}

std::string sha256(std::string_view bytes) { return digest(prime_roots<8>(0.5), mix_sha256, bytes, {}); }

}  // namespace wick::hub
