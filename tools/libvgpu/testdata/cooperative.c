// cooperative CODE_OBJECT launches the kernel rotate cooperatively through HIP, and prints its values.
// Then it prints what HIP says to a grid that no GPU holds.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

// HIP's runtime is installed without its headers.
typedef struct Module *Module;
typedef struct Function *Function;
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };
const char *hipGetErrorName(int error);
int hipModuleLoad(Module *module, const char *path);
int hipModuleGetFunction(Function *function, Module module, const char *name);
int hipModuleLaunchCooperativeKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                                     unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments);
int hipMalloc(void **pointer, size_t size);
int hipMemcpy(void *target, const void *source, size_t size, int kind);

#define CHECK(call)                                               \
  do {                                                            \
    int error = (call);                                           \
    if (error != 0) {                                             \
      fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
      exit(1);                                                    \
    }                                                             \
  } while (0)

enum { GROUPS = 9, BLOCK = 128, COUNT = GROUPS * BLOCK };

int main(int argc, char **argv) {
  Module module;
  Function rotate;
  CHECK(hipModuleLoad(&module, argv[1]));
  CHECK(hipModuleGetFunction(&rotate, module, "rotate"));

  static unsigned host[COUNT];
  for (unsigned i = 0; i < COUNT; i++) host[i] = i;
  void *values;
  CHECK(hipMalloc(&values, sizeof host));
  CHECK(hipMemcpy(values, host, sizeof host, HOST_TO_DEVICE));
  void *arguments[] = {&values};
  for (int launch = 0; launch < 2; launch++)
    CHECK(hipModuleLaunchCooperativeKernel(rotate, GROUPS, 1, 1, BLOCK, 1, 1, 0, NULL, arguments));
  CHECK(hipMemcpy(host, values, sizeof host, DEVICE_TO_HOST));
  for (unsigned i = 0; i < COUNT; i++) printf("%u\n", host[i]);

  puts(hipGetErrorName(hipModuleLaunchCooperativeKernel(rotate, 100000, 1, 1, BLOCK, 1, 1, 0, NULL, arguments)));
  return 0;
}
