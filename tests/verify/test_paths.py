from buildaudit.profilers.paths import is_installed


def test_a_toolkits_headers_are_not_the_users_code_on_either_system():
    assert is_installed("/usr/local/cuda-13.0/include/curand_kernel.h")
    assert is_installed("C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.4/include/mma.h")
    assert not is_installed("C:/work/cuda-solver/src/step.cu")
