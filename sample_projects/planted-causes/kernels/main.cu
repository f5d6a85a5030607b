// Runs the cases that are named, or all of them, and prints "name,nanoseconds" for each.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "case.cuh"

// Not every toolkit package has cuda_profiler_api.h.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static std::vector<void*> allocations;
static std::string current;

static std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s: %s\n", current.c_str(), cudaGetErrorString(status));
  exit(1);
}

bool add_case(const char* name, void (*run)()) { return cases().emplace(name, run).second; }

void* device_copy(const void* host, size_t bytes) {
  void* device;
  check(cudaMalloc(&device, bytes));
  check(host ? cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice) : cudaMemset(device, 0, bytes));
  allocations.push_back(device);
  return device;
}

void measure(const std::function<void()>& launch) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  std::vector<float> times(7);
  for (float& milliseconds : times) {
    launch();  // keeps the GPU busy, so that the time of the next launch call is not measured
    cudaEventRecord(start);
    launch();
    cudaEventRecord(stop);
    check(cudaEventSynchronize(stop));
    cudaEventElapsedTime(&milliseconds, start, stop);
  }
  check(cudaGetLastError());
  std::sort(times.begin(), times.end());
  printf("%s,%.0f\n", current.c_str(), times[times.size() / 2] * 1e6);
  cudaProfilerStart();
  launch();
  check(cudaDeviceSynchronize());
  cudaProfilerStop();
}

int main(int argc, char** argv) {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    puts("no GPU: skipped");
    return 0;
  }
  for (auto& [name, run] : cases()) {
    if (argc > 1 && std::find(argv + 1, argv + argc, name) == argv + argc) continue;
    current = name;
    run();
    for (void* device : allocations) cudaFree(device);
    allocations.clear();
  }
}
