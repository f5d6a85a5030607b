// The threads of a warp touch addresses that are far apart.
#include "case.cuh"

__global__ void one_field(float* out, const float* records) {
  out[THREAD] = 2 * records[size_t(THREAD) * (FIXED ? 1 : 16)];  // cause: uncoalesced-access
}
CASE(one_field) {
  float *out = zeros<float>(8 * MEGA), *records = zeros<float>(128 * MEGA);
  measure([=] { one_field<<<8 * MEGA / 256, 256>>>(out, records); });
}

__global__ void row_for_each_thread(float* out, const float* matrix, int width) {
  float sum = 0;
  for (int k = 0; k < width; k++) {
    float x = matrix[FIXED ? k * THREADS + THREAD : THREAD * width + k];  // cause: uncoalesced-access
    sum += x * x;
  }
  out[THREAD] = sum;
}
CASE(row_for_each_thread) {
  float *out = zeros<float>(MEGA), *matrix = zeros<float>(64 * MEGA);
  measure([=] { row_for_each_thread<<<MEGA / 256, 256>>>(out, matrix, 64); });
}

__global__ void store_by_column(float* out, const float* in, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  float value = in[y * n + x];
  out[FIXED ? y * n + x : x * n + y] = value;  // cause: uncoalesced-access
}
CASE(store_by_column) {
  float *out = zeros<float>(64 * MEGA), *in = zeros<float>(64 * MEGA);
  measure([=] { store_by_column<<<dim3(256, 1024), dim3(32, 8)>>>(out, in, 8192); });
}

__global__ void product_with_swapped_axes(float* c, const float* a, const float* b, int n) {
  int row = blockIdx.x * 32 + (FIXED ? threadIdx.y : threadIdx.x);
  int column = blockIdx.y * 32 + (FIXED ? threadIdx.x : threadIdx.y);
  float sum = 0;
  for (int k = 0; k < n; k++) {
    float left = a[row * n + k];  // cause: uncoalesced-access
    sum += left * b[k * n + column];
  }
  c[row * n + column] = sum;
}
CASE(product_with_swapped_axes) {
  float *c = zeros<float>(MEGA), *a = zeros<float>(MEGA), *b = zeros<float>(MEGA);
  measure([=] { product_with_swapped_axes<<<dim3(32, 32), dim3(32, 32)>>>(c, a, b, 1024); });
}

// The fix sorts the indices.
__global__ void gather(float* out, const float* in, const unsigned* indices) {
  unsigned index = indices[THREAD];
  float value = in[index];  // cause: uncoalesced-access
  out[THREAD] = value + 1;
}
CASE(gather) {
  const int n = 32 * MEGA;
  float *out = zeros<float>(n), *in = zeros<float>(n);
  auto* indices = filled<unsigned>(n, [](unsigned i) { return FIXED ? i : shuffled(i) % n; });
  measure([=] { gather<<<n / 256, 256>>>(out, in, indices); });
}
