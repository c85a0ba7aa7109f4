// parallel_pipeline, whose items, serial filters and tokens are all handed over inside the library.
//
// The library gets a copy of the program's tree of filter factories. Each filter that it makes from
// them is given a virtual table of the model's, and items travel between filters in boxes.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"
#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {
namespace {

struct Filter {
  struct Vtable {
    void* (*call)(Filter*, void* item);
    void (*destroy)(Filter*);
    void* destroy_and_free;
    void (*discard)(Filter*, void* item);
  };
  static constexpr unsigned kSerial = 1 << 0;
  static constexpr unsigned kMayEmitNull = 1 << 2;

  const Vtable* vtable;
  Filter* next;
  void* input_buffer;
  unsigned mode;
};

// A leaf makes a filter; any other node joins two pipelines.
struct FilterNode {
  struct Vtable {
    Filter* (*create_filter)(const FilterNode*);
  };
  const Vtable* vtable = nullptr;
  intptr_t references = 0;
  const FilterNode* left = nullptr;
  const FilterNode* right = nullptr;
};

struct Box {
  void* item = nullptr;
  Signal handed_on;
};

// Once all tokens have been used, the k-th further input follows the k-th item to finish.
class Tokens {
 public:
  explicit Tokens(size_t count) : count_(count) {}

  void Take() {
    const size_t index = taken_++;
    if (index < count_) return;
    if (count_ > kMostTokens) {
      runtime::ReportLoss({}, "a pipeline reused a token, and has more than 1,048,576 of them");
    }
    const std::lock_guard guard(lock_);
    ReturnOf(index - count_).Acquire();
  }

  void Return() {
    const std::lock_guard guard(lock_);
    ReturnOf(returned_++).Release();
  }

 private:
  // More are asked for to mean no limit. They share one signal, so that memory stays steady.
  static constexpr size_t kMostTokens = size_t{1} << 20;

  const Signal& ReturnOf(size_t item) {
    return returns_[count_ > kMostTokens || count_ == 0 ? 0 : item % count_];
  }

  const size_t count_;
  base::HashMap<size_t, Signal> returns_;
  std::atomic<size_t> taken_{0};
  base::SpinLock lock_;
  size_t returned_ = 0;
};

struct Stage;

struct Pipeline {
  Tokens tokens;
  base::Vector<base::Owned<FilterNode>> joints{};
  base::Vector<base::Owned<Stage>> stages{};
  ForkJoinSignal started{};
  ForkJoinSignal worked{};
};

// A leaf of the copied tree, and also the virtual table of the filter that it made.
struct Stage : FilterNode, Filter::Vtable {
  Pipeline* pipeline = nullptr;
  const FilterNode* real_node = nullptr;
  mutable const Filter::Vtable* real_vtable = nullptr;
  Signal called;
};

const Stage& StageOf(const Filter* filter) { return *static_cast<const Stage*>(filter->vtable); }

constinit thread_local bool input_ended = false;

// Returns whether there was an item.
bool ReadInput(Filter* filter, void*& item) {
  StageOf(filter).pipeline->tokens.Take();
  item = StageOf(filter).real_vtable->call(filter, nullptr);
  const bool ended = std::exchange(input_ended, false);
  return item != nullptr || ((filter->mode & Filter::kMayEmitNull) != 0 && !ended);
}

// If the filter throws, the library passes the same box to DiscardItem.
void* CallFilter(Filter* filter, void* input) {
  const Stage& stage = StageOf(filter);
  Pipeline& pipeline = *stage.pipeline;
  const bool serial = (filter->mode & Filter::kSerial) != 0;
  if (serial) stage.called.Acquire();
  const AtScopeExit release([&] {
    if (serial) stage.called.Release();
    pipeline.worked.Release();
  });

  auto* box = static_cast<Box*>(input);
  void* item = nullptr;
  if (box == nullptr) {
    pipeline.started.Acquire();
    if (!ReadInput(filter, item)) return nullptr;
  } else {
    box->handed_on.Acquire();
    item = stage.real_vtable->call(filter, box->item);
  }

  if (filter->next == nullptr) {
    pipeline.tokens.Return();
    base::Delete(box);
    return item;
  }
  if (box == nullptr) box = base::New<Box>();
  box->item = item;
  box->handed_on.Release();
  return box;
}

void DiscardItem(Filter* filter, void* input) {
  const Stage& stage = StageOf(filter);
  // A filter that is alone in its pipeline has no boxes.
  if (stage.pipeline->stages.size() == 1) return stage.real_vtable->discard(filter, input);
  const base::Owned<Box> box(static_cast<Box*>(input));
  box->handed_on.Acquire();
  if (box->item != nullptr) stage.real_vtable->discard(filter, box->item);
  stage.pipeline->worked.Release();
}

void DestroyFilter(Filter* filter) {
  const Stage& stage = StageOf(filter);
  stage.pipeline->worked.Acquire();
  filter->vtable = stage.real_vtable;
  filter->vtable->destroy(filter);
}

Filter* CreateFilter(const FilterNode* node) {
  const auto& stage = *static_cast<const Stage*>(node);
  Filter* filter = stage.real_node->vtable->create_filter(stage.real_node);
  stage.real_vtable = std::exchange(filter->vtable, &stage);
  stage.pipeline->started.Release();
  return filter;
}

constexpr FilterNode::Vtable kLeafVtable = {CreateFilter};

const FilterNode* Copy(const FilterNode* node, Pipeline& pipeline) {
  if (node->left != nullptr && node->right != nullptr) {
    FilterNode& joint = *pipeline.joints.emplace_back(base::MakeOwned<FilterNode>());
    joint.left = Copy(node->left, pipeline);
    joint.right = Copy(node->right, pipeline);
    return &joint;
  }
  Stage& stage = *pipeline.stages.emplace_back(base::MakeOwned<Stage>());
  static_cast<Filter::Vtable&>(stage) = {CallFilter, DestroyFilter, nullptr, DiscardItem};
  stage.vtable = &kLeafVtable;
  stage.pipeline = &pipeline;
  stage.real_node = node;
  return &stage;
}

}  // namespace

RACEGATE_TBB("17parallel_pipelineERNS0_2d118task_group_contextEmRKNS2_11filter_nodeE", void,
             TbbPipeline, (GroupContext * context, size_t tokens, const FilterNode* root)) {
  Pipeline pipeline{Tokens(tokens)};
  real_TbbPipeline(context, tokens, Copy(root, pipeline));
}

RACEGATE_TBB("16set_end_of_inputERNS0_2d111base_filterE", void, TbbEndInput, (Filter * filter)) {
  input_ended = true;
  real_TbbEndInput(filter);
}

}  // namespace racegate::annotations::tbb
