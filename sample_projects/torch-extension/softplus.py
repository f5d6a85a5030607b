"""softplus(x) = log(1 + exp(x)) on the GPU. As a script, it compares the result with torch's."""

import torch  # first: it loads the libraries that the extension links to

# isort: split
import softplus_cuda


def softplus(x):
    x = x.to("cuda", torch.float32).contiguous()
    y = torch.empty_like(x)
    stream = torch.cuda.current_stream().cuda_stream
    softplus_cuda.forward(x.data_ptr(), y.data_ptr(), x.numel(), stream)
    return y


def main():
    if not torch.cuda.is_available():
        print("the extension loads; the kernel was skipped, as there is no GPU")
        return
    x = torch.randn(1 << 24, device="cuda")
    for _ in range(200):
        y = softplus(x)
    torch.testing.assert_close(y, torch.nn.functional.softplus(x), rtol=1e-4, atol=1e-5)
    print(f"softplus of {x.numel()} values agrees with torch")


if __name__ == "__main__":
    main()
