// Many threads update few addresses. Each fix combines values first.
#include "case.cuh"

__global__ void one_total(float* total, const float* in, int n) {
  float sum = 0;
  for (int i = THREAD; i < n; i += THREADS) {
    float x = in[i];
    if (!FIXED) atomicAdd(total, x);  // cause: atomics
    sum += x;
  }
  if (!FIXED) return;
  for (int offset = 16; offset; offset /= 2) sum += __shfl_xor_sync(~0u, sum, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
CASE(one_total) {
  float *total = zeros<float>(1), *in = filled<float>(MEGA, [](unsigned) { return 1; });
  measure([=] { one_total<<<528, 256>>>(total, in, MEGA); });
}

__global__ void global_histogram(unsigned* bins, const unsigned* in, int n) {
  __shared__ unsigned own[256];
  if (FIXED) own[threadIdx.x] = 0, __syncthreads();
  for (int i = THREAD; i < n; i += THREADS) {
    unsigned bin = in[i] % 256;
    atomicAdd(FIXED ? &own[bin] : &bins[bin], 1);  // cause: atomics
  }
  if (FIXED) __syncthreads(), atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}
CASE(global_histogram) {
  unsigned *bins = zeros<unsigned>(256), *in = filled<unsigned>(8 * MEGA, hashed);
  measure([=] { global_histogram<<<1056, 256>>>(bins, in, 8 * MEGA); });
}

// A float atomic on shared memory is a compare-and-swap loop, so its lanes also diverge.
__global__ void shared_total(float* totals, const float* in) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float x = in[THREAD];
  for (int offset = 16; FIXED && offset; offset /= 2) x += __shfl_xor_sync(~0u, x, offset);
  if (!FIXED || threadIdx.x % 32 == 0) atomicAdd(&total, x);  // cause: atomics
  __syncthreads();
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}
CASE(shared_total) {
  float *totals = zeros<float>(MEGA), *in = filled<float>(4 * MEGA, [](unsigned) { return 1; });
  measure([=] { shared_total<<<4 * MEGA / 256, 256>>>(totals, in); });
}

// The result of the atomic is used, so warps wait for it as for a load.
__global__ void take_tickets(unsigned* out, unsigned* next) {
  __shared__ unsigned first;
  unsigned ticket = 0;
  if (!FIXED || threadIdx.x == 0) {
    ticket = atomicAdd(next, FIXED ? blockDim.x : 1);  // cause: atomics
    if (FIXED) first = ticket;
  }
  if (FIXED) __syncthreads(), ticket = first + threadIdx.x;
  out[THREAD] = ticket;
}
CASE(take_tickets) {
  unsigned *out = zeros<unsigned>(16 * MEGA), *next = zeros<unsigned>(1);
  measure([=] { take_tickets<<<16 * MEGA / 512, 512>>>(out, next); });
}
