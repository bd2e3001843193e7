// A tool for HSA_TOOLS_LIB that takes over every queue in the way that profilers do.
// It changes no packet, and counts those that it passes on.
#include <hsa/hsa.h>
#include <hsa/hsa_api_trace.h>

namespace {

decltype(AmdExtTable::hsa_amd_queue_intercept_create_fn) create_intercepted;
decltype(AmdExtTable::hsa_amd_queue_intercept_register_fn) add_interceptor;
uint64_t passed;

void PassOn(const void* packets, uint64_t count, uint64_t, void*, hsa_amd_queue_intercept_packet_writer write) {
  __atomic_fetch_add(&passed, count, __ATOMIC_RELAXED);
  write(packets, count);
}

// Its parameters are those of hsa_queue_create, which puts the new queue last.
template <typename... Settings> hsa_status_t CreateQueue(Settings... settings, hsa_queue_t** queue) {
  hsa_status_t status = create_intercepted(settings..., queue);
  return status == HSA_STATUS_SUCCESS ? add_interceptor(*queue, PassOn, nullptr) : status;
}

}  // namespace

extern "C" bool OnLoad(HsaApiTable* api, uint64_t, uint64_t, const char* const*) {
  using OnError = void (*)(hsa_status_t, hsa_queue_t*, void*);
  create_intercepted = api->amd_ext_->hsa_amd_queue_intercept_create_fn;
  add_interceptor = api->amd_ext_->hsa_amd_queue_intercept_register_fn;
  api->core_->hsa_queue_create_fn = CreateQueue<hsa_agent_t, uint32_t, hsa_queue_type32_t, OnError, void*, uint32_t, uint32_t>;
  return true;
}

extern "C" uint64_t PacketsPassed() { return __atomic_load_n(&passed, __ATOMIC_RELAXED); }
