// The threads of a warp touch one bank of shared memory at different addresses.
#include "case.cuh"

__global__ void transpose_tile(float* out, const float* in, int n) {
  __shared__ float tile[32][32 + FIXED];
  int x = blockIdx.x * 32, y = blockIdx.y * 32, lane = threadIdx.x;
  for (int k = 0; k < 32; k += 8) {
    tile[threadIdx.y + k][lane] = in[(y + threadIdx.y + k) * n + x + lane];
  }
  __syncthreads();
  for (int k = 0; k < 32; k += 8) {
    float value = tile[lane][threadIdx.y + k];  // cause: bank-conflicts
    out[(x + threadIdx.y + k) * n + y + lane] = value;
  }
}
CASE(transpose_tile) {
  float *out = zeros<float>(64 * MEGA), *in = zeros<float>(64 * MEGA);
  measure([=] { transpose_tile<<<dim3(256, 256), dim3(32, 8)>>>(out, in, 8192); });
}

__global__ void scratch_for_each_thread(float* data, int rounds) {
  __shared__ volatile float scratch[256 * (8 + FIXED)];
  volatile float* mine = scratch + threadIdx.x * (8 + FIXED);
  for (int k = 0; k < 8; k++) mine[k] = data[THREAD] + k;
  float sum = 0;
  for (int k = 0; k < rounds; k++) {
    float value = mine[k & 7];  // cause: bank-conflicts
    sum += value * k;
  }
  data[THREAD] = sum;
}
CASE(scratch_for_each_thread) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { scratch_for_each_thread<<<2 * MEGA / 256, 256>>>(data, 128); });
}

__global__ void two_way_stores(float* data, int rounds) {
  __shared__ volatile float pairs[512];
  float value = data[THREAD];
  for (int k = 0; k < rounds; k++) {
    int half = k & 1;
    pairs[FIXED ? half * 256 + threadIdx.x : threadIdx.x * 2 + half] = value;  // cause: bank-conflicts
    value += 1;
  }
  __syncthreads();
  data[THREAD] = pairs[threadIdx.x];
}
CASE(two_way_stores) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { two_way_stores<<<2 * MEGA / 256, 256>>>(data, 512); });
}
