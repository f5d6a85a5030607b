// Cases that were written after the limiters' predicates and thresholds, to score them. They are
// closer to real code than the others.
#include <type_traits>

#include "case.cuh"

using Stored = std::conditional_t<FIXED, __half, float>;

__global__ void stencil(Stored* __restrict__ out, const Stored* __restrict__ in, int n) {
  constexpr int PACK = 16 / sizeof(float);
  struct alignas(sizeof(Stored) * PACK) Pack { Stored at[PACK]; };
  int i = THREAD + n / PACK;
  const Pack* rows = reinterpret_cast<const Pack*>(in);
  Pack up = rows[i - n / PACK], here = rows[i], down = rows[i + n / PACK];  // cause: memory-bandwidth
  for (int k = 0; k < PACK; k++) here.at[k] = up.at[k] + here.at[k] + down.at[k];
  reinterpret_cast<Pack*>(out)[i] = here;
}
CASE(stencil) {
  Stored *out = zeros<Stored>(65 * MEGA), *in = zeros<Stored>(65 * MEGA);
  measure([=] { stencil<<<16 * MEGA / 256, 256>>>(out, in, 8192); });
}

__global__ void fill(std::conditional_t<FIXED, uint2, uint4>* out) {
  out[THREAD] = {};  // cause: memory-bandwidth
}
CASE(fill) {
  auto* out = zeros<std::conditional_t<FIXED, uint2, uint4>>(32 * MEGA);
  measure([=] { fill<<<32 * MEGA / 512, 512>>>(out); });
}

__global__ void gravity(float* force, const float4* bodies, int n) {
  float4 me = bodies[THREAD % n];
  float sum = 0;
  for (int k = 0; k < n; k++) {
    float4 other = bodies[k];
    float x = other.x - me.x, y = other.y - me.y, z = other.z - me.z;
    float r = x * x + y * y + z * z + 1;
    sum += FIXED ? x * rsqrtf(r * r * r) : x / (r * sqrtf(r));  // cause: compute
  }
  force[THREAD] = sum;
}
CASE(gravity) {
  float* force = zeros<float>(MEGA);
  auto* bodies = filled<float4>(256, [](unsigned i) { return float4{1.f + i, 2, 3, 1}; });
  measure([=] { gravity<<<MEGA / 256, 256>>>(force, bodies, 256); });
}

__global__ void hash_rounds(unsigned long long* data) {
  unsigned long long x = data[THREAD] + THREAD;
  for (int k = 0; k < (FIXED ? 128 : 256); k++) {
    x = (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9ull + k;  // cause: compute
  }
  data[THREAD] = x;
}
CASE(hash_rounds) {
  auto* data = zeros<unsigned long long>(4 * MEGA);
  measure([=] { hash_rounds<<<4 * MEGA / 256, 256>>>(data); });
}

__global__ void gelu_with_doubles(float* data) {
  using Real = std::conditional_t<FIXED, float, double>;
  float x = data[THREAD];
  for (int k = 0; k < 4; k++) {
    x = Real(0.5) * x * (1 + tanh(Real(0.7978845608) * (x + Real(0.044715) * x * x * x))) + 1;  // cause: fp64
  }
  data[THREAD] = x;
}
CASE(gelu_with_doubles) {
  float* data = zeros<float>(16 * MEGA);
  measure([=] { gelu_with_doubles<<<16 * MEGA / 256, 256>>>(data); });
}

__global__ void double_sine(float* data) {
  std::conditional_t<FIXED, float, double> x = data[THREAD] + 1;
  for (int k = 0; k < 32; k++) {
    x = sin(x) + x / 7;  // cause: fp64
  }
  data[THREAD] = x;
}
CASE(double_sine) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { double_sine<<<2 * MEGA / 256, 256>>>(data); });
}

__global__ void chunk_for_each_thread(float* out, const float* in) {
  for (int k = 0; k < 32; k++) {
    int i = FIXED ? k * THREADS + THREAD : THREAD * 32 + k;
    out[i] = in[i] + 1;  // cause: uncoalesced-access
  }
}
CASE(chunk_for_each_thread) {
  float *out = zeros<float>(32 * MEGA), *in = zeros<float>(32 * MEGA);
  measure([=] { chunk_for_each_thread<<<MEGA / 256, 256>>>(out, in); });
}

