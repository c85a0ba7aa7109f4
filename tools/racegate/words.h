// Command lines.

#ifndef RACEGATE_TOOLS_RACEGATE_WORDS_H_
#define RACEGATE_TOOLS_RACEGATE_WORDS_H_

#include <string>
#include <vector>

namespace racegate::command {

using Words = std::vector<std::string>;

// The form that exec and getopt take. It points into `words`.
inline std::vector<char*> ArgumentVector(Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

inline void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_WORDS_H_
