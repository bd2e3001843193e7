// cuda PTX measures the CUDA driver API's side, with the kernel add.
#include "measure.h"

#include <string.h>

// As in halctl: larger than the GPU's caches, and several copies to a wait.
static const size_t copy_bytes = 256 << 20;
enum { COPIES = 4 };

static void *stream, *kernel, *graph, *counter, *on_host, *on_device;
static uint32_t one = 1, launches;

static void launch(void) {
  void *args[] = {&counter, &counter, &one};
  CALL(cuLaunchKernel, kernel, 4, 1, 1, 64, 1, 1, 0, stream, args, NULL);
  launches++;
}

static void drain(void) { CALL(cuStreamSynchronize, stream); }

static void round_trip(void) {
  launch();
  drain();
}

static void replay(void) {
  CALL(cuGraphLaunch, graph, stream);
  launches += LONG_BATCH;
}

static void record_graph(void) {
  void *captured;
  CALL(cuStreamBeginCapture_v2, stream, 0);
  for (int i = 0; i < LONG_BATCH; i++) launch();
  launches -= LONG_BATCH;
  CALL(cuStreamEndCapture, stream, &captured);
  CALL(cuGraphInstantiateWithFlags, &graph, captured, 0ULL);
}

static void copy_to_device(void) {
  for (int i = 0; i < COPIES; i++) CALL(cuMemcpyHtoDAsync_v2, on_device, on_host, copy_bytes, stream);
  drain();
}

static void copy_to_host(void) {
  for (int i = 0; i < COPIES; i++) CALL(cuMemcpyDtoHAsync_v2, on_host, on_device, copy_bytes, stream);
  drain();
}

static void measure_copies(void) {
  CALL(cuMemAlloc_v2, &on_device, copy_bytes);
  CALL(cuMemHostAlloc, &on_host, copy_bytes, 0);
  uint32_t *words = on_host, count = copy_bytes / sizeof *words;
  for (uint32_t i = 0; i < count; i++) words[i] = i + 1;
  report("copy_h2d", median_ns(copy_to_device, 1, drain) / COPIES);
  memset(on_host, 0, copy_bytes);
  report("copy_d2h", median_ns(copy_to_host, 1, drain) / COPIES);
  for (uint32_t i = 0; i < count; i++)
    if (words[i] != i + 1) die("the copies", "a word came back wrong");
}

int main(int argc, char **argv) {
  enum { NON_BLOCKING = 1 };
  if (argc != 2) die("usage", "cuda PTX");

  int gpu;
  void *context, *module;
  open_library("libcuda.so.1");
  CALL(cuInit, 0);
  CALL(cuDeviceGet, &gpu, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, gpu);
  CALL(cuCtxSetCurrent, context);
  CALL(cuStreamCreate, &stream, NON_BLOCKING);
  CALL(cuMemAlloc_v2, &counter, sizeof launches);
  CALL(cuMemsetD32Async, counter, 0, (size_t)1, stream);
  CALL(cuModuleLoad, &module, argv[1]);
  CALL(cuModuleGetFunction, &kernel, module, "add");

  report("dispatch", median_ns(launch, LONG_BATCH, drain));
  report("roundtrip", median_ns(round_trip, SHORT_BATCH, drain));
  record_graph();
  report("replay", median_ns(replay, 1, drain) / LONG_BATCH);
  measure_copies();
  end_report();

  uint32_t count;
  CALL(cuMemcpyDtoH_v2, &count, counter, sizeof count);
  if (count != launches) die("the kernel's count", "some launches were lost");
  return 0;
}
