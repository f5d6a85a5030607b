// Warps wait at __syncthreads() for others of their block.
#include "case.cuh"

// The fix gives every warp an equal part of the work.
__global__ void one_warp_works(float* data, int rounds) {
  float x = data[THREAD];
  for (int round = 0; round < rounds; round++) {
    int mine = threadIdx.x / 32 == round % 32 ? 512 : 0;
    for (int k = 0; k < (FIXED ? 16 : mine); k++) x = x * x * 0.25f + 0.1f;
    __syncthreads();  // cause: barrier
  }
  data[THREAD] = x;
}
CASE(one_warp_works) {
  float* data = zeros<float>(MEGA);
  measure([=] { one_warp_works<<<MEGA / 1024, 1024>>>(data, 32); });
}

__device__ float warp_sum(float x) {
  for (int offset = 16; offset; offset /= 2) x += __shfl_xor_sync(~0u, x, offset);
  return x;
}

__global__ void first_thread_sums(float* data) {
  __shared__ volatile float values[512];
  __shared__ float total;
  float x = data[THREAD];
#if FIXED
  float part = warp_sum(x);
  if (threadIdx.x % 32 == 0) values[threadIdx.x / 32] = part;
#else
  values[threadIdx.x] = x;
#endif
  __syncthreads();
  if (threadIdx.x == 0) {
    float sum = 1;
    for (int k = 0; k < (FIXED ? 16 : 512); k++) sum += values[k];
    total = sum;
  }
  __syncthreads();  // cause: barrier
  data[THREAD] = x * total;
}
CASE(first_thread_sums) {
  float* data = zeros<float>(16 * MEGA);
  measure([=] { first_thread_sums<<<16 * MEGA / 512, 512>>>(data); });
}

// No thread reads what another wrote, so the barrier is needless.
__global__ void needless_barriers(float* data, int rounds) {
  float x = data[THREAD];
  for (int k = 0; k < rounds; k++) {
    x = x * 0.5f + 1;
    if (!FIXED) __syncthreads();  // cause: barrier
  }
  data[THREAD] = x;
}
CASE(needless_barriers) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { needless_barriers<<<2 * MEGA / 1024, 1024>>>(data, 512); });
}
