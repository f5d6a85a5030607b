// Values that belong in registers live in local memory.
#include "case.cuh"

__global__ void __launch_bounds__(256, FIXED ? 1 : 8) tight_bounds(float* data, int rounds) {
  float v[48];
#pragma unroll
  for (int j = 0; j < 48; j++) v[j] = data[THREAD] + j;
  for (int k = 0; k < rounds; k++) {
#pragma unroll
    for (int j = 0; j < 48; j++) v[j] = v[j] * 0.5f + v[(j + 7) % 48];  // cause: register-spills
  }
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 48; j++) sum += v[j];
  data[THREAD] = sum;
}
CASE(tight_bounds) {
  float* data = zeros<float>(MEGA);
  measure([=] { tight_bounds<<<MEGA / 256, 256>>>(data, 32); });
}

__global__ void __launch_bounds__(256, FIXED ? 1 : 8) far_too_many_values(float* data, int rounds) {
  float v[160];
#pragma unroll
  for (int j = 0; j < 160; j++) v[j] = data[THREAD] + j;
  for (int k = 0; k < rounds; k++) {
#pragma unroll
    for (int j = 0; j < 160; j++) v[j] = v[j] * 0.5f + v[(j + 31) % 160];  // cause: register-spills
  }
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 160; j++) sum += v[j];
  data[THREAD] = sum;
}
CASE(far_too_many_values) {
  float* data = zeros<float>(MEGA);
  measure([=] { far_too_many_values<<<MEGA / 256, 256>>>(data, 8); });
}

// An index that the compiler cannot know keeps the array out of registers.
__global__ void indexed_array(float* data, int rounds, int step) {
  float window[32];
  for (int j = 0; j < 32; j++) window[j] = data[THREAD] + j;
  for (int k = 0; k < rounds; k++) {
#pragma unroll
    for (int j = 0; j < 32; j++) {
      window[j] += 0.5f * window[(j + (FIXED ? 3 : step)) & 31];  // cause: register-spills
    }
  }
  float sum = 0;
  for (int j = 0; j < 32; j++) sum += window[j];
  data[THREAD] = sum;
}
CASE(indexed_array) {
  float* data = zeros<float>(MEGA);
  measure([=] { indexed_array<<<MEGA / 256, 256>>>(data, 16, 3); });
}
