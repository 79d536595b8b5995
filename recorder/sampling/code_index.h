// Finds out what addresses and traced calls stand for, each once for all processes. Files are read
// without the Registry's lock, which the traced program waits for. Not thread-safe.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "recorder/sampling/frame_builder.h"
#include "recorder/services/services.h"

namespace mixtrace::recorder {

class CodeIndex final : public RuntimeNames {
 public:
  CodeIndex(const Config& config, Services& services);

  // Takes up what the agent has changed.
  void refresh_rules();

  // Results stay valid as long as the index. For a return address, pass the one before it.
  const Code& code_at(std::uint64_t address, const ModuleLayout& layout, const Image& image);
  const SampledFunction& traced_function(std::uint32_t id);

  const SampledFunction* entrance(const Code* caller, const Code& inside) override;
  const SampledFunction& module_of(const Code& inside) override;

 private:
  struct Module;

  // Every Code that the index hands out is one.
  struct Instruction : Code {
    Module* module = nullptr;   // Null for code in no file.
    std::uint64_t address = 0;  // In the file.
    // The function that it calls or, in a runtime, the exported one that holds it. May be null.
    mutable std::optional<const SampledFunction*> entrance;
  };

  struct Module {
    planner::ModuleFile* file = nullptr;
    FileRole role;
    bool is_runtime = false, is_c_library = false, is_interpreter = false;
    std::unordered_map<std::uint64_t, Instruction> instructions;
    std::unordered_map<const symbols::FunctionSymbol*, const SampledFunction*> functions;
    std::unordered_map<const symbols::InlinedFunction*, const SampledFunction*> inlined;
    std::map<std::uint64_t, bool> evaluator_parts;  // By address, whether a cold part is its own.
    const SampledFunction* whole = nullptr;
  };

  Module& module_for(planner::ModuleFile& file);
  void describe(Instruction& instruction, const ModuleLayout& layout);
  void add_source_frames(Instruction& instruction, const symbols::FunctionSymbol& part);
  const SampledFunction* target_of_stub(Module& module, std::uint64_t address,
                                        const ModuleLayout& layout);
  const SampledFunction* callee_of(const Instruction& call);
  const SampledFunction* exported_function(const Instruction& inside);

  const SampledFunction* native_function(Module& module, const symbols::FunctionSymbol& part);
  const SampledFunction* inlined_function(Module& module, const symbols::InlinedFunction& inlined);
  const SampledFunction* library_call(Module& module, std::uint64_t slot_address);
  const SampledFunction& whole_module(Module& module);
  const SampledFunction& remember(std::uint32_t id, SampledFunction function);
  void match_rule(SampledFunction& function) const;
  std::optional<symbols::SourceLine> definition_of(const Module& module, std::uint64_t address);
  const trace::SourceFile* source_file(std::string name, std::string_view directory);

  const Config& config_;
  Services& services_;
  const bool folds_runtimes_;
  std::shared_ptr<const filter::RuleSet> rules_;
  std::unordered_map<const planner::ModuleFile*, Module> by_file_;
  std::unordered_map<std::uint32_t, SampledFunction> by_id_;
  std::map<std::pair<std::string, std::string_view>, trace::SourceFile> source_files_;
  std::deque<filter::ModuleRef> python_modules_;
  const Instruction hidden_{};
  Instruction anonymous_;  // Code in no file, such as a JIT compiler's.
};

}  // namespace mixtrace::recorder
