# Each source is built twice: with its faults, and with -DFIXED=1 without them.
NVCCFLAGS = -O3 -std=c++17 -arch=sm_90 -lineinfo -g -Xcompiler -fno-omit-frame-pointer
KERNELS = $(wildcard kernels/*.cu)
HEADERS = kernels/case.cuh

all: kernels-planted kernels-fixed habits-planted habits-fixed habits-ptx

kernels-planted: $(KERNELS:.cu=.planted.o)
	nvcc $(NVCCFLAGS) -o $@ $^

kernels-fixed: $(KERNELS:.cu=.fixed.o)
	nvcc $(NVCCFLAGS) -o $@ $^

%.planted.o: %.cu $(HEADERS)
	nvcc $(NVCCFLAGS) -DFIXED=0 -c -o $@ $<

%.fixed.o: %.cu $(HEADERS)
	nvcc $(NVCCFLAGS) -DFIXED=1 -c -o $@ $<

habits-planted: habits/habits.cu
	nvcc $(NVCCFLAGS) -DFIXED=0 -o $@ $<

habits-fixed: habits/habits.cu
	nvcc $(NVCCFLAGS) -DFIXED=1 -o $@ $<

habits-ptx: habits/habits.cu
	nvcc $(subst sm_90,compute_80,$(NVCCFLAGS)) -DFIXED=0 -o $@ $<

clean:
	rm -f kernels-planted kernels-fixed habits-planted habits-fixed habits-ptx kernels/*.o

.PHONY: all clean
