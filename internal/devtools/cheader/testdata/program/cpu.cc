// No package has IREE's header, so the layouts are compared only where CPLUS_INCLUDE_PATH
// names runtime/src of a checkout of IREE. The package's tests run IREE's own code on them.
#if __has_include(<iree/hal/local/executable_library.h>)
#include <iree/hal/local/executable_library.h>
#else
#undef VALUE
#undef MIRROR_STRUCT
#undef FIELDS
#define VALUE(go, c) OURS(go)
#define MIRROR_STRUCT(go, c, bound, fields) { const char *name = #go; OURS(go) fields }
#define FIELDS(go, first, last) printf("%s.%s ours\n", name, #go);
#endif

MIRROR {
  VALUE(libraryVersion, IREE_HAL_EXECUTABLE_LIBRARY_VERSION_LATEST)
  VALUE(maxBindings, IREE_HAL_EXECUTABLE_MAX_BINDING_COUNT)
  VALUE(maxConstants, IREE_HAL_EXECUTABLE_MAX_CONSTANT_COUNT)
  VALUE(localMemoryPage, IREE_HAL_EXECUTABLE_WORKGROUP_LOCAL_MEMORY_PAGE_SIZE)

  STRUCT(environment, iree_hal_executable_environment_v0_t,
    FIELD(Processor, processor))
  STRUCT(dispatchState, iree_hal_executable_dispatch_state_v0_t,
    FIELD(SizeX, workgroup_size_x) FIELD(SizeY, workgroup_size_y) FIELD(SizeZ, workgroup_size_z)
    FIELD(ConstantCount, constant_count)
    FIELD(CountX, workgroup_count_x) FIELD(CountY, workgroup_count_y) FIELD(CountZ, workgroup_count_z)
    FIELD(MaxConcurrency, max_concurrency) FIELD(BindingCount, binding_count)
    FIELD(Constants, constants) FIELD(Bindings, binding_ptrs) FIELD(BindingLengths, binding_lengths))
  STRUCT(workgroupState, iree_hal_executable_workgroup_state_v0_t,
    FIELD(X, workgroup_id_x) FIELD(Y, workgroup_id_y) FIELD(Z, workgroup_id_z)
    FIELD(LocalMemory, local_memory) FIELD(LocalMemorySize, local_memory_size))

  STRUCT(libraryHeader, iree_hal_executable_library_header_t,
    FIELD(Version, version) FIELD(Features, features) FIELD(Sanitizer, sanitizer))
  PREFIX(libraryTables, iree_hal_executable_library_v0_t,
    FIELD(ImportCount, imports.count) FIELD(ImportNames, imports.symbols)
    FIELD(ExportCount, exports.count) FIELD(Functions, exports.ptrs) FIELD(Attributes, exports.attrs)
    FIELD(Names, exports.names) FIELD(ConstantCount, constants.count))
  STRUCT(exportAttributes, iree_hal_executable_dispatch_attrs_v0_t,
    FIELD(LocalMemoryPages, local_memory_pages) FIELD(ConstantCount, constant_count) FIELD(BindingCount, binding_count))
}
