// The threads of a warp take different paths. Each fix gives a whole warp the same path.
#include "case.cuh"

#define GROUP (FIXED ? THREAD / 32 : THREAD)

__global__ void odd_and_even(float* data, int rounds) {
  float x = data[THREAD];
  if (GROUP % 2) {  // cause: divergence
    for (int k = 0; k < rounds; k++) x = x * x * 0.25f + 0.1f;
  } else {
    for (int k = 0; k < rounds; k++) x = fmaxf(x * 0.9f - 0.3f, -x);
  }
  data[THREAD] = x;
}
CASE(odd_and_even) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { odd_and_even<<<4 * MEGA / 256, 256>>>(data, 256); });
}

__global__ void four_materials(float* data, const int* kinds, int rounds) {
  float x = data[THREAD];
  switch (kinds[THREAD]) {  // cause: divergence
    case 0:
      for (int k = 0; k < rounds; k++) x = sinf(x) + 0.5f;
      break;
    case 1:
      for (int k = 0; k < rounds; k++) x = expf(-x) + 0.1f;
      break;
    case 2:
      for (int k = 0; k < rounds; k++) x = logf(x + 2);
      break;
    default:
      for (int k = 0; k < rounds; k++) x = tanhf(x + 1);
  }
  data[THREAD] = x;
}
CASE(four_materials) {
  float* data = zeros<float>(2 * MEGA);
  int* kinds = filled<int>(2 * MEGA, [](unsigned i) { return hashed(FIXED ? i / 32 : i) % 4; });
  measure([=] { four_materials<<<2 * MEGA / 256, 256>>>(data, kinds, 32); });
}

__global__ void unequal_loops(float* data, const int* lengths) {
  float x = data[THREAD];
  int length = lengths[THREAD];
  for (int k = 0; k < length; k++) {  // cause: divergence
    x = x * x * 0.25f + 0.1f;
  }
  data[THREAD] = x;
}
CASE(unequal_loops) {
  float* data = zeros<float>(4 * MEGA);
  int* lengths = filled<int>(4 * MEGA, [](unsigned i) {
    return hashed(FIXED ? i / 256 : i) % 16 ? 32 : 1024;
  });
  measure([=] { unequal_loops<<<4 * MEGA / 256, 256>>>(data, lengths); });
}

__global__ void few_lanes_work(float* data, int rounds) {
  if ((FIXED ? blockIdx.x : THREAD) % 7) return;  // cause: divergence
  float x = data[THREAD];
  for (int k = 0; k < rounds; k++) x = x * x * 0.25f + 0.1f;
  data[THREAD] = x;
}
CASE(few_lanes_work) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { few_lanes_work<<<4 * MEGA / 256, 256>>>(data, 512); });
}