__global__ void every_other(float2* out, const float2* in) {
  out[THREAD] = in[THREAD * (FIXED ? 1 : 3)];  // cause: uncoalesced-access
}
CASE(every_other) {
  float2 *out = zeros<float2>(16 * MEGA), *in = zeros<float2>(48 * MEGA);
  measure([=] { every_other<<<16 * MEGA / 256, 256>>>(out, in); });
}

__global__ void wrapped_stride(float* out, const float* in, unsigned mask) {
  unsigned i = FIXED ? THREAD : (THREAD * 33) & mask;
  out[i] = in[i] * 2;  // cause: uncoalesced-access
}
CASE(wrapped_stride) {
  float *out = zeros<float>(32 * MEGA), *in = zeros<float>(32 * MEGA);
  measure([=] { wrapped_stride<<<32 * MEGA / 256, 256>>>(out, in, 32 * MEGA - 1); });
}

__global__ void product_with_transposed_tile(float* c, const float* a, const float* b, int n) {
  __shared__ float left[32][32], right[32][32 + FIXED];
  int x = threadIdx.x, y = threadIdx.y;
  float sum = 0;
  for (int at = 0; at < n; at += 32) {
    left[y][x] = a[(blockIdx.y * 32 + y) * n + at + x];
    right[y][x] = b[(blockIdx.x * 32 + y) * n + at + x];
    __syncthreads();
    for (int k = 0; k < 32; k++) sum += left[y][k] * right[x][k];  // cause: bank-conflicts
    __syncthreads();
  }
  c[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x] = sum;
}
CASE(product_with_transposed_tile) {
  float *c = zeros<float>(MEGA), *a = zeros<float>(MEGA), *b = zeros<float>(MEGA);
  measure([=] { product_with_transposed_tile<<<dim3(32, 32), dim3(32, 32)>>>(c, a, b, 1024); });
}

// The fix gives each lane its own copy of the table, in its own bank.
__global__ void table_lookups(unsigned* data) {
  __shared__ unsigned table[256 * 32];
  for (int i = threadIdx.x; i < 256 * 32; i += 256) table[i] = (i / 32) * 2654435761u;
  __syncthreads();
  unsigned x = data[THREAD];
  for (int k = 0; k < 256; k++) {
    x = (x >> 8) ^ table[(x & 255) * 32 + (FIXED ? threadIdx.x % 32 : x & 3)];  // cause: bank-conflicts
  }
  data[THREAD] = x;
}
CASE(table_lookups) {
  auto* data = filled<unsigned>(MEGA, hashed);
  measure([=] { table_lookups<<<MEGA / 256, 256>>>(data); });
}

__global__ void escape_time(int* out, const float* starts) {
  float c = starts[THREAD], z = 0;
  int steps = 0;
  while (z * z < 4 && steps < 1000) {  // cause: divergence
    z = z * z + c;
    steps++;
  }
  out[THREAD] = steps;
}
CASE(escape_time) {
  int* out = zeros<int>(2 * MEGA);
  float* starts = filled<float>(2 * MEGA, [](unsigned i) {
    return hashed(FIXED ? i / 256 : i) % 5 ? 0.3f : 0.1f;
  });
  measure([=] { escape_time<<<2 * MEGA / 256, 256>>>(out, starts); });
}

__global__ void branch_in_loop(float* data) {
  float x = data[THREAD];
  for (int k = 0; k < 32; k++) {
    if (((FIXED ? threadIdx.x / 32 : threadIdx.x) + k) % 3 == 0) {  // cause: divergence
      x = atanf(x + 1) + cosf(x);
    } else {
      x = erff(x) + log1pf(x * x);
    }
  }
  data[THREAD] = x;
}
CASE(branch_in_loop) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { branch_in_loop<<<2 * MEGA / 256, 256>>>(data); });
}

