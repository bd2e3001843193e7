// debug SOURCE TARGET CODE_OBJECT compiles the kernels of debug.hip with HIP, saves them, and runs them.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

// HIP's runtime is installed without its headers.
typedef struct Module *Module;
typedef struct Function *Function;
typedef struct Program *Program;
int hiprtcCreateProgram(Program *program, const char *source, const char *name, int headers, const char **contents,
                        const char **names);
int hiprtcCompileProgram(Program program, int count, const char **options);
int hiprtcGetProgramLogSize(Program program, size_t *size);
int hiprtcGetProgramLog(Program program, char *log);
int hiprtcGetCodeSize(Program program, size_t *size);
int hiprtcGetCode(Program program, char *code);
int hipModuleLoadData(Module *module, const void *image);
int hipModuleGetFunction(Function *function, Module module, const char *name);
int hipModuleLaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments,
                          void **extra);
int hipModuleLaunchCooperativeKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                                     unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments);
int hipMalloc(void **pointer, size_t size);
int hipDeviceSynchronize(void);

#define CHECK(call)                                    \
  do {                                                 \
    int error = (call);                                \
    if (error != 0) {                                  \
      fprintf(stderr, "%s: error %d\n", #call, error); \
      exit(1);                                         \
    }                                                  \
  } while (0)

enum { GRID = 3, BLOCK = 40 };

static char *compile(const char *source, const char *target, const char *path) {
  char option[64];
  snprintf(option, sizeof option, "--offload-arch=%s", target);
  Program program;
  size_t size;
  CHECK(hiprtcCreateProgram(&program, source, "debug.hip", 0, NULL, NULL));
  if (hiprtcCompileProgram(program, 1, (const char *[]){option}) != 0) {
    CHECK(hiprtcGetProgramLogSize(program, &size));
    char *log = calloc(size + 1, 1);
    CHECK(hiprtcGetProgramLog(program, log));
    fputs(log, stderr);
    exit(1);
  }
  CHECK(hiprtcGetCodeSize(program, &size));
  char *code = malloc(size);
  CHECK(hiprtcGetCode(program, code));
  FILE *file = fopen(path, "w");
  CHECK(file == NULL || fwrite(code, 1, size, file) != size || fclose(file));
  return code;
}

int main(int argc, char **argv) {
  Module module;
  Function greet, report, check;
  void *sums, *arguments[] = {&sums};
  CHECK(hipModuleLoadData(&module, compile(argv[1], argv[2], argv[3])));
  CHECK(hipModuleGetFunction(&greet, module, "greet"));
  CHECK(hipModuleGetFunction(&report, module, "report"));
  CHECK(hipModuleGetFunction(&check, module, "check"));
  CHECK(hipMalloc(&sums, GRID * BLOCK * sizeof(int)));

  CHECK(hipModuleLaunchKernel(greet, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
  CHECK(hipModuleLaunchCooperativeKernel(report, GRID, 1, 1, BLOCK, 1, 1, 0, NULL, arguments));
  CHECK(hipDeviceSynchronize());
  fflush(stdout); // HIP aborts after a failed assertion.
  CHECK(hipModuleLaunchCooperativeKernel(check, GRID, 1, 1, BLOCK, 1, 1, 0, NULL, arguments));
  CHECK(hipDeviceSynchronize());
  return 0;
}
