// `loops MODE [STEPS]`: small workloads that a recorder must neither slow nor harm.
// It prints a checksum on standard output, and the loop's time and peak memory on standard error.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

constexpr int SIZE = 1 << 24;

__global__ void stir(float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = data[i];
    for (int k = 0; k < 400; ++k) x = x * 0.999f + 0.5f;
    data[i] = x;
}

__global__ void tick(float *data) { data[threadIdx.x] += 1; }

static float *allocate() {
    float *data;
    if (cudaMalloc(&data, SIZE * sizeof(float))) exit(3);
    cudaMemset(data, 0, SIZE * sizeof(float));
    return data;
}

static void bound(float *data, int steps, cudaStream_t stream = 0) {
    for (int step = 0; step < steps; ++step) stir<<<SIZE / 256, 256, 0, stream>>>(data);
}

static void tiny(float *data, int steps) {
    for (int step = 0; step < steps; ++step) tick<<<1, 32>>>(data);
}

static void read_back(float *data, int steps) {
    nvtxRangePushA("read back");
    for (int step = 0; step < steps; ++step) {
        float value;
        tick<<<1, 32>>>(data);
        cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
    }
    nvtxRangePop();
}

// The capture lasts for several of the recorder's flushes, none of which may break it.
static void graph(float *data, int steps) {
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    bound(data, 4, stream);
    usleep(500000);
    if (cudaStreamEndCapture(stream, &captured)) exit(4);
    cudaGraphInstantiate(&runnable, captured, 0);
    for (int step = 0; step < steps; ++step) cudaGraphLaunch(runnable, stream);
}

static void threads(int steps) {
    std::vector<std::thread> all;
    for (int number = 0; number < 4; ++number)
        all.emplace_back([=] { bound(allocate(), steps, cudaStreamPerThread); });
    for (auto &thread : all) thread.join();
}

static void second_context(int steps) {
    CUcontext context;
#if CUDA_VERSION >= 13000
    if (cuCtxCreate(&context, nullptr, 0, 0)) exit(5);
#else
    if (cuCtxCreate(&context, 0, 0)) exit(5);
#endif
    bound(allocate(), steps);
    cudaDeviceSynchronize();
    cuCtxDestroy(context);
    cudaSetDevice(0);
}

static void fork_and_exit() {
    int status;
    if (!fork()) exit(0);
    wait(&status);
    if (status) exit(6);
}

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "bound";
    int steps = argc > 2 ? atoi(argv[2]) : 100;
    float *data = allocate(), sum = 0;
    tiny(data, 1);
    cudaDeviceSynchronize();
    auto start = std::chrono::steady_clock::now();
    if (mode == "tiny") tiny(data, steps);
    else if (mode == "read-back") read_back(data, steps);
    else if (mode == "graph") graph(data, steps);
    else if (mode == "threads") threads(steps);
    else bound(data, steps);
    if (mode == "fork") fork_and_exit();
    if (mode == "contexts") second_context(steps);
    if (mode == "reset") {
        cudaDeviceReset();
        bound(data = allocate(), steps);
    }
    if (cudaDeviceSynchronize()) return 7;
    std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
    if (mode == "kill") raise(SIGKILL);
    if (mode == "crash") abort();
    if (mode == "forever") fputs("running\n", stderr);
    while (mode == "forever") bound(data, 1), cudaDeviceSynchronize();
    cudaMemcpy(&sum, data, sizeof sum, cudaMemcpyDeviceToHost);
    printf("%s: %.3f\n", mode.c_str(), sum);
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(stderr, "loop_ms %.1f peak_kib %ld\n", spent.count(), usage.ru_maxrss);
}
