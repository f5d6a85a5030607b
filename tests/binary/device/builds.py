"""Real GPU builds, kept tiny, and the two ways to read them back."""

from pathlib import Path

from buildaudit.binary.device.images import read_images
from buildaudit.binary.read import read_artifacts
from buildaudit.model.reading import ReadOptions
from tests.binary.builds import need_tools_behind
from tests.support import run

COMPILERS = ("nvcc", "nvcc-12")

TILE = """
__global__ void tile(float* p) {
  __shared__ float s[512];
  s[threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = s[511 - threadIdx.x] * 3.f;
}
"""
KERNELS = (
    "#include <cstdio>\n"
    + TILE
    + """
__device__ __noinline__ void say(int n) { printf("%d\\n", n); }
namespace { __global__ void talk(int* p) { say(*p); } }
static __global__ void __launch_bounds__(128) table(int* p) {
  int a[128];
  for (int i = 0; i < 128; i++) a[i] = p[i];
  a[p[2] & 127] = 1;
  p[0] = a[p[1] & 127];
}
__global__ void __launch_bounds__(1024, 2) crowded(float* p) {
  float a[48];
#pragma unroll
  for (int i = 0; i < 48; i++) a[i] = p[i * threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 48; i++) p[i] = a[i] * p[i] + a[47 - i];
}
void launch() { talk<<<1, 1>>>(0); table<<<1, 1>>>(0); }
"""
)
HIP = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, struct Stream*);
__global__ void tile(float* p) {
  __attribute__((shared)) float s[64];
  s[(int)p[1]] = *p;
  *p = s[(int)p[2]];
}
"""


def compile_to(output, source, command, suffix=".cu"):
    """Write `source` beside `output`, and build it with `command`, given as one string."""
    need_tools_behind(command)
    output = Path(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.with_suffix(suffix).write_text(source)
    run(*command.split(), output.with_suffix(suffix), "-o", output)
    return output


def compile_hip(output, compiler, flags, source=HIP):
    return compile_to(output, source, f"{compiler} -x hip -nogpulib -nogpuinc {flags}", ".hip")


def images_in(data, **options):
    return read_images(memoryview(data), "/input", ReadOptions(**options))


def images_of(path, **options):
    reading = read_artifacts([str(path)], ReadOptions(**options))
    assert not reading.errors
    return [image for artifact in reading.artifacts for image in artifact.images]


def counted_images(path):
    return [image for image in images_of(path) if image.loadable and image.has_code]
