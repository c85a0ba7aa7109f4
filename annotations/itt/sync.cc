// ITT's synchronization calls, legacy and modern.

#include "analyzer/runtime/api/sync.h"

#include <string_view>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/itt/interface.h"
#include "annotations/tbb/fit.h"

namespace racegate::annotations::itt {
namespace {

using runtime::Address;
using runtime::Role;

runtime::SyncRef Annotated(void* object) { return {runtime::Space::kAnnotation, Address(object)}; }

void Declare(void* object, std::string_view type, std::string_view name, int attribute) {
  runtime::CountNotification();
  const Role role = attribute == __itt_attr_mutex     ? Role::kMutex
                    : attribute == __itt_attr_barrier ? Role::kBarrier
                                                      : Role::kUnknown;
  runtime::Create(Annotated(object), role, name.empty() ? type : name);
}

}  // namespace

RACEGATE_EXPORT void __racegate_itt_sync_create(void* object, const char* type, const char* name,
                                                int attribute) {
  if (tbb::IsOwnCall(RACEGATE_CALLER())) return;
  Declare(object, Text(type), Text(name), attribute);
}

RACEGATE_EXPORT void __racegate_itt_sync_set_name(void* object, const char* type, const char* name,
                                                  int attribute) {
  Declare(object, Text(type), Text(name), attribute);
}

RACEGATE_EXPORT int __racegate_itt_notify_sync_name(void* object, const char* type, int type_length,
                                                    const char* name, int name_length,
                                                    int attribute) {
  Declare(object, Text(type, type_length), Text(name, name_length), attribute);
  return 0;
}

RACEGATE_EXPORT void __racegate_itt_sync_rename(void* object, const char* name) {
  runtime::CountNotification();
  runtime::Rename(Annotated(object), Text(name));
}

RACEGATE_EXPORT void __racegate_itt_sync_destroy(void* object) {
  if (tbb::IsOwnCall(RACEGATE_CALLER())) return;
  runtime::CountNotification();
  runtime::Destroy(RACEGATE_CALLER(), Annotated(object));
}

#define RACEGATE_DEFINE_SYNC_CALL(name, handler)                       \
  RACEGATE_EXPORT void __racegate_itt_sync_##name(void* object) {      \
    if (tbb::IsOwnCall(RACEGATE_CALLER())) return;                     \
    runtime::CountNotification();                                      \
    runtime::handler(RACEGATE_CALLER(), Address(object));              \
  }                                                                    \
  RACEGATE_EXPORT void __racegate_itt_notify_sync_##name(void* object) \
      __attribute__((alias("__racegate_itt_sync_" #name)))

RACEGATE_DEFINE_SYNC_CALL(prepare, NotifyPrepare);
RACEGATE_DEFINE_SYNC_CALL(cancel, NotifyCancel);
RACEGATE_DEFINE_SYNC_CALL(acquired, NotifyAcquired);
RACEGATE_DEFINE_SYNC_CALL(releasing, NotifyReleasing);

}  // namespace racegate::annotations::itt
