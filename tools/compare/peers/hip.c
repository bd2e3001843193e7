// hip CODE_OBJECT measures HIP's side of the host costs, with the kernel add.
#include "measure.h"

static void *stream, *other_stream, *event, *kernel, *graph, *counter;
static void *timed_events[SHORT_BATCH];
static uint32_t one = 1, launches;

static void launch(void) {
  void *args[] = {&counter, &counter, &one};
  CALL(hipModuleLaunchKernel, kernel, 4, 1, 1, 64, 1, 1, 0, stream, args, NULL);
  launches++;
}

static void drain(void) {
  CALL(hipStreamSynchronize, stream);
  CALL(hipStreamSynchronize, other_stream);
}

static void wait_for_stream(void) {
  launch();
  CALL(hipStreamSynchronize, stream);
}

static void wait_for_event(void) {
  launch();
  CALL(hipEventRecord, event, stream);
  CALL(hipEventSynchronize, event);
}

static void cross_queue(void) {
  launch();
  CALL(hipEventRecord, event, stream);
  CALL(hipStreamWaitEvent, other_stream, event, 0);
}

// As in halctl, a whole batch is pending at once. The events are made off the clock.
static void timestamp(void) {
  static unsigned taken;
  CALL(hipEventRecord, timed_events[taken++ % SHORT_BATCH], stream);
}

static void replay(void) {
  CALL(hipGraphLaunch, graph, stream);
  launches += LONG_BATCH;
}

static void allocate(void) {
  void *memory;
  CALL(hipMalloc, &memory, (size_t)4096);
  CALL(hipFree, memory);
}

static void allocate_in_order(void) {
  void *memory;
  CALL(hipMallocAsync, &memory, (size_t)1 << 20, stream);
  CALL(hipFreeAsync, memory, stream);
}

static void record_graph(void) {
  void *captured;
  CALL(hipStreamBeginCapture, stream, 0);
  for (int i = 0; i < LONG_BATCH; i++) launch();
  launches -= LONG_BATCH;
  CALL(hipStreamEndCapture, stream, &captured);
  CALL(hipGraphInstantiate, &graph, captured, NULL, NULL, (size_t)0);
}

static uint32_t read_counter(void) {
  uint32_t count;
  CALL(hipMemcpyDtoH, &count, counter, sizeof count);
  return count;
}

int main(int argc, char **argv) {
  enum { NON_BLOCKING = 1, NO_TIMING = 2 };
  if (argc != 2) die("usage", "hip CODE_OBJECT");

  void *module;
  double start = now_ns();
  open_library("libamdhip64.so.6");
  CALL(hipInit, 0);
  CALL(hipStreamCreateWithFlags, &stream, NON_BLOCKING);
  CALL(hipMalloc, &counter, sizeof launches);
  CALL(hipModuleLoad, &module, argv[1]);
  CALL(hipModuleGetFunction, &kernel, module, "add");
  wait_for_stream();
  report("startup", now_ns() - start);

  CALL(hipStreamCreateWithFlags, &other_stream, NON_BLOCKING);
  CALL(hipEventCreateWithFlags, &event, NO_TIMING);
  for (int i = 0; i < SHORT_BATCH; i++) CALL(hipEventCreate, &timed_events[i]);
  record_graph();
  launches = read_counter();
  uint32_t before = launches;

  report("dispatch", median_ns(launch, LONG_BATCH, drain));
  double by_stream = median_ns(wait_for_stream, SHORT_BATCH, drain), by_event = median_ns(wait_for_event, SHORT_BATCH, drain);
  report("roundtrip", by_stream < by_event ? by_stream : by_event);
  report("replay", median_ns(replay, 1, drain) / LONG_BATCH);
  report("cross_queue", median_ns(cross_queue, SHORT_BATCH, drain));
  report("alloc", median_ns(allocate, SHORT_BATCH, drain));
  report("alloca", median_ns(allocate_in_order, SHORT_BATCH, drain));
  // This comes last, so that what timing switches on in the runtime slows no other row.
  report("timestamp", median_ns(timestamp, SHORT_BATCH, drain));
  end_report();

  // A device that executes nothing leaves the counter alone.
  uint32_t after = read_counter();
  if (after != before && after != launches) die("the kernel's count", "some launches were lost");
  return 0;
}