__global__ void nearest_eight(float* out, const float* in, int n) {
  constexpr int UNROLL = FIXED ? 8 : 1;
  float best[8];
  for (int j = 0; j < 8; j++) best[j] = 1e30f;
  for (int k = 0; k < n; k++) {
    float x = in[(blockIdx.x * n + k) % MEGA] + threadIdx.x;
#pragma unroll UNROLL
    for (int j = 0; j < 8; j++) {
      float old = best[j];
      best[j] = fminf(old, x);  // cause: register-spills
      x = fmaxf(old, x);
    }
  }
  out[THREAD] = best[0] + best[3] + best[7];
}
CASE(nearest_eight) {
  float *out = zeros<float>(MEGA), *in = zeros<float>(MEGA);
  measure([=] { nearest_eight<<<MEGA / 256, 256>>>(out, in, 32); });
}

__global__ void __launch_bounds__(256, FIXED ? 2 : 6) outer_products(float* out, const float* in, int n) {
  float sums[8][8] = {};
  for (int k = 0; k < n; k++) {
    float a[8];
    for (int j = 0; j < 8; j++) a[j] = in[(k * 8 + j) * 256 + threadIdx.x];
#pragma unroll
    for (int j = 0; j < 64; j++) sums[j / 8][j % 8] += a[j / 8] * (a[j % 8] + 1);  // cause: register-spills
  }
#pragma unroll
  for (int j = 0; j < 64; j++) out[j * THREADS + THREAD] = sums[j / 8][j % 8];
}
CASE(outer_products) {
  float *out = zeros<float>(16 * MEGA), *in = zeros<float>(MEGA);
  measure([=] { outer_products<<<1024, 256>>>(out, in, 128); });
}

