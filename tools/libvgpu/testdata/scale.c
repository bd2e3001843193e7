// scale CODE_OBJECT [fault] computes y = 3x + y through HIP, and prints y.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

// HIP's runtime is installed without its headers.
typedef struct Module *Module;
typedef struct Function *Function;
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2, DEVICE_TO_DEVICE = 3 };
const char *hipGetErrorString(int error);
int hipModuleLoad(Module *module, const char *path);
int hipModuleUnload(Module module);
int hipModuleGetFunction(Function *function, Module module, const char *name);
int hipModuleLaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments,
                          void **extra);
int hipMalloc(void **pointer, size_t size);
int hipFree(void *pointer);
int hipMemset(void *pointer, int byte, size_t size);
int hipMemcpy(void *target, const void *source, size_t size, int kind);

#define CHECK(call)                                                 \
  do {                                                              \
    int error = (call);                                             \
    if (error != 0) {                                               \
      fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
      exit(1);                                                      \
    }                                                               \
  } while (0)

enum { COUNT = 1000, BLOCK = 256 };

int main(int argc, char **argv) {
  Module module;
  Function scale;
  CHECK(hipModuleLoad(&module, argv[1]));
  CHECK(hipModuleGetFunction(&scale, module, "scale"));

  static unsigned host[COUNT];
  for (unsigned i = 0; i < COUNT; i++) host[i] = i;
  void *x, *y;
  CHECK(hipMalloc(&x, sizeof host));
  CHECK(hipMalloc(&y, sizeof host));
  CHECK(hipMemcpy(y, host, sizeof host, HOST_TO_DEVICE));
  CHECK(hipMemcpy(x, y, sizeof host, DEVICE_TO_DEVICE));
  CHECK(hipMemset(y, 1, sizeof host));

  unsigned factor = 3, count = COUNT;
  void *input = argc > 2 ? (void *)0x7000 : x;
  void *arguments[] = {&factor, &input, &y, &count};
  CHECK(hipModuleLaunchKernel(scale, (COUNT + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
  CHECK(hipMemcpy(host, y, sizeof host, DEVICE_TO_HOST));
  for (unsigned i = 0; i < COUNT; i++) printf("%u\n", host[i]);

  CHECK(hipFree(x));
  CHECK(hipFree(y));
  CHECK(hipModuleUnload(module));
  return 0;
}
