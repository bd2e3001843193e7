// gemm IN OUT computes matrix products with rocBLAS.
//
// For each product, IN holds a Request and then A, B and C, and OUT gets the new C.
// A line "product" is printed before each, to divide what rocBLAS logs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// HIP and rocBLAS are installed without their headers.
typedef struct Handle *Handle;
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };
int hipMalloc(void **pointer, size_t size);
int hipFree(void *pointer);
int hipMemcpy(void *target, const void *source, size_t size, int kind);
int rocblas_create_handle(Handle *handle);
int rocblas_destroy_handle(Handle handle);
int rocblas_gemm_ex(Handle handle, int operation_a, int operation_b, int m, int n, int k, const void *alpha,
                    const void *a, int type_a, int stride_a, const void *b, int type_b, int stride_b, const void *beta,
                    const void *c, int type_c, int stride_c, void *d, int type_d, int stride_d, int type_sum,
                    int algorithm, int32_t solution, uint32_t flags);

// Request mirrors gemmRequest in rocblas_linux_test.go.
typedef struct {
  char alpha[8], beta[8];
  int32_t type_in, type_out, type_sum;
  int32_t operation_a, operation_b;
  int32_t m, n, k;
  int32_t stride_a, stride_b, stride_c;
  int32_t bytes_a, bytes_b, bytes_c;
} Request;

#define CHECK(call)                                      \
  do {                                                   \
    int status = (call);                                 \
    if (status != 0) {                                   \
      fprintf(stderr, "%s: status %d\n", #call, status); \
      exit(1);                                           \
    }                                                    \
  } while (0)

// upload returns device memory that holds the next bytes of a file.
static void *upload(FILE *file, size_t size) {
  void *host = malloc(size), *device;
  CHECK(fread(host, size, 1, file) != 1);
  CHECK(hipMalloc(&device, size));
  CHECK(hipMemcpy(device, host, size, HOST_TO_DEVICE));
  free(host);
  return device;
}

// download appends device memory to a file, where it outlasts a later fault.
static void download(FILE *file, const void *device, size_t size) {
  void *host = malloc(size);
  CHECK(hipMemcpy(host, device, size, DEVICE_TO_HOST));
  CHECK(fwrite(host, size, 1, file) != 1);
  CHECK(fflush(file));
  free(host);
}

int main(int argc, char **argv) {
  CHECK(argc != 3);
  FILE *in = fopen(argv[1], "rb"), *out = fopen(argv[2], "wb");
  CHECK(!in || !out);
  Handle handle;
  CHECK(rocblas_create_handle(&handle));
  for (Request r; fread(&r, sizeof r, 1, in) == 1;) {
    puts("product");
    CHECK(fflush(stdout));
    void *a = upload(in, r.bytes_a);
    void *b = upload(in, r.bytes_b);
    void *c = upload(in, r.bytes_c);
    CHECK(rocblas_gemm_ex(handle, r.operation_a, r.operation_b, r.m, r.n, r.k, r.alpha, a, r.type_in, r.stride_a, b,
                          r.type_in, r.stride_b, r.beta, c, r.type_out, r.stride_c, c, r.type_out, r.stride_c,
                          r.type_sum, 0, 0, 0));
    download(out, c, r.bytes_c);
    CHECK(hipFree(a));
    CHECK(hipFree(b));
    CHECK(hipFree(c));
  }
  CHECK(rocblas_destroy_handle(handle));
  return 0;
}
