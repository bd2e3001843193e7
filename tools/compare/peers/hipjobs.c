// hipjobs CODE_OBJECT JOB LENGTH BYTES RUNS does one of the jobs of `halctl ledger` through HIP,
// with the kernel add. Under libvgpu it prints the ledger before the first run and after each.
#include "library.h"

#include <semaphore.h>
#include <string.h>
#include <time.h>

enum { WARM_RUNS = 2, SMALL_BYTES = 4096, NON_BLOCKING = 1, NO_TIMING = 2 };

static void *kernel, *streams[2], *events[2], *graph;
// The kernel raises the first word of a counter. Only rebind uses the second.
static void *counters[2];
static uint32_t *host;
static size_t length, bytes, runs_done;

static void launch(void *stream, void *counter) {
  uint32_t one = 1;
  void *args[] = {&counter, &counter, &one};
  CALL(hipModuleLaunchKernel, kernel, 4, 1, 1, 64, 1, 1, 0, stream, args, NULL);
}

static void launch_all(void *counter) {
  for (size_t i = 0; i < length; i++) launch(streams[0], counter);
}

static void finish(void) { CALL(hipStreamSynchronize, streams[0]); }

static void chain(void) {
  launch_all(counters[0]);
  finish();
}

// capture makes the graph, or gives it another counter.
static void capture(void *counter) {
  void *captured, *failed_node;
  int result;
  CALL(hipStreamBeginCapture, streams[0], 0);
  launch_all(counter);
  CALL(hipStreamEndCapture, streams[0], &captured);
  if (!graph) {
    CALL(hipGraphInstantiate, &graph, captured, NULL, NULL, (size_t)0);
    return;
  }
  CALL(hipGraphExecUpdate, graph, captured, &failed_node, &result);
  CALL(hipGraphDestroy, captured);
}

static void replay(void) {
  if (!graph) capture(counters[0]);
  CALL(hipGraphLaunch, graph, streams[0]);
  finish();
}

static void rebind(void) {
  capture(counters[runs_done % 2]);
  replay();
}

// hold lasts until the launches are behind it. HIP stops taking them when its queue is full, so it also ends after a while.
static void hold(void *submitted) {
  struct timespec limit;
  clock_gettime(CLOCK_REALTIME, &limit);
  limit.tv_sec += 2;
  sem_timedwait(submitted, &limit);
}

static void host_call(void) {
  sem_t submitted;
  sem_init(&submitted, 0, 0);
  CALL(hipLaunchHostFunc, streams[0], hold, &submitted);
  launch_all(counters[0]);
  sem_post(&submitted);
  finish();
  sem_destroy(&submitted);
}

static void round_trip(size_t size) {
  CALL(hipMemcpyHtoDAsync, counters[0], host, size, streams[0]);
  launch_all(counters[0]);
  CALL(hipMemcpyDtoHAsync, host, counters[0], size, streams[0]);
  finish();
}

static void small(void) { round_trip(SMALL_BYTES); }

static void large(void) { round_trip(bytes); }

static void ping_pong(void) {
  for (size_t i = 0; i < length; i++) {
    launch(streams[i % 2], counters[0]);
    CALL(hipEventRecord, events[i % 2], streams[i % 2]);
    CALL(hipStreamWaitEvent, streams[(i + 1) % 2], events[i % 2], 0);
  }
  CALL(hipStreamSynchronize, streams[length % 2]);
}

static const struct job {
  const char *name;
  void (*run)(void);
  int streams, pinned;
} jobs[] = {
    {"chain", chain, 1, 0}, {"replay", replay, 1, 0}, {"rebind", rebind, 1, 0}, {"host_call", host_call, 1, 0},
    {"small", small, 1, 0}, {"large", large, 1, 0},   {"pinned", large, 1, 1},  {"ping_pong", ping_pong, 2, 0},
};

static void prepare(const struct job *job, const char *code_object) {
  void *module;
  open_library("libamdhip64.so.6");
  CALL(hipInit, 0);
  CALL(hipModuleLoad, &module, code_object);
  CALL(hipModuleGetFunction, &kernel, module, "add");
  for (int i = 0; i < job->streams; i++) {
    CALL(hipStreamCreateWithFlags, &streams[i], NON_BLOCKING);
    CALL(hipEventCreateWithFlags, &events[i], NO_TIMING);
  }
  size_t size = job->run == large ? bytes : SMALL_BYTES;
  if (job->pinned) CALL(hipHostMalloc, &host, size, 0);
  else if (!(host = malloc(size))) die("malloc", "out of memory");
  memset(host, 0, size);
  for (int i = 0; i < 2; i++) {
    CALL(hipMalloc, &counters[i], i ? (size_t)SMALL_BYTES : size);
    CALL(hipMemcpyHtoDAsync, counters[i], host, sizeof *host, streams[0]);
  }
  finish();
}

static void check_count(void) {
  uint32_t counts[2];
  for (int i = 0; i < 2; i++) CALL(hipMemcpyDtoHAsync, &counts[i], counters[i], sizeof *counts, streams[0]);
  finish();
  if (counts[0] + counts[1] != (uint32_t)(runs_done * length)) die("the kernel's count", "some launches were lost");
}

int main(int argc, char **argv) {
  if (argc != 6) die("usage", "hipjobs CODE_OBJECT JOB LENGTH BYTES RUNS");
  const struct job *job = jobs;
  while (strcmp(job->name, argv[2]))
    if (++job == jobs + sizeof jobs / sizeof *jobs) die(argv[2], "no such job");
  length = strtoul(argv[3], NULL, 10), bytes = strtoul(argv[4], NULL, 10);
  size_t runs = strtoul(argv[5], NULL, 10);
  if (!length || bytes < sizeof *host || !runs) die("usage", "LENGTH and RUNS are at least 1, and BYTES at least 4");
  size_t (*read_ledger)(char *, size_t) = dlsym(RTLD_DEFAULT, "vgpu_ledger");

  prepare(job, argv[1]);
  printf("{\"readings\": [");
  while (runs_done < WARM_RUNS + runs) {
    job->run();
    if (++runs_done < WARM_RUNS || !read_ledger) continue;
    char text[4096];
    read_ledger(text, sizeof text);
    printf("%s\n%s", runs_done > WARM_RUNS ? "," : "", text);
  }
  puts("]}");
  // Another stand-in for a GPU may execute nothing.
  if (read_ledger) check_count();
  return 0;
}
