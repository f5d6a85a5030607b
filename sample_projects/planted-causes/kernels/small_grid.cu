// Too few threads for the GPU. Each fix launches more of them for the same work.
#include "case.cuh"

__global__ void scale_with_eight_blocks(float* data, int n) {  // cause: small-grid
  for (int i = THREAD; i < n; i += THREADS) data[i] *= 2;
}
CASE(scale_with_eight_blocks) {
  float* data = zeros<float>(16 * MEGA);
  measure([=] { scale_with_eight_blocks<<<FIXED ? 4096 : 8, 256>>>(data, 16 * MEGA); });
}

__global__ void iterate_on_a_third(float* data, int n) {  // cause: small-grid
  for (int i = THREAD; i < n; i += THREADS) {
    float x = data[i];
    for (int k = 0; k < 512; k++) x = x * x * 0.25f + 0.1f;
    data[i] = x;
  }
}
CASE(iterate_on_a_third) {
  float* data = zeros<float>(MEGA);
  measure([=] { iterate_on_a_third<<<FIXED ? 1024 : 44, 1024>>>(data, MEGA); });
}

// Every multiprocessor has a block, of two warps.
__global__ void one_small_block_each(float* out, const float* in, int n) {  // cause: small-grid
  for (int i = THREAD; i < n; i += THREADS) out[i] = in[i] + 1;
}
CASE(one_small_block_each) {
  float *out = zeros<float>(32 * MEGA), *in = zeros<float>(32 * MEGA);
  measure([=] { one_small_block_each<<<FIXED ? 132 * 128 : 132, 64>>>(out, in, 32 * MEGA); });
}

// One block more than fits, so the last one runs alone.
__global__ void one_block_too_many(float* data, int n) {  // cause: small-grid
  for (int i = THREAD; i < n; i += THREADS) {
    float x = data[i];
    for (int k = 0; k < 512; k++) x = x * x * 0.25f + 0.1f;
    data[i] = x;
  }
}
CASE(one_block_too_many) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { one_block_too_many<<<FIXED ? 4096 : 133, 1024>>>(data, 4 * MEGA); });
}
