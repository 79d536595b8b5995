#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "symbols/elf_file.h"
#include "utils/error.h"

namespace mixtrace::symbols {

// The path of the loaded library that holds this address.
inline std::string module_of(void* address) {
  Dl_info info{};
  return ::dladdr(address, &info) != 0 ? info.dli_fname : "";
}

// A temporary directory in which to run compilers.
class Workshop {
 public:
  Workshop() {
    if (::mkdtemp(directory_.data()) == nullptr) throw Error(directory_, errno_text(errno));
  }
  Workshop(const Workshop&) = delete;
  ~Workshop() { EXPECT_EQ(std::system(("rm -rf '" + directory_ + "'").c_str()), 0); }

  std::string path(const std::string& name) const { return directory_ + "/" + name; }
  std::shared_ptr<const ElfFile> open(const std::string& name) const {
    return ElfFile::open(path(name));
  }

  void write(const std::string& name, std::string_view content) const {
    std::FILE* file = std::fopen(path(name).c_str(), "w");
    ASSERT_NE(file, nullptr);
    std::fwrite(content.data(), 1, content.size(), file);
    std::fclose(file);
  }

  void run(const std::string& command) const {
    if (std::system(("cd '" + directory_ + "' && " + command).c_str()) != 0)
      throw Error(command, "it failed");
  }

 private:
  std::string directory_ = testing::TempDir() + "symbols-XXXXXX";
};

}  // namespace mixtrace::symbols
