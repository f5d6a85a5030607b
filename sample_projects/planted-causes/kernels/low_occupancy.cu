// The grid is large, but few warps fit on a multiprocessor at once.
#include "case.cuh"

__global__ void unused_shared_memory(float* out, const float* in) {  // cause: low-occupancy
  out[THREAD] = in[THREAD] * 2;
}
CASE(unused_shared_memory) {
  float *out = zeros<float>(32 * MEGA), *in = zeros<float>(32 * MEGA);
  cudaFuncSetAttribute(unused_shared_memory, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000);
  measure([=] { unused_shared_memory<<<32 * MEGA / 256, 256, FIXED ? 0 : 100000>>>(out, in); });
}

__global__ void chain_with_large_tile(float* data, int rounds) {  // cause: low-occupancy
  __shared__ float tile[FIXED ? 64 : 12000];
  tile[threadIdx.x] = data[THREAD];
  __syncthreads();
  float x = tile[63 - threadIdx.x];
  for (int k = 0; k < rounds; k++) x = x * x * 0.25f + 0.1f;
  data[THREAD] = x;
}
CASE(chain_with_large_tile) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { chain_with_large_tile<<<2 * MEGA / 64, 64>>>(data, 512); });
}

__global__ void blocks_of_one_warp(float* out, const float* in) {  // cause: low-occupancy
  out[THREAD] = in[THREAD] + 1;
}
CASE(blocks_of_one_warp) {
  float *out = zeros<float>(32 * MEGA), *in = zeros<float>(32 * MEGA);
  int block = FIXED ? 256 : 32;
  measure([=] { blocks_of_one_warp<<<32 * MEGA / block, block>>>(out, in); });
}

// A path that is never taken sets the register count of the whole kernel.
__global__ void __launch_bounds__(256, FIXED ? 8 : 1) greedy_rare_path(float* data, int rare) {  // cause: low-occupancy
  float x = data[THREAD];
  if (rare) {
    float v[128];
#pragma unroll
    for (int j = 0; j < 128; j++) v[j] = x + j;
    for (int k = 0; k < rare; k++) {
#pragma unroll
      for (int j = 0; j < 128; j++) v[j] = v[j] * 0.5f + v[(j + 31) % 128];
    }
#pragma unroll
    for (int j = 0; j < 128; j++) x += v[j];
  }
  data[THREAD] = x + 1;
}
CASE(greedy_rare_path) {
  float* data = zeros<float>(32 * MEGA);
  measure([=] { greedy_rare_path<<<32 * MEGA / 256, 256>>>(data, 0); });
}