__global__ void sum_in_one_block(float* total, const float* in, int n) {  // cause: small-grid
  float sum = 0;
  for (int i = THREAD; i < n; i += THREADS) sum += in[i];
  for (int offset = 16; offset; offset /= 2) sum += __shfl_xor_sync(~0u, sum, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
CASE(sum_in_one_block) {
  float *total = zeros<float>(1), *in = zeros<float>(8 * MEGA);
  measure([=] { sum_in_one_block<<<FIXED ? 132 : 1, 1024>>>(total, in, 8 * MEGA); });
}

__global__ void thread_for_each_column(float* out, const float* in, int rows) {  // cause: small-grid
  float sum = 0;
  for (int row = blockIdx.y; row < rows; row += gridDim.y) sum += in[row * THREADS + THREAD];
  out[blockIdx.y * THREADS + THREAD] = sum;
}
CASE(thread_for_each_column) {
  float *out = zeros<float>(MEGA), *in = zeros<float>(64 * MEGA);
  measure([=] { thread_for_each_column<<<dim3(256, FIXED ? 16 : 1), 64>>>(out, in, 4096); });
}

__global__ void blocks_of_sixteen(float* data) {  // cause: low-occupancy
  float x = data[THREAD];
  for (int k = 0; k < 256; k++) x = x * x * 0.25f + 0.1f;
  data[THREAD] = x;
}
CASE(blocks_of_sixteen) {
  float* data = zeros<float>(4 * MEGA);
  int block = FIXED ? 128 : 16;
  measure([=] { blocks_of_sixteen<<<4 * MEGA / block, block>>>(data); });
}

__global__ void oversized_staging(float4* out, const float4* in) {  // cause: low-occupancy
  __shared__ float4 staged[FIXED ? 128 : 3000];
  staged[threadIdx.x] = in[THREAD];
  __syncthreads();
  out[THREAD] = staged[127 - threadIdx.x];
}
CASE(oversized_staging) {
  float4 *out = zeros<float4>(16 * MEGA), *in = zeros<float4>(16 * MEGA);
  measure([=] { oversized_staging<<<16 * MEGA / 128, 128>>>(out, in); });
}

// The first warp makes a table that all use. The fix shares that out.
__global__ void first_warp_prepares(float* data) {
  __shared__ float table[1024];
  int makers = FIXED ? 1024 : 32;
  for (int i = threadIdx.x; threadIdx.x < makers && i < 1024; i += makers) {
    table[i] = sinf(i * 0.01f + blockIdx.x) * expf(-i * 0.001f);
  }
  __syncthreads();  // cause: barrier
  data[THREAD] += table[threadIdx.x];
}
CASE(first_warp_prepares) {
  float* data = zeros<float>(16 * MEGA);
  measure([=] { first_warp_prepares<<<16 * MEGA / 1024, 1024>>>(data); });
}

// Only the threads of one warp exchange values, so a barrier for the warp is enough.
__global__ void exchange_in_warp(float* data) {
  __shared__ float values[1024];
  float x = data[THREAD];
  for (int k = 0; k < 128; k++) {
    values[threadIdx.x] = x;
    FIXED ? __syncwarp() : __syncthreads();  // cause: barrier
    x = x * 0.5f + values[threadIdx.x ^ 1];
    FIXED ? __syncwarp() : __syncthreads();  // cause: barrier
  }
  data[THREAD] = x;
}
CASE(exchange_in_warp) {
  float* data = zeros<float>(2 * MEGA);
  measure([=] { exchange_in_warp<<<2 * MEGA / 1024, 1024>>>(data); });
}

__global__ void double_total(double* total, const double* in) {
  double x = in[THREAD];
  for (int offset = 16; FIXED && offset; offset /= 2) x += __shfl_xor_sync(~0u, x, offset);
  if (!FIXED || threadIdx.x % 32 == 0) atomicAdd(total, x);  // cause: atomics
}
CASE(double_total) {
  double *total = zeros<double>(1), *in = zeros<double>(MEGA);
  measure([=] { double_total<<<MEGA / 256, 256>>>(total, in); });
}

__global__ void sum_by_key(float* sums, const unsigned* keys, int n) {
  __shared__ float own[4096];
  for (int i = threadIdx.x; FIXED && i < 4096; i += 256) own[i] = 0;
  if (FIXED) __syncthreads();
  for (int i = THREAD; i < n; i += THREADS) {
    atomicAdd((FIXED ? own : sums) + keys[i] % 4096, 1.f);  // cause: atomics
  }
  if (FIXED) __syncthreads();
  for (int i = threadIdx.x; FIXED && i < 4096; i += 256) atomicAdd(sums + i, own[i]);
}
CASE(sum_by_key) {
  float* sums = zeros<float>(4096);
  auto* keys = filled<unsigned>(32 * MEGA, hashed);
  measure([=] { sum_by_key<<<1056, 256>>>(sums, keys, 32 * MEGA); });
}

// The loop may end at any element, so each load waits for the one before. The fix tests four.
__global__ void search_rows(int* out, const unsigned short* in, int rows) {
  constexpr int AHEAD = FIXED ? 4 : 1;
  int row = 0;
#pragma unroll 1
  for (; row < rows; row += AHEAD) {
    unsigned found = 0;
    for (int j = 0; j < AHEAD; j++) found |= in[(row + j) * THREADS + THREAD];  // cause: memory-latency
    if (found) break;
  }
  out[THREAD] = row;
}
CASE(search_rows) {
  int* out = zeros<int>(MEGA);
  auto* in = zeros<unsigned short>(132 * 8 * 256 * 512);
  measure([=] { search_rows<<<132 * 8, 256>>>(out, in, 512); });
}

// A warp looks up four keys in a tree. The fix descends for all four together.
__global__ void descend_tree(unsigned* out, const unsigned* nodes) {
  constexpr int TOGETHER = FIXED ? 4 : 1;
  unsigned sum = 0;
#pragma unroll 1
  for (int first = 0; first < 4; first += TOGETHER) {
    unsigned at[TOGETHER];
    for (int j = 0; j < TOGETHER; j++) at[j] = 1;
    for (int depth = 0; depth < 24; depth++) {
      for (int j = 0; j < TOGETHER; j++) {
        unsigned key = (THREAD / 32 * 4 + first + j) * 2654435761u;
        at[j] = 2 * at[j] + ((nodes[at[j]] ^ (key >> depth)) & 1);  // cause: memory-latency
      }
    }
    for (int j = 0; j < TOGETHER; j++) sum += at[j];
  }
  out[THREAD] = sum;
}
CASE(descend_tree) {
  unsigned *out = zeros<unsigned>(2 * MEGA), *nodes = zeros<unsigned>(32 * MEGA);
  measure([=] { descend_tree<<<2 * MEGA / 256, 256>>>(out, nodes); });
}
