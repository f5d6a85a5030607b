// Bad habits of host code. `habits NAME` runs one and prints "name,nanoseconds".
// A line that ends in "cause: RULE" is the call site that should be named.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

using Clock = std::chrono::steady_clock;

constexpr int MEGA = 1 << 20;
static float* data;

__global__ void step(float* values, int rounds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = values[i];
  for (int k = 0; k < rounds; k++) x = x * x * 0.25f + 0.1f;
  values[i] = x;
}

__global__ void nothing() {}

__global__ void chatty(float* values) {
  values[threadIdx.x] += 1;
  if (!FIXED) printf("%s", "");
}

static void host_work(int microseconds) {
  auto end = Clock::now() + std::chrono::microseconds(microseconds);
  while (Clock::now() < end) continue;
}

static void sync_in_loop() {
  for (int i = 0; i < 1000; i++) {
    step<<<4096, 256>>>(data, 200);
    if (!FIXED) cudaDeviceSynchronize();  // cause: sync-in-loop
    host_work(10);
  }
}

static void alloc_in_loop() {
  float* scratch = data;
  for (int i = 0; i < 200; i++) {
    if (!FIXED) cudaMalloc(&scratch, 16 * MEGA);  // cause: alloc-in-loop
    step<<<4096, 256>>>(scratch, 200);
    if (!FIXED) cudaFree(scratch);
  }
}

static void ping_pong() {
  float residual;
  for (int i = 0; i < 1000; i++) {
    step<<<4096, 256>>>(data, 200);
    if (FIXED && i % 250) continue;
    cudaMemcpy(&residual, data, sizeof residual, cudaMemcpyDeviceToHost);  // cause: ping-pong
  }
}

static float *pageable, *pinned;

static void pageable_copy() {
  for (int i = 0; i < 20; i++) {
    cudaMemcpy(data, FIXED ? pinned : pageable, 32 * MEGA, cudaMemcpyHostToDevice);  // cause: pageable-copy
    step<<<4096, 256>>>(data, 200);
  }
}

static void tiny_kernels() {
  int slices = FIXED ? 1 : 100;
  for (int i = 0; i < 40 * slices; i++) {
    step<<<100 / slices, 256>>>(data + i % slices * 256, 4);  // cause: tiny-kernels
  }
}

static void gpu_idle() {
  for (int i = 0; i < 20; i++) {
    host_work(FIXED ? 500 : 5000);
    step<<<4096, 256>>>(data, 10000);  // cause: gpu-idle
  }
}

static void empty_kernel() {
  for (int i = 0; i < 1000; i++) {
    step<<<4096, 256>>>(data, 200);
    for (int k = 0; !FIXED && k < 2; k++) nothing<<<1, 1>>>();  // cause: empty-kernel
  }
}

static void device_printf() {
  for (int i = 0; i < 100; i++) chatty<<<64, 256>>>(data);  // cause: device-printf
}

// In habits-ptx, which holds no machine code, the driver compiles `step` here.
static void jit_at_startup() {
  step<<<4096, 256>>>(data, 200);  // cause: jit-at-startup
}

static void cold_start() {
  step<<<4096, 256>>>(data, 200);
}

static void healthy() {
  for (int i = 0; i < 1000; i++) step<<<4096, 256>>>(data, 4000);
}

// A wait after each long kernel leaves the GPU idle for next to no time.
static void harmless_sync() {
  for (int i = 0; i < 50; i++) {
    step<<<4096, 256>>>(data, 100000);
    cudaDeviceSynchronize();
  }
}

int main(int argc, char** argv) {
  std::map<std::string, void (*)()> habits = {
      {"sync-in-loop", sync_in_loop},   {"alloc-in-loop", alloc_in_loop},
      {"ping-pong", ping_pong},         {"pageable-copy", pageable_copy},
      {"tiny-kernels", tiny_kernels},   {"gpu-idle", gpu_idle},
      {"empty-kernel", empty_kernel},   {"device-printf", device_printf},
      {"jit-at-startup", jit_at_startup}, {"cold-start", cold_start},
      {"healthy", healthy},             {"harmless-sync", harmless_sync},
  };
  std::string name = argc > 1 ? argv[1] : "healthy";
  if (!habits.count(name)) {
    fprintf(stderr, "no such habit: %s\n", name.c_str());
    return 2;
  }
  auto start = Clock::now();
  if (cudaMalloc(&data, 32 * MEGA) != cudaSuccess) {  // cause: cold-start
    puts("no GPU: skipped");
    return 0;
  }
  if (name == "pageable-copy") {
    pageable = static_cast<float*>(memset(malloc(32 * MEGA), 1, 32 * MEGA));
    if (FIXED) cudaMallocHost(&pinned, 32 * MEGA);
  }
  if (name == "jit-at-startup") {
    start = Clock::now();
  } else if (FIXED || name != "cold-start") {  // the fix for a cold start is to time a warm run
    step<<<1, 256>>>(data, 1);
    cudaDeviceSynchronize();
    start = Clock::now();
  }
  habits[name]();
  cudaError_t status = cudaDeviceSynchronize();
  printf("%s,%ld\n", name.c_str(), long(std::chrono::nanoseconds(Clock::now() - start).count()));
  return status != cudaSuccess;
}
