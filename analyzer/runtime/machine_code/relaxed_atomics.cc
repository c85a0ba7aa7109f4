#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

namespace {

bool MayBeRelaxedAtomic(const Place& place) {
  return kPatchesCode && place.stack != 0 &&
         (NodeOf(place.stack).return_address & assembly::kSiteMayBeAtomic) != 0;
}

}  // namespace

records::Relation AllowingForRelaxedAtomics(records::Relation relation, engine::Site first,
                                            engine::Site second) {
  const Place one = DescribeSite(first);
  const Place other = DescribeSite(second);
  const bool perhaps =
      MayBeRelaxedAtomic(one)
          ? engine::IsAtomic(second) || (MayBeRelaxedAtomic(other) && one.size == other.size)
          : engine::IsAtomic(first) && MayBeRelaxedAtomic(other);
  return perhaps && relation <= records::Relation::kOrderedBySchedule
             ? records::Relation::kPerhapsAtomic
             : relation;
}

}  // namespace racegate::runtime
