// Kernels that keep an arithmetic unit busy. Only fewer or cheaper operations help.
#include "case.cuh"

__global__ void polynomial(float* data, float x) {
  float a = data[THREAD], b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 32
  for (int k = 0; k < (FIXED ? 256 : 512); k++) {
    a = a * x + 1, b = b * x + 2, c = c * x + 3, d = d * x + 4;  // cause: compute
  }
  data[THREAD] = a + b + c + d;
}
CASE(polynomial) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { polynomial<<<4 * MEGA / 256, 256>>>(data, 0.5f); });
}

__global__ void precise_power(float* data, float exponent) {
  float x = data[THREAD] + 1.5f;
  for (int k = 0; k < 32; k++) {
    x = (FIXED ? __powf(x, exponent) : powf(x, exponent)) + 1;  // cause: compute
  }
  data[THREAD] = x;
}
CASE(precise_power) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { precise_power<<<4 * MEGA / 256, 256>>>(data, 0.3f); });
}

__global__ void remainders(unsigned* data, unsigned modulus) {
  unsigned x = data[THREAD] + THREAD;
  for (int k = 0; k < 200; k++) {
    x = x * 1664525u + k;
    x += FIXED ? x & (modulus - 1) : x % modulus;  // cause: compute
  }
  data[THREAD] = x;
}
CASE(remainders) {
  unsigned* data = zeros<unsigned>(4 * MEGA);
  measure([=] { remainders<<<4 * MEGA / 256, 256>>>(data, 1024); });
}

// Looks like a spill: a table in local memory, which is touched once.
__global__ void table_used_once(float* data, float x, int pick) {
  volatile float table[16];
  for (int k = 0; k < 16; k++) table[k] = x * k;
  float a = data[THREAD] + table[(pick + threadIdx.x / 32) & 15], b = a + 1;
#pragma unroll 32
  for (int k = 0; k < (FIXED ? 1024 : 2048); k++) {
    a = a * x + 1, b = b * x + 2;  // cause: compute
  }
  data[THREAD] = a + b;
}
CASE(table_used_once) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { table_used_once<<<2 * MEGA / 256, 256>>>(data, 0.5f, 3); });
}

// Looks like low occupancy, but eight independent chains keep the pipe full.
__global__ void chains_with_few_warps(float* data, float x) {
  float v[8];
  for (int j = 0; j < 8; j++) v[j] = data[THREAD] + j;
#pragma unroll 16
  for (int k = 0; k < (FIXED ? 512 : 1024); k++) {
    for (int j = 0; j < 8; j++) v[j] = v[j] * x + 1;  // cause: compute
  }
  data[THREAD] = v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6] + v[7];
}
CASE(chains_with_few_warps) {
  float* data = zeros<float>(MEGA);
  cudaFuncSetAttribute(chains_with_few_warps, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000);
  measure([=] { chains_with_few_warps<<<MEGA / 256, 256, 90000>>>(data, 0.5f); });
}
