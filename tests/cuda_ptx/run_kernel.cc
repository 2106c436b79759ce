/* run_kernel NAME BLOCKS THREADS SHARED_BYTES
 *
 * Runs a translated kernel whose first parameter points to a copy of standard input, and writes
 * that copy out. Standard error gets the counts, or the failure. */
#include "../../conformance/ports/counters.h"

#include <iostream>
#include <iterator>
#include <string>

extern "C" void __cudaRegisterFunction(void **, const char *function, char *, const char *name);

static void must(cudaError_t error)
{
    if (!error)
        return;
    std::cerr << cudaGetErrorName(error) << ": " << cudaGetErrorString(error) << '\n';
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    std::string data(std::istreambuf_iterator<char>(std::cin), {});
    cudaLaunchConfig_t config = {};
    config.gridDim = std::stoi(argv[2]);
    config.blockDim = std::stoi(argv[3]);
    config.dynamicSmemBytes = std::stoi(argv[4]);
    void *memory;
    uint32_t squares[] = {0, 1, 4, 9, 16, 25, 36, 49}; /* For a second parameter. */
    void *arguments[] = {&memory, squares};

    __cudaRegisterFunction(nullptr, argv[1], nullptr, argv[1]);
    tensor_counters_entry()->start();
    must(cudaStreamCreate(&config.stream));
    must(cudaMalloc(&memory, data.size()));
    must(cudaMemcpyAsync(memory, data.data(), data.size(), cudaMemcpyHostToDevice, config.stream));
    must(cudaLaunchKernelExC(&config, argv[1], arguments));
    must(cudaMemcpyAsync(data.data(), memory, data.size(), cudaMemcpyDeviceToHost, config.stream));
    must(cudaStreamSynchronize(config.stream));
    std::cout << data;
    for (const tensor_count *count = tensor_counters_entry()->stop(); count->name; count++)
        std::cerr << count->name << ' ' << count->value << '\n';
}
