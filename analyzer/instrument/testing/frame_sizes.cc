// Functions whose frames are compared with the plain build's. Nothing runs them.

struct Node {
  Node* children[4];
  float weights[16];
  int key;
};

extern "C" {

void Visit(Node* node);

int Recurses(int levels, int* total) {
  *total += 1;
  if (levels == 0) return 0;
  const int below = Recurses(levels - 1, total);
  *total ^= below;
  return below + 1;
}

#define STEP(i)                                                                      \
  node->weights[i] = node->weights[(i) + 1] * other->weights[i] + other->weights[0]; \
  if (node->children[(i) & 3]->key > other->key) Visit(other->children[(i) & 3]);
#define FOUR_STEPS(i) STEP(i) STEP((i) + 1) STEP((i) + 2) STEP((i) + 3)

void AccessesOften(Node* node, const Node* other) {
  FOUR_STEPS(0) FOUR_STEPS(4) FOUR_STEPS(8) FOUR_STEPS(2) FOUR_STEPS(6) FOUR_STEPS(10)
}

int Walks(const Node* node) {
  int keys = node->key;
  for (const Node* child : node->children) {
    if (child != nullptr) keys += Walks(child);
  }
  return keys;
}

}  // extern "C"
