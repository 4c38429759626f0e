/* A mock CUDA runtime, which prints the calls that it gets. NVIDIA's header holds each to its real prototype. */
#include <cuda_runtime_api.h>
#include <stdio.h>

static struct { const void *stub; const char *name; } kernels[64];
static int count;
char log_text[4096];
static int logged;
int fail_at_launch;

#define LOG(...) (logged += snprintf(log_text + logged, sizeof log_text - logged, __VA_ARGS__))

void clear_log(void) { log_text[logged = 0] = 0; }

/* What the code from nvcc calls. */
void **__cudaRegisterFatBinary(void *binary) { return (void **)kernels; }
void __cudaRegisterFatBinaryEnd(void **handle) {}
void __cudaUnregisterFatBinary(void **handle) {}
void __cudaRegisterFunction(void **handle, const char *stub, char *device, const char *name) {
    kernels[count].stub = stub;
    kernels[count++].name = name;
}
void __cudaInitModule(void) {}
void __cudaPopCallConfiguration(void) {}
void __cudaGetKernel(void) {}
void __cudaLaunchKernel(void) {}

const char *cudaGetErrorString(cudaError_t code) { return "the mock failed"; }
cudaError_t cudaGetDevice(int *device) { *device = 0; return cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    *value = attribute == cudaDevAttrWarpSize ? 32 : 0;
    return cudaSuccess;
}
cudaError_t cudaMallocAsync(void **memory, size_t size, cudaStream_t stream) {
    *memory = (void *)0x7000;
    LOG("allocate %zu on %p\n", size, (void *)stream);
    return cudaSuccess;
}
cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    LOG("free %p on %p\n", memory, (void *)stream);
    return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
    for (int i = 0; i < size / sizeof i; i++) ((int *)to)[i] = 5 + i;
    LOG("read %zu from %p on %p\n", size, from, (void *)stream);
    return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    LOG("wait on %p\n", (void *)stream);
    return cudaSuccess;
}
cudaError_t cudaLaunchKernel(const void *stub, dim3 cubes, dim3 units, void **arguments, size_t shared, cudaStream_t stream) {
    int kernel = 0;
    while (kernels[kernel].stub != stub) kernel++;
    LOG("%s %u,%u,%u of %u,%u,%u on %p with", kernels[kernel].name, cubes.x, cubes.y, cubes.z, units.x, units.y, units.z, (void *)stream);
    for (; arguments[1]; arguments++) LOG(" %p", *(void **)*arguments);
    const int *info = *arguments;
    LOG(" step=%d rows=%d cols=%d\n", info[3], info[6], info[7]);
    return --fail_at_launch == 0 ? cudaErrorLaunchOutOfResources : cudaSuccess;
}
