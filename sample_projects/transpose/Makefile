NVCCFLAGS = -O3 -arch=sm_90 -Xlinker -s

transpose: transpose.cu
	nvcc $(NVCCFLAGS) -o $@ $<

clean:
	rm -f transpose

.PHONY: clean
