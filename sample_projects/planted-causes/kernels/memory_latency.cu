// The GPU is full of warps, and each has too few bytes in flight.
#include "case.cuh"

__global__ void byte_at_a_time(unsigned char* out, const unsigned char* in, int n) {
#if FIXED
  for (int i = THREAD; i < n / 16; i += THREADS) ((uint4*)out)[i] = ((const uint4*)in)[i];
#else
#pragma unroll 1
  for (int i = THREAD; i < n; i += THREADS) {
    unsigned char byte = in[i];  // cause: memory-latency
    out[i] = byte;
  }
#endif
}
CASE(byte_at_a_time) {
  auto *out = zeros<unsigned char>(128 * MEGA), *in = zeros<unsigned char>(128 * MEGA);
  measure([=] { byte_at_a_time<<<132 * 16, 256>>>(out, in, 128 * MEGA); });
}

// A warp walks four lists. The fix walks them side by side.
__global__ void walk_lists(unsigned* out, const unsigned* next, int steps) {
  constexpr int TOGETHER = FIXED ? 4 : 1;
  unsigned sum = 0;
#pragma unroll 1
  for (int first = 0; first < 4; first += TOGETHER) {
    unsigned at[TOGETHER];
    for (int j = 0; j < TOGETHER; j++) at[j] = THREAD / 32 * 4 + first + j;
    for (int k = 0; k < steps; k++) {
      for (int j = 0; j < TOGETHER; j++) at[j] = next[at[j]];  // cause: memory-latency
    }
    for (int j = 0; j < TOGETHER; j++) sum += at[j];
  }
  out[THREAD] = sum;
}
CASE(walk_lists) {
  const int n = 64 * MEGA;
  unsigned* out = zeros<unsigned>(MEGA);
  unsigned* next = filled<unsigned>(n, [](unsigned i) { return shuffled(i) % n; });
  measure([=] { walk_lists<<<132 * 8, 256>>>(out, next, 128); });
}

// The store might change the input, so no load can start before it.
__global__ void aliased_pointers(short* out, const short* in, int rows) {
  int width = THREADS;
  for (int row = 0; row < rows; row += 8) {
    short held[8];
    for (int j = 0; j < 8; j++) {
      held[j] = in[(row + j) * width + THREAD];  // cause: memory-latency
      if (!FIXED) out[(row + j) * width + THREAD] = held[j] + 1;
    }
    for (int j = 0; FIXED && j < 8; j++) out[(row + j) * width + THREAD] = held[j] + 1;
  }
}
CASE(aliased_pointers) {
  short *out = zeros<short>(132 * 8 * 256 * 256), *in = zeros<short>(132 * 8 * 256 * 256);
  measure([=] { aliased_pointers<<<132 * 8, 256>>>(out, in, 256); });
}

// Each thread follows its own random chain, so the loads are scattered as well. The fix stores
// every second successor, which halves the chain.
__global__ void chase_pointers(unsigned* out, const unsigned* next, int steps) {
  unsigned at = THREAD;
  for (int k = 0; k < steps; k++) {
    at = next[at];  // cause: memory-latency
  }
  out[THREAD] = at;
}
CASE(chase_pointers) {
  const int n = 64 * MEGA;
  unsigned* out = zeros<unsigned>(MEGA);
  unsigned* next = filled<unsigned>(n, [](unsigned i) { return shuffled(FIXED ? shuffled(i) : i) % n; });
  measure([=] { chase_pointers<<<132 * 8, 256>>>(out, next, FIXED ? 32 : 64); });
}
