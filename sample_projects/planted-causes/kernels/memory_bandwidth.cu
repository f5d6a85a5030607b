// Kernels at DRAM's limit. Most look as if something else were wrong. Only fewer bytes help.
#include <type_traits>

#include "case.cuh"

using Quad = std::conditional_t<FIXED, float2, float4>;  // four halves, or four floats
using Wide = std::conditional_t<FIXED, float, double>;

__global__ void triad(Quad* out, const Quad* a, const Quad* b) {
  Quad x = a[THREAD], y = b[THREAD];  // cause: memory-bandwidth
  x.x += 3 * y.x, x.y += 3 * y.y;
#if !FIXED
  x.z += 3 * y.z, x.w += 3 * y.w;
#endif
  out[THREAD] = x;
}
CASE(triad) {
  Quad *out = zeros<Quad>(16 * MEGA), *a = zeros<Quad>(16 * MEGA), *b = zeros<Quad>(16 * MEGA);
  measure([=] { triad<<<16 * MEGA / 256, 256>>>(out, a, b); });
}

// Looks like FP64, and like uncoalesced access: eight sectors a request.
__global__ void daxpy(Wide* y, const Wide* x, Wide a) {
  y[THREAD] += a * x[THREAD];  // cause: memory-bandwidth
}
CASE(daxpy) {
  Wide *y = zeros<Wide>(32 * MEGA), *x = zeros<Wide>(32 * MEGA);
  measure([=] { daxpy<<<32 * MEGA / 256, 256>>>(y, x, 2); });
}

// Looks like low occupancy, but each thread has eight wide loads in flight.
__global__ void copy_with_few_warps(Quad* __restrict__ out, const Quad* __restrict__ in) {
  Quad held[8];
  int first = blockIdx.x * 8 * 256 + threadIdx.x;
  for (int k = 0; k < 8; k++) held[k] = in[first + k * 256];  // cause: memory-bandwidth
  for (int k = 0; k < 8; k++) out[first + k * 256] = held[k];
}
CASE(copy_with_few_warps) {
  Quad *out = zeros<Quad>(16 * MEGA), *in = zeros<Quad>(16 * MEGA);
  cudaFuncSetAttribute(copy_with_few_warps, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000);
  measure([=] { copy_with_few_warps<<<16 * MEGA / 2048, 256, 90000>>>(out, in); });
}

// Looks like atomics, barriers and divergence: it has all three, once a block.
__global__ void sum_well(float* total, const Quad* in, int n) {
  __shared__ float partial[256];
  float sum = 0;
  for (int i = THREAD; i < n; i += THREADS) {
    Quad x = in[i];  // cause: memory-bandwidth
    sum += x.x + x.y;
#if !FIXED
    sum += x.z + x.w;
#endif
  }
  partial[threadIdx.x] = sum;
  for (int half = 128; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}
CASE(sum_well) {
  float* total = zeros<float>(1);
  Quad* in = zeros<Quad>(32 * MEGA);
  measure([=] { sum_well<<<132 * 8, 256>>>(total, in, 32 * MEGA); });
}

// Looks uncoalesced, but the caches serve the neighbouring fields and every byte is used.
struct Point {
  Wide x, y, z;
};
__global__ void shift_points(Point* __restrict__ out, const Point* __restrict__ in) {
  Point p = in[THREAD];  // cause: memory-bandwidth
  out[THREAD] = {p.x + 1, p.y + 1, p.z + 1};
}
CASE(shift_points) {
  Point *out = zeros<Point>(16 * MEGA), *in = zeros<Point>(16 * MEGA);
  measure([=] { shift_points<<<16 * MEGA / 256, 256>>>(out, in); });
}
